package worktree

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// Replace returns the tree with new content in one of its regular files.
func (t *Tree) Replace(ctx context.Context, name string, content []byte) (*Tree, error) {
	return t.edit(ctx, "Patch", func(git hostgit.Repo) error {
		entry, err := git.Line(ctx, "--literal-pathspecs", "ls-tree", t.Commit, "--", name)
		if err != nil {
			return err
		}
		mode, _, _ := strings.Cut(entry, " ")
		if !strings.HasPrefix(mode, "100") {
			return fmt.Errorf("%s is not a regular file", name)
		}
		blob, err := git.Output(ctx, bytes.NewReader(content), "hash-object", "-w", "--stdin")
		if err != nil {
			return err
		}
		_, err = git.Output(ctx, nil, "update-index", "--cacheinfo", mode, string(bytes.TrimSpace(blob)), name)
		return err
	})
}
