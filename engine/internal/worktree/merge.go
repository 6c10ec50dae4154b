package worktree

import (
	"context"
	"errors"
	"os/exec"
	"strings"
)

// ErrConflict means that two commits do not merge by themselves.
var ErrConflict = errors.New("the merge has conflicts")

// At returns the tree of another commit in the same repository.
func (t *Tree) At(ctx context.Context, ref string) (*Tree, error) {
	// The private repository has no HEAD of its own.
	if rest, ok := strings.CutPrefix(ref, "HEAD"); ok && t.Branch != "" && (rest == "" || rest[0] == '~' || rest[0] == '^') {
		ref = "refs/heads/" + t.Branch + rest
	}
	commit, err := t.git.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	other := *t
	other.Commit = commit
	return &other, nil
}

// MergeInto returns what GitHub tests for a pull request: this tree merged into its base.
func (t *Tree) MergeInto(ctx context.Context, base string) (*Tree, error) {
	base, err := t.git.Resolve(ctx, base)
	if err != nil {
		return nil, err
	}
	if _, err := t.git.Output(ctx, nil, "merge-base", "--is-ancestor", base, t.Commit); err == nil {
		return t, nil
	}
	files, err := t.git.Line(ctx, "merge-tree", "--write-tree", "--no-messages", base, t.Commit)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, ErrConflict
	} else if err != nil {
		return nil, err
	}
	merged := *t
	merged.Commit, err = t.git.Line(ctx, "commit-tree", "-m", "Merge", "-p", base, "-p", t.Commit, strings.TrimSpace(files))
	return &merged, err
}
