package reply

import (
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// whyUnneeded says why a task's fix is no longer needed, or returns "".
type whyUnneeded func(context.Context, *task.Task) (string, error)

// ReviewFix notes what became of a fix's pull request, and withdraws the fix if its commit has been replaced.
func (r *Replier) ReviewFix(ctx context.Context, t *task.Task) error {
	return r.reviewInLane(ctx, t, r.whyCommitIsOld)
}

// WithdrawFix closes a fix whose workflow has since passed.
func (r *Replier) WithdrawFix(ctx context.Context, t *task.Task) error {
	return r.reviewInLane(ctx, t, func(context.Context, *task.Task) (string, error) { return "the workflow has passed without it", nil })
}

func (r *Replier) reviewInLane(ctx context.Context, t *task.Task, unneeded whyUnneeded) error {
	return r.Store.WithLaneLock(ctx, t, func(ctx context.Context) error {
		_, err := r.reviewFix(ctx, t, unneeded)
		return err
	})
}

// reviewFix asks GitHub for the fix's state, since events come in any order. It
// reports whether the fix is still open or waiting. The caller holds the lane's lock.
func (r *Replier) reviewFix(ctx context.Context, t *task.Task, unneeded whyUnneeded) (live bool, err error) {
	fix, err := r.Store.Fix(ctx, t)
	if err != nil || fix == nil {
		return false, err
	}
	before := *fix
	if fix.Pull != 0 {
		pull, err := r.Forge.Pull(ctx, t.Repo, fix.Pull)
		if err != nil {
			return false, err
		}
		fix.State = stateOf(pull)
	}
	if fix.IsLive() {
		if err := r.withdrawIf(ctx, t, fix, unneeded); err != nil {
			return false, err
		}
	}
	if fix.State == before.State && fix.Note == before.Note {
		return fix.IsLive(), nil
	}
	return fix.IsLive(), r.Queue.Transact(ctx, func(tx *queue.Tx) error { return tx.UpdateFix(ctx, t, fix) })
}

func stateOf(pull forge.Pull) task.FixState {
	switch {
	case pull.Merged:
		return task.FixMerged
	case pull.Open:
		return task.FixOpened
	}
	return task.FixClosed
}

func (r *Replier) whyCommitIsOld(ctx context.Context, t *task.Task) (string, error) {
	head, err := policy.CurrentHead(ctx, r.Forge, t)
	switch {
	case err != nil || head == t.Commit || t.OutlivesPushes():
		return "", err
	case head == "":
		return "its branch is gone, or that branch's pull request is closed", nil
	}
	return "the branch has moved on to " + markdown.Code(markdown.Short(head)), nil
}

func (r *Replier) withdrawIf(ctx context.Context, t *task.Task, fix *task.Fix, unneeded whyUnneeded) error {
	why, err := unneeded(ctx, t)
	if why == "" {
		return err
	}
	note := fmt.Sprintf("This fix is no longer needed: %s.", why)
	if fix.Pull != 0 {
		if closed, err := r.Publisher.CloseFix(ctx, t.Repo, fix.Pull, note); !closed {
			fix.Note = fmt.Sprintf("The pull request stays open although %s, since someone has added to it.", why)
			return err
		}
	}
	fix.State, fix.Note = task.FixClosed, note
	return nil
}
