package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	noBranchNote = "No branch is pushed for a fork or for Dependabot. Apply the patch below with `git apply`."
	waitsNote    = "The patch %s, so it waits until someone with write access presses \"Open the fix\"."
)

// whyOnlyDiagnose is empty for a failure that is due a patch, as is one that a maintainer asked about.
func (w *Workers) whyOnlyDiagnose(ctx context.Context, task *store.Task, settings config.Fixes) (string, error) {
	switch {
	case task.Command != nil:
		return "", nil
	case settings.Mode == config.ModeDiagnosis:
		return "the settings ask for no more", nil
	case task.Draft:
		return "the pull request is a draft", nil
	case task.Pull == 0 && !settings.Covers(task.Branch, task.Repo.DefaultBranch):
		return "the branch has no pull request, and is not among `fixes.branches`", nil
	}
	count, err := w.Store.FixesToday(ctx, task)
	if limit := cmp.Or(settings.PerDay, config.DefaultFixesPerDay); count >= limit {
		return fmt.Sprintf("the branch has had its %d for the day (`fixes.per_day`)", limit), err
	}
	return "", err
}

// newFix decides whether a patch may be pushed.
func (w *Workers) newFix(ctx context.Context, task *store.Task, run *record.Run, settings config.Fixes) (*store.Fix, error) {
	repair := run.Repair
	if repair == nil {
		repair = &record.Repair{Outcome: record.Verified, Patch: run.Search.Patch, ByModel: true}
	}
	fix := &store.Fix{State: store.FixWaiting, Patch: []byte(repair.Patch), Run: run.ID}
	why := settings.WhyWait(repair.Outcome == record.NeedsReview, repair.AddsDependency, repair.ByModel || repair.Source == record.SourceModel)
	rejected, err := w.Store.Rejected(ctx, task.Repo.ID)
	switch {
	case slices.Contains(rejected, repair.Patch):
		fix.State, fix.Note = store.FixRefused, "A maintainer has rejected this very patch, so it is not proposed again."
	case task.Fork || fromFork(task) || byDependabot(task):
		fix.State, fix.Note = store.FixOffered, noBranchNote
	case repair.NeedsBase:
		fix.State, fix.Note = store.FixOffered, "The patch is for the merge with the base branch. Merge that in, then apply the patch below with `git apply`."
	case why != "":
		fix.Note = fmt.Sprintf(waitsNote, why)
	default:
		fix.State = store.FixReady
	}
	return fix, err
}

func byDependabot(task *store.Task) bool {
	return task.Author == forge.Dependabot || task.Failure != nil && task.Failure.Dependabot
}
