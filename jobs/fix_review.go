package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// ErrNotWaiting means that a fix has already been approved, rejected or outdated.
var ErrNotWaiting = errors.New("the fix no longer waits for approval")

// Approve has a waiting fix pushed. The caller has checked that the user may write.
func (q Queue) Approve(ctx context.Context, task *store.Task, user string) error {
	return q.exclusively(ctx, task, func(tx *Tx) error { return tx.approveFix(ctx, task, user) })
}

// Reject drops a waiting fix, also from the cache. The caller has checked that the user may write.
func (q Queue) Reject(ctx context.Context, task *store.Task, user, why string) error {
	return q.exclusively(ctx, task, func(tx *Tx) error {
		return tx.decide(ctx, task, func(fix *store.Fix) {
			fix.State, fix.RejectedBy, fix.Note = store.FixRejected, user, why
		})
	})
}

func (q Queue) exclusively(ctx context.Context, task *store.Task, do func(*Tx) error) error {
	return q.Store.Exclusively(ctx, task, func(ctx context.Context) error { return q.transact(ctx, do) })
}

func (tx *Tx) approveFix(ctx context.Context, task *store.Task, user string) error {
	return tx.decide(ctx, task, func(fix *store.Fix) { fix.State, fix.ApprovedBy = store.FixReady, user })
}

func (tx *Tx) decide(ctx context.Context, task *store.Task, change func(*store.Fix)) error {
	fix, err := tx.Fix(ctx, task)
	if err != nil {
		return err
	} else if fix == nil || fix.State != store.FixWaiting {
		return ErrNotWaiting
	}
	change(fix)
	return tx.changeFix(ctx, task, fix)
}

// changeFix stores a fix, and has its check say what became of it.
func (tx *Tx) changeFix(ctx context.Context, task *store.Task, fix *store.Fix) error {
	if err := errors.Join(tx.SaveFix(ctx, task, fix), tx.Outdate(ctx, task)); err != nil {
		return err
	}
	return tx.enqueue(ctx, publishOf(task.ID))
}

// reviewArgs ask whether a fix is still open, and still needed.
type reviewArgs struct {
	forTask
	// Green is set when the workflow that failed has since passed.
	Green bool `json:"green,omitempty"`
}

func (reviewArgs) Kind() string { return "review" }
func (reviewArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 8}
}

// BranchChanged has the fixes for a branch reviewed, after a push or when its pull request closes.
func (tx *Tx) BranchChanged(branch store.Branch) { tx.changed = append(tx.changed, branch) }

// FixPullChanged has the fixes in a pull request reviewed.
func (tx *Tx) FixPullChanged(ctx context.Context, repoID int64, pull int) error {
	tasks, err := tx.TasksWithFixIn(ctx, repoID, pull)
	return errors.Join(err, tx.review(ctx, tasks, false))
}

// WentGreen retires the fixes for a failure that a later run of the same workflow did not have.
func (tx *Tx) WentGreen(ctx context.Context, repoID int64, branch string, green store.FailedRun) error {
	tasks, err := tx.TasksWithLiveFix(ctx, store.Branch{RepoID: repoID, Name: branch})
	return errors.Join(err, tx.review(ctx, slices.DeleteFunc(tasks, func(task *store.Task) bool {
		red := task.Failure
		return red == nil || red.Workflow != green.Workflow || red.Event != green.Event || red.HeadRepoID != green.HeadRepoID ||
			red.RunID > green.RunID || red.RunID == green.RunID && red.Attempt >= green.Attempt
	}), true))
}

func (tx *Tx) review(ctx context.Context, tasks []*store.Task, green bool) error {
	for _, task := range tasks {
		if err := tx.enqueue(ctx, reviewArgs{forTask{task.ID}, green}); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workers) review(ctx context.Context, task *store.Task, job *river.Job[reviewArgs]) error {
	return w.Store.Exclusively(ctx, task, func(ctx context.Context) error {
		_, err := w.reviewFix(ctx, task, job.Args.Green)
		return err
	})
}

// reviewFix asks GitHub how things stand, since events come in any order, and reports
// whether the fix is still open or waiting. The caller holds the lane.
func (w *Workers) reviewFix(ctx context.Context, task *store.Task, green bool) (live bool, err error) {
	fix, err := w.Store.Fix(ctx, task)
	if err != nil || fix == nil || fix.Pull == 0 && fix.State != store.FixWaiting {
		return false, err
	}
	before := *fix
	if fix.Pull != 0 {
		pull, err := w.Forge.Pull(ctx, task.Repo, fix.Pull)
		if err != nil {
			return false, err
		}
		fix.State = stateOf(pull)
	}
	if isLive(fix) {
		if err := w.retireIfOutdated(ctx, task, fix, green); err != nil {
			return false, err
		}
	}
	if fix.State == before.State && fix.Note == before.Note {
		return isLive(fix), nil
	}
	return isLive(fix), w.transact(ctx, func(tx *Tx) error { return tx.changeFix(ctx, task, fix) })
}

func isLive(fix *store.Fix) bool {
	return fix.State == store.FixOpened || fix.State == store.FixWaiting
}

func stateOf(pull forge.Pull) store.FixState {
	switch {
	case pull.Merged:
		return store.FixMerged
	case pull.Open:
		return store.FixOpened
	}
	return store.FixClosed
}

func (w *Workers) retireIfOutdated(ctx context.Context, task *store.Task, fix *store.Fix, green bool) error {
	why := "the workflow has passed without it"
	if !green {
		head, err := w.currentHead(ctx, task)
		if err != nil || head == task.Commit || outlivesPushes(task) {
			return err
		}
		if why = "the branch has moved on to " + markdown.Code(markdown.Short(head)); head == "" {
			why = "its branch is gone, or that branch's pull request is closed"
		}
	}
	note := fmt.Sprintf("This fix is no longer needed: %s.", why)
	if fix.Pull != 0 {
		if closed, err := w.Publisher.CloseFix(ctx, task.Repo, fix.Pull, note); !closed {
			fix.Note = fmt.Sprintf("The pull request stays open although %s, since someone has added to it.", why)
			return err
		}
	}
	fix.State, fix.Note = store.FixClosed, note
	return nil
}
