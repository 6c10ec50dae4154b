package jobs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// registry holds River's workers, and what they share.
type registry struct {
	workers  *river.Workers
	queue    *queue.Queue
	log      zerolog.Logger
	redactor *record.Redactor
	waits    timescale.Factor
}

// funcWorker gives a function its queue's timeout, and the App's waits between attempts.
type funcWorker[A river.JobArgs] struct {
	river.WorkerDefaults[A]
	waits timescale.Factor
	work  func(context.Context, *river.Job[A]) error
}

func (w *funcWorker[A]) Work(ctx context.Context, job *river.Job[A]) error { return w.work(ctx, job) }

func (w *funcWorker[A]) Timeout(job *river.Job[A]) time.Duration {
	return timeouts[task.Queue(job.Queue)]
}

func (w *funcWorker[A]) NextRetry(job *river.Job[A]) time.Time {
	return time.Now().Add(time.Duration(job.Attempt*job.Attempt) * w.waits.Of(timescale.FirstRetry))
}

func addFunc[A river.JobArgs](r *registry, work func(context.Context, *river.Job[A]) error) {
	river.AddWorker(r.workers, &funcWorker[A]{waits: r.waits, work: work})
}

type taskArgs interface {
	river.JobArgs
	Task() int64
}

type taskWork[A taskArgs] func(context.Context, *task.Task, *river.Job[A]) error

// addStage registers a job that a task's checks wait for. When it fails for good, they are concluded with the reason.
func addStage[A taskArgs](r *registry, do taskWork[A]) {
	addWithTask(r, func(ctx context.Context, t *task.Task, job *river.Job[A]) error {
		if t.Superseded {
			return nil
		}
		abandon := func(ctx context.Context, reason string) error {
			return r.queue.Transact(ctx, func(tx *queue.Tx) error { return tx.Abandon(ctx, t, reason) })
		}
		return r.attempt(ctx, job.JobRow, func(ctx context.Context) error { return do(ctx, t, job) }, abandon)
	})
}

// addFollowUp registers a job of a task whose failure changes no result.
func addFollowUp[A taskArgs](r *registry, do taskWork[A]) {
	addWithTask(r, func(ctx context.Context, t *task.Task, job *river.Job[A]) error {
		return r.attempt(ctx, job.JobRow, func(ctx context.Context) error { return do(ctx, t, job) }, nil)
	})
}

// addWithTask loads a job's task, and names it in the log.
func addWithTask[A taskArgs](r *registry, do taskWork[A]) {
	addFunc(r, func(ctx context.Context, job *river.Job[A]) error {
		t, err := r.queue.Store.Task(ctx, job.Args.Task())
		if errors.Is(err, store.ErrNotFound) {
			return nil // its repository has been removed
		}
		if err != nil {
			return cmp.Or(r.snoozeFor(ctx, job.JobRow, err), err)
		}
		log := r.log.With().Str("job", job.Kind).Int64("task", t.ID).Str("delivery", t.Delivery).
			Str("repository", t.Repo.FullName()).Str("commit", markdown.Short(t.Commit)).Logger()
		return do(log.WithContext(ctx), t, job)
	})
}
