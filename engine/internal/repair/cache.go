package repair

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// maxCached bounds the earlier patches that are tried.
const maxCached = 3

// cached lists the earlier runs that verified a patch for this failure, the newest first.
func (r *repairer) cached() (runs []*record.Run) {
	for _, run := range slices.Backward(r.History) {
		earlier := run.Repair
		if earlier == nil || earlier.Outcome != record.Verified || earlier.Triage == nil || strings.Contains(earlier.Patch, record.Redacted) {
			continue
		}
		if known := earlier.Triage.Fingerprint; known == r.first.failure.Fingerprint || known == r.result.Triage.Fingerprint {
			runs = append(runs, run)
		}
	}
	return runs
}

// sameRun returns a verified repair of this very failure on this very commit, or nil.
func (r *repairer) sameRun() *record.Repair {
	for _, run := range r.cached() {
		if run.Commit == r.Workspace.Tree.Commit && run.Repair.Job == r.result.Job {
			return run.Repair
		}
	}
	return nil
}

// fromCache trusts an earlier patch no more than a new one.
func (r *repairer) fromCache(ctx context.Context) error {
	applied := 0
	for _, run := range r.cached() {
		earlier := run.Repair
		tree, err := r.red.tree.Apply(ctx, earlier.Patch)
		if err != nil {
			continue
		}
		c := candidate{tree: tree, name: earlier.Fixer, source: record.SourceCache, cached: earlier, origin: cmp.Or(earlier.Origin, earlier.Source), exact: true}
		switch {
		case earlier.ByModel:
			c.origin, c.caveat, c.isGuess = record.SourceModel, modelCaveat, true
		case c.origin == record.SourceGiven:
			c.isGuess = true
		case c.origin == record.SourceTemplate && !isDeterministic(earlier.Category):
			c.caveat, c.isGuess = templateCaveat, true
		case strings.HasPrefix(earlier.Fixer, followingRename):
			c.kind = renames
		case c.origin == record.SourceTemplate:
			c.kind, c.isGuess = mendsBuild, true
		case earlier.Category == record.CategoryFormat || earlier.Category == record.CategoryLint:
			c.kind = tidies
		default:
			c.kind = generates
		}
		// Earlier releases called such a patch verified.
		if slices.ContainsFunc(earlier.Limits, func(limit string) bool { return strings.Contains(limit, "calls this fix unsafe") }) {
			c.review = unsafeFix
		}
		if len(r.result.Suspects) == 0 && run.Commit == r.Workspace.Tree.Commit {
			r.result.Suspects = append(r.result.Suspects, earlier.Suspects...)
		}
		if err := r.offer(ctx, c); err != nil {
			return err
		}
		applied++
		if applied == maxCached {
			break
		}
	}
	return ctx.Err()
}
