package repair

import (
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
)

// baseState is how the failed step ends on the commit before the change.
type baseState int

const (
	// baseUnknown is also that of a base which fails in another way.
	baseUnknown baseState = iota
	basePasses
	baseFails
)

// dropUnreadableBase goes on without the earlier commit where its files are not at hand. Git on the host fetches nothing.
func (r *repairer) dropUnreadableBase(ctx context.Context) {
	if r.LastGreen == nil {
		return
	}
	if _, err := r.LastGreen.Diff(ctx, r.Workspace.Tree); err != nil {
		r.limit("Nothing was compared with %.7s, since some of its files could not be read, as in a partial clone.", r.LastGreen.Commit)
		r.LastGreen = nil
	}
}

func (r *repairer) checkBase(ctx context.Context) (baseState, error) {
	if r.LastGreen == nil {
		return baseUnknown, nil
	}
	if changes, err := r.LastGreen.Changes(ctx, r.first.tree); err != nil {
		return baseUnknown, err
	} else if len(changes) == 0 {
		return baseFails, nil
	}
	same := func(a *attempt) bool { return a.failsOnItsOwn() && testlog.Same(a.failure, r.first.failure) }
	// Most bases are green, and the failed step alone shows that. Only a whole run can show the opposite.
	run, err := r.trial(ctx, r.first, runner.Options{Tree: r.LastGreen, Steps: r.first.FailedStep() + 1})
	if err == nil && same(run) {
		run, err = r.runLeg(ctx, r.first.Leg, runner.Options{Tree: r.LastGreen}, unwatched)
	}
	switch {
	case err == nil && run.Green():
		return basePasses, nil
	case err == nil && same(run):
		return baseFails, nil
	default:
		return baseUnknown, err
	}
}

// authorsHunks are the changes since the last green commit.
func (r *repairer) authorsHunks(ctx context.Context) ([]hunk, error) {
	if r.LastGreen == nil {
		return nil, nil
	}
	return hunksBetween(ctx, r.LastGreen, r.red.tree)
}

// undoes reports whether a patch takes back a part of the change that turned the job red.
func (r *repairer) undoes(ctx context.Context, c *candidate) (bool, error) {
	authors, err := r.authorsHunks(ctx)
	if err != nil || len(authors) == 0 {
		return false, err
	}
	hunks, err := hunksBetween(ctx, r.red.tree, c.tree)
	for _, h := range hunks {
		if restores(h, authors) {
			return true, nil
		}
	}
	if err != nil || !c.changesLogic || !onlyAdds(authors) {
		return false, err
	}
	// The author only added code, so the program is meant to behave differently now. No new test checks that.
	// An edit that brings back the base's results has therefore most likely disabled the addition.
	base, err := r.base()
	return base == basePasses, err
}

// onlyAdds reports whether a change keeps every word of the source that it touches, and touches no test.
func onlyAdds(hunks []hunk) bool {
	words := func(lines []string) []string {
		return strings.FieldsFunc(strings.Join(lines, ""), func(r rune) bool { return !template.InName(r) })
	}
	return !slices.ContainsFunc(hunks, func(h hunk) bool {
		left := words(h.removed)
		for _, word := range words(h.added) {
			if len(left) > 0 && left[0] == word {
				left = left[1:]
			}
		}
		removesCode := ecosystem.IsSource(h.Name) && len(left) > 0
		return removesCode || ecosystem.HoldsExpectations(h.Name)
	})
}
