package repair

import (
	"context"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// applyGiven reads the caller's patch, also as an editor or a mail program has saved it.
func applyGiven(ctx context.Context, tree *worktree.Tree, patch string) (*worktree.Tree, error) {
	patch = strings.TrimPrefix(patch, "\ufeff")
	// In a patch of files that have such line ends themselves, only the lines of those files have them.
	if firstLine, _, _ := strings.Cut(patch, "\n"); strings.HasSuffix(firstLine, "\r") {
		patch = strings.ReplaceAll(patch, "\r\n", "\n")
	}
	patched, err := tree.Apply(ctx, strings.TrimSuffix(patch, "\n")+"\n")
	if err != nil {
		return nil, fmt.Errorf("the patch does not apply: %w", err)
	}
	return patched, nil
}

// fromCaller judges the caller's patch whole, since that is what the caller will apply.
func (r *repairer) fromCaller(ctx context.Context) error {
	tree, err := applyGiven(ctx, r.red.tree, r.Patch)
	if err != nil {
		return err
	}
	c := candidate{tree: tree, name: "the given file", source: record.SourceGiven, exact: true, isGuess: true}
	if onlyLayout, err := keepsCode(ctx, r.red.tree, tree); err != nil {
		return err
	} else if onlyLayout {
		c.kind, c.isGuess = tidies, false
	}
	return r.offer(ctx, c)
}

// keepsCode reports whether a patch does no more than a formatter would.
func keepsCode(ctx context.Context, from, to *worktree.Tree) (bool, error) {
	changes, err := from.Changes(ctx, to)
	for _, change := range changes {
		before, after, err := texts(ctx, from, to, change)
		if err != nil || !template.SameCode(change.Name, before, after) {
			return false, err
		}
	}
	return err == nil, err
}
