package queue

import (
	"context"
	"errors"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/args"
)

// ErrNotWaiting means that a fix has already been approved, rejected or outdated.
var ErrNotWaiting = errors.New("the fix no longer waits for approval")

// Approve has a waiting fix pushed. The caller has checked that the user may write.
func (q *Queue) Approve(ctx context.Context, t *task.Task, user string) error {
	return q.decide(ctx, t, func(fix *task.Fix) { fix.State, fix.ApprovedBy = task.FixReady, user })
}

// Reject drops a waiting fix, also from the cache. The caller has checked that the user may write.
func (q *Queue) Reject(ctx context.Context, t *task.Task, user, why string) error {
	return q.decide(ctx, t, func(fix *task.Fix) { fix.State, fix.RejectedBy, fix.Note = task.FixRejected, user, why })
}

func (q *Queue) decide(ctx context.Context, t *task.Task, change func(*task.Fix)) error {
	return q.TransactInLane(ctx, t, func(tx *Tx) error {
		fix, err := tx.Store.Fix(ctx, t)
		if err != nil {
			return err
		}
		if fix == nil || !task.AwaitsDecision(fix.State, fix.ApprovedBy) {
			return ErrNotWaiting
		}
		change(fix)
		return tx.UpdateFix(ctx, t, fix)
	})
}

// UpdateFix stores a fix, and has its check say what became of it.
func (tx *Tx) UpdateFix(ctx context.Context, t *task.Task, fix *task.Fix) error {
	if err := errors.Join(tx.Store.SaveFix(ctx, t, fix), tx.Store.MarkUnpublished(ctx, t)); err != nil {
		return err
	}
	return tx.Publish(ctx, t)
}

// ReviewFixPull has the fixes in a pull request reviewed, without waiting for GitHub's event.
func (q *Queue) ReviewFixPull(ctx context.Context, repoID int64, pull int) error {
	return q.Transact(ctx, func(tx *Tx) error { return tx.reviewFixPull(ctx, repoID, pull) })
}

func (tx *Tx) reviewFixPull(ctx context.Context, repoID int64, pull int) error {
	tasks, err := tx.Store.TasksWithFixIn(ctx, repoID, pull)
	if err != nil {
		return err
	}
	return tx.reviewFixes(ctx, tasks)
}

func (tx *Tx) reviewFixes(ctx context.Context, tasks []*task.Task) error {
	for _, t := range tasks {
		if err := tx.Enqueue(ctx, args.Review{ForTask: args.For(t)}); err != nil {
			return err
		}
	}
	return nil
}
