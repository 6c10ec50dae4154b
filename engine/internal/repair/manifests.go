package repair

import (
	"context"
	"maps"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
)

// addedDependencies lists the packages that a patch asks for and the repository did not.
func addedDependencies(ctx context.Context, from, to *worktree.Tree) ([]string, error) {
	changes, err := from.Changes(ctx, to)
	added := map[string]bool{}
	for _, change := range changes {
		if !ecosystem.ListsDependencies(change.Name) || ecosystem.IsVendored(change.Name) {
			continue
		}
		before, after, err := texts(ctx, from, to, change)
		if err != nil {
			return nil, err
		}
		for _, name := range ecosystem.AddedPackages(change.Name, before, after) {
			added[name] = true
		}
	}
	return slices.Sorted(maps.Keys(added)), err
}

func isManifestChange(c worktree.Change) bool { return ecosystem.ListsDependencies(c.Name) }
