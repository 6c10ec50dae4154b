package hostgit

import (
	"context"
	"io"
	"os"
	"strings"
)

// Archive writes a commit's files as a "tar" or a "zip", below a prefix.
//
// Git passes archived files through the filters that the repository's config names. So it
// works in an empty repository, which has no config and only borrows the objects.
func (r Repo) Archive(ctx context.Context, to io.Writer, format, prefix, commit string) error {
	answers, err := r.Line(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return err
	}
	hash, objects, _ := strings.Cut(answers, "\n")
	dir, err := os.MkdirTemp("", "pipeproof-archive-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	empty := Repo{Dir: dir}
	if _, err := empty.Line(ctx, "init", "--bare", "--template=", "--object-format="+hash); err != nil {
		return err
	}
	empty.Env = []string{"GIT_OBJECT_DIRECTORY=" + objects}
	cmd := empty.Command(ctx, "archive", "--format="+format, "--prefix="+prefix, commit)
	cmd.Stdout = to
	return cmd.Run()
}
