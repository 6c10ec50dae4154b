// Package upkeep holds the periodic jobs, which make up for what no event will do.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	// publishDeadline is how long the App keeps trying to publish a result.
	publishDeadline = 24 * time.Hour
	// checkDeadline is how long a check may go without a result.
	checkDeadline = 6 * time.Hour
)

// Jobs are the periodic jobs.
type Jobs struct {
	Store     *store.Store
	Queue     *queue.Queue
	Forge     *forge.Forge
	Publisher *publish.Publisher
	Log       zerolog.Logger
	// DailyAttacks is how many commits of one installation are attacked in any 24 hours.
	DailyAttacks int
	// RetentionDays is how long records are kept.
	RetentionDays int
}

// Sweep concludes the checks that no job will, and deletes old rows.
func (j *Jobs) Sweep(ctx context.Context) error {
	if err := j.Store.GiveUp(ctx, publishDeadline); err != nil {
		return err
	}
	if err := j.concludeOrphans(ctx); err != nil {
		return err
	}
	return errors.Join(j.concludeOverdue(ctx), j.Store.ForgetOldDeliveries(ctx), j.Store.ForgetExpired(ctx), j.Store.Expire(ctx, j.RetentionDays))
}

// concludeOrphans finishes the tasks whose jobs are gone: cancelled by hand, lost
// with their server too often, or out of attempts while GitHub was down.
func (j *Jobs) concludeOrphans(ctx context.Context) error {
	orphans, err := j.Store.Orphans(ctx)
	for _, t := range orphans {
		j.Log.Warn().Int64("task", t.ID).Str("repository", t.Repo.FullName()).Msg("Finishing a task that has no job left")
		if err := j.Queue.Transact(ctx, func(tx *queue.Tx) error { return tx.Abandon(ctx, t, "its job was stopped before it finished") }); err != nil {
			return err
		}
	}
	return err
}

func (j *Jobs) concludeOverdue(ctx context.Context) error {
	reason := fmt.Sprintf("it had no result after %.0f hours", checkDeadline.Hours())
	overdue, err := j.Store.Overdue(ctx, checkDeadline)
	for _, t := range overdue {
		j.Log.Warn().Int64("task", t.ID).Str("repository", t.Repo.FullName()).Msg("Concluding a check that is overdue")
		err = errors.Join(err, j.Queue.Transact(ctx, func(tx *queue.Tx) error {
			return errors.Join(tx.CancelJobs(ctx, t), tx.Abandon(ctx, t, reason))
		}))
	}
	return err
}
