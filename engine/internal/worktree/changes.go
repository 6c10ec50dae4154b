package worktree

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// The modes of a [Change].
const (
	Absent     = "000000"
	Regular    = "100644"
	Executable = "100755"
)

// Change is a path that differs between two trees.
type Change struct {
	Name, OldMode, NewMode string
	// Blob is the hash of what it holds afterwards.
	Blob string
}

// Changes lists what turns this tree into another.
func (t *Tree) Changes(ctx context.Context, to *Tree) (changes []Change, err error) {
	out, err := t.git.Line(ctx, "diff-tree", "-r", "-z", "--no-renames", t.Commit, to.Commit)
	for entry := range slices.Chunk(strings.Split(out, "\x00"), 2) {
		if fields := strings.Fields(strings.TrimPrefix(entry[0], ":")); len(entry) == 2 && len(fields) == 5 {
			changes = append(changes, Change{Name: entry[1], OldMode: fields[0], NewMode: fields[1], Blob: fields[3]})
		}
	}
	return changes, err
}

// Changed returns the tree with these changes made.
func (t *Tree) Changed(ctx context.Context, changes []Change) (*Tree, error) {
	var entries bytes.Buffer
	for _, c := range changes {
		fmt.Fprintf(&entries, "%s %s\t%s\x00", c.NewMode, c.Blob, c.Name)
	}
	return t.edit(ctx, "Patch", func(git hostgit.Repo) error {
		_, err := git.Output(ctx, &entries, "update-index", "-z", "--index-info")
		return err
	})
}

// Read returns what a file holds.
func (t *Tree) Read(ctx context.Context, name string) (string, error) {
	data, err := t.git.Output(ctx, nil, "cat-file", "blob", t.Commit+":"+name)
	return string(data), err
}
