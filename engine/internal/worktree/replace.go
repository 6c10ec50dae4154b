package worktree

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// Replace returns the tree with new content in one of its regular files.
func (t *Tree) Replace(ctx context.Context, name string, content []byte) (*Tree, error) {
	return t.edit(ctx, "Patch", func(git hostgit.Repo) error { return t.write(ctx, git, name, content, "") })
}

// With returns the tree with these texts in regular files, which it creates where there are none.
func (t *Tree) With(ctx context.Context, files map[string]string) (*Tree, error) {
	if len(files) == 0 {
		return t, nil
	}
	return t.edit(ctx, "Patch", func(git hostgit.Repo) error {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := t.write(ctx, git, name, []byte(files[name]), "100644"); err != nil {
				return err
			}
		}
		return nil
	})
}

// write keeps a file's mode. It creates one only when given a mode for it.
func (t *Tree) write(ctx context.Context, git hostgit.Repo, name string, content []byte, newMode string) error {
	entry, err := git.Line(ctx, "--literal-pathspecs", "ls-tree", t.Commit, "--", name)
	if err != nil {
		return err
	}
	mode, _, _ := strings.Cut(cmp.Or(entry, newMode), " ")
	if !strings.HasPrefix(mode, "100") {
		return fmt.Errorf("%s is not a regular file", name)
	}
	blob, err := git.Output(ctx, bytes.NewReader(content), "hash-object", "-w", "--stdin")
	if err != nil {
		return err
	}
	_, err = git.Output(ctx, nil, "update-index", "--add", "--cacheinfo", mode, string(bytes.TrimSpace(blob)), name)
	return err
}
