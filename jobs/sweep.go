package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/riverqueue/river"
)

const (
	// How long the App keeps trying to publish a result.
	publishPatience = 24 * time.Hour
	// How long a check may go without one.
	checkPatience = 6 * time.Hour
)

// sweep finishes the tasks whose jobs are gone: cancelled by hand, lost with
// their server on the last attempt, or out of tries while GitHub was down.
func (w *Workers) sweep(ctx context.Context, _ *river.Job[sweepArgs]) error {
	if err := w.Store.GiveUp(ctx, publishPatience); err != nil {
		return err
	}
	orphans, err := w.Store.Orphans(ctx)
	if err != nil {
		return err
	}
	for _, task := range orphans {
		w.Log.Warn().Int64("task", task.ID).Str("repository", task.Repo.FullName()).Msg("Finishing a task that has no job left")
		if err := w.transact(ctx, func(tx *Tx) error { return tx.abandon(ctx, task, "its job was stopped before it finished") }); err != nil {
			return err
		}
	}
	return errors.Join(w.concludeOverdue(ctx), w.Store.ForgetOldDeliveries(ctx), w.Store.ForgetExpired(ctx), w.Store.Expire(ctx, w.RetentionDays))
}

func (w *Workers) concludeOverdue(ctx context.Context) error {
	overdue, err := w.Store.Overdue(ctx, checkPatience)
	for _, task := range overdue {
		w.Log.Warn().Int64("task", task.ID).Str("repository", task.Repo.FullName()).Msg("Concluding a check that is overdue")
		err = errors.Join(err, w.transact(ctx, func(tx *Tx) error {
			return errors.Join(tx.cancelJobs(ctx, task), tx.abandon(ctx, task, fmt.Sprintf("it had no result after %.0f hours", checkPatience.Hours())))
		}))
	}
	return err
}
