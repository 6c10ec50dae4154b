// Package queue changes tasks and enqueues their jobs in one transaction, so that
// no stored result goes unpublished and no job names a task that was never stored.
//
// It is the binary's own and promises no stable API.
package queue

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs/args"
)

// Queue is the store and River, together.
type Queue struct {
	Store *store.Store
	River *river.Client[pgx.Tx]
}

// Tx is one transaction.
type Tx struct {
	// Store reads and writes in the transaction.
	Store *store.Store

	river *river.Client[pgx.Tx]
	tx    pgx.Tx
}

// Transact commits what do did, unless it fails.
func (q *Queue) Transact(ctx context.Context, do func(*Tx) error) error {
	return q.Store.Transact(ctx, func(bound *store.Store, tx pgx.Tx) error {
		return do(&Tx{Store: bound, river: q.River, tx: tx})
	})
}

// TransactInLane is [Queue.Transact] while nothing else publishes or changes a fix in the task's lane.
func (q *Queue) TransactInLane(ctx context.Context, t *task.Task, do func(*Tx) error) error {
	return q.Store.WithLaneLock(ctx, t, func(ctx context.Context) error { return q.Transact(ctx, do) })
}

// Enqueue adds jobs.
func (tx *Tx) Enqueue(ctx context.Context, jobs ...river.JobArgs) error {
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i].Args = job
	}
	_, err := tx.river.InsertManyTx(ctx, tx.tx, params)
	return err
}

// Publish enqueues the publishing of a task.
func (tx *Tx) Publish(ctx context.Context, t *task.Task) error {
	return tx.Enqueue(ctx, args.Publish{ForTask: args.For(t)})
}

// Start stores a new task and its repository, and enqueues its admission. It does
// nothing more for a task that is wanted only once and has been started before.
func (tx *Tx) Start(ctx context.Context, t task.Task) (err error) {
	if err := tx.Store.SaveRepo(ctx, t.Repo); err != nil {
		return err
	}
	t.ID, err = tx.Store.AddTask(ctx, &t)
	if err != nil || t.ID == 0 {
		return err
	}
	return tx.Enqueue(ctx, args.Admit{ForTask: args.For(&t)})
}

// Finish stores a check's result, calls also if it is not nil, and has the result published.
// It does none of that if the check was concluded in the meantime.
func (q *Queue) Finish(ctx context.Context, t *task.Task, check record.Kind, result task.Result, also func(*Tx) error) error {
	return q.Transact(ctx, func(tx *Tx) error {
		if first, err := tx.Store.Conclude(ctx, t, check, result); !first {
			return err
		}
		if also != nil {
			if err := also(tx); err != nil {
				return err
			}
		}
		return tx.Publish(ctx, t)
	})
}

// Cancel stops the jobs of tasks, and supersedes them.
func (tx *Tx) Cancel(ctx context.Context, tasks []*task.Task, why string) error {
	for _, t := range tasks {
		if err := tx.CancelJobs(ctx, t); err != nil {
			return err
		}
		if err := tx.Supersede(ctx, t, why); err != nil {
			return err
		}
	}
	return nil
}

// CancelJobs stops a task's jobs, and leaves its checks as they are.
func (tx *Tx) CancelJobs(ctx context.Context, t *task.Task) error {
	jobs, err := tx.Store.LiveJobs(ctx, t)
	for _, id := range jobs {
		if _, err := tx.river.JobCancelTx(ctx, tx.tx, id); err != nil {
			return err
		}
	}
	return err
}

// Supersede concludes the open checks of a task that is no longer wanted.
func (tx *Tx) Supersede(ctx context.Context, t *task.Task, why string) error {
	if err := tx.Store.Supersede(ctx, t); err != nil {
		return err
	}
	// The push that replaces a scheduled attack may need no attack of its own, so it is due again.
	if t.Scheduled {
		if err := tx.Store.ScheduleAttack(ctx, t.Repo.ID, 0); err != nil {
			return err
		}
	}
	return tx.concludeOpenChecks(ctx, t, func(check task.CheckTraits) task.Result {
		return task.Result{Conclusion: check.IfCancelled, Title: "Cancelled", Summary: why}
	})
}

// Abandon concludes the open checks of a task whose work could not be done.
func (tx *Tx) Abandon(ctx context.Context, t *task.Task, reason string) error {
	return tx.concludeOpenChecks(ctx, t, func(check task.CheckTraits) task.Result { return t.Unfinished(check, reason) })
}

func (tx *Tx) concludeOpenChecks(ctx context.Context, t *task.Task, result func(task.CheckTraits) task.Result) error {
	for _, check := range t.Kind.Traits().Checks {
		if _, err := tx.Store.Conclude(ctx, t, check.Kind, result(check)); err != nil {
			return err
		}
	}
	return tx.Publish(ctx, t)
}
