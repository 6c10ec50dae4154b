package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const (
	abandonTimeout = 30 * time.Second
	// For this many paces, trouble at GitHub or Postgres uses up none of a job's tries.
	outagePatience = 1800
	longestRetry   = 60
)

var errPanic = errors.New("a bug in Pipeproof")

type work[A taskArgs] func(context.Context, *store.Task, *river.Job[A]) error

// worker loads a job's task, and decides what a failure means.
type worker[A taskArgs] struct {
	river.WorkerDefaults[A]
	all     *Workers
	timeout time.Duration
	work    work[A]
	// stage is set when the task's checks wait on this job.
	stage bool
}

// addStage registers a job that checks wait on. When it fails for good, they
// are concluded with the reason.
func addStage[A taskArgs](workers *river.Workers, all *Workers, timeout time.Duration, do work[A]) {
	river.AddWorker(workers, &worker[A]{all: all, timeout: timeout, work: do, stage: true})
}

// addErrand registers a job whose failure changes no result.
func addErrand[A taskArgs](workers *river.Workers, all *Workers, do work[A]) {
	river.AddWorker(workers, &worker[A]{all: all, timeout: gitHubTimeout, work: do})
}

func (w *worker[A]) Timeout(*river.Job[A]) time.Duration { return w.timeout }

func (w *worker[A]) NextRetry(job *river.Job[A]) time.Time {
	return time.Now().Add(time.Duration(job.Attempt*job.Attempt) * w.all.Pace)
}

func (w *worker[A]) Work(ctx context.Context, job *river.Job[A]) error {
	task, err := w.all.Store.Task(ctx, job.Args.taskID())
	if errors.Is(err, store.ErrNotFound) || err == nil && w.stage && task.Superseded {
		return nil
	}
	if err != nil {
		return cmp.Or(w.all.postpone(ctx, job.JobRow, err), err)
	}
	log := w.all.Log.With().Str("job", job.Kind).Int64("task", task.ID).Str("delivery", task.Delivery).
		Str("repository", task.Repo.FullName()).Str("commit", markdown.Short(task.Commit)).Logger()
	ctx = log.WithContext(ctx)
	if err := w.safely(ctx, task, job); err != nil {
		return w.failed(ctx, task, job, err)
	}
	return nil
}

func (w *worker[A]) safely(ctx context.Context, task *store.Task, job *river.Job[A]) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			zerolog.Ctx(ctx).Error().Bytes("stack", debug.Stack()).Msgf("The job panicked: %v", cause)
			err = fmt.Errorf("%w: %v", errPanic, cause)
		}
	}()
	return w.work(ctx, task, job)
}

func (w *worker[A]) failed(ctx context.Context, task *store.Task, job *river.Job[A], err error) error {
	if _, snoozed := errors.AsType[*river.JobSnoozeError](err); snoozed {
		return err
	}
	// Either a newer push has concluded the checks, or the server is stopping
	// and the job will run again. The sweep covers any other cancellation.
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if later := w.all.postpone(ctx, job.JobRow, err); later != nil {
		return later
	}
	hopeless := forge.Permanent(err) || errors.Is(err, errPanic) || errors.Is(err, engine.ErrNoSandbox)
	reason := w.all.explain(err)
	if ctx.Err() != nil {
		hopeless, reason = w.stage, fmt.Sprintf("it took longer than %v", w.timeout)
	}
	// River stores the error that it is given.
	stored := errors.New(w.all.Redactor.Text(err.Error()))
	if !hopeless && job.Attempt < job.MaxAttempts {
		zerolog.Ctx(ctx).Warn().Err(err).Int("attempt", job.Attempt).Msg("The job failed and will be tried again")
		return stored
	}
	zerolog.Ctx(ctx).Error().Err(err).Msg("The job failed for good")
	if w.stage {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
		stored = errors.Join(stored, w.all.transact(ctx, func(tx *Tx) error { return tx.abandon(ctx, task, reason) }))
	}
	return river.JobCancel(stored)
}

// postpone returns a snooze for an error that will pass by itself, and otherwise nil.
func (w *Workers) postpone(ctx context.Context, job *rivertype.JobRow, err error) error {
	if wait, limited := forge.RateLimited(err); limited {
		zerolog.Ctx(ctx).Warn().Dur("wait", wait).Msg("GitHub's rate limit is used up")
		return river.JobSnooze(wait)
	}
	var counted struct{ Snoozes int }
	_ = json.Unmarshal(job.Metadata, &counted) // River writes it
	age := time.Since(job.CreatedAt)
	// Age alone may be time in the queue. Waiting for an executor ends only when the check is overdue.
	patient := age < outagePatience*w.Pace || counted.Snoozes < outagePatience/longestRetry
	outage := patient && (forge.Passing(err) || store.Unreachable(err)) || errors.Is(err, ErrNoExecutor)
	if !outage || forge.Permanent(err) || ctx.Err() != nil {
		return nil
	}
	zerolog.Ctx(ctx).Warn().Err(err).Msg("The job must wait for a service, and will be tried again")
	return river.JobSnooze(min(max(age/8, w.Pace), longestRetry*w.Pace))
}

// explain words an error for people who read a check.
func (w *Workers) explain(err error) string { return w.Redactor.Text(forge.Explain(err)) }

func (w *Workers) queue(ctx context.Context) Queue {
	return Queue{w.Store, river.ClientFromContext[pgx.Tx](ctx)}
}

func (w *Workers) transact(ctx context.Context, do func(*Tx) error) error {
	return w.queue(ctx).transact(ctx, do)
}

// unfinishedResult is the result of work that could not be done. Only the audit
// fails, since neutral would let an unread pipeline through a required check.
func unfinishedResult(task *store.Task, kind record.Kind, reason string) store.Result {
	conclusion, work := store.Neutral, string(kind)
	switch kind {
	case record.KindHarden:
		work = "hardening"
	case record.KindAudit:
		conclusion = failing(task)
	}
	return store.Result{
		Conclusion: conclusion,
		Title:      fmt.Sprintf("The %s could not run", work),
		Summary:    markdown.WithNotes("Nothing is known about this commit from this check. Re-run it to try again.", reason),
	}
}

// notTheRequestsFault reports whether sandbox work failed for want of a machine or a service.
func notTheRequestsFault(err error) bool {
	_, limited := forge.RateLimited(err)
	return limited || forge.Passing(err) || store.Unreachable(err) || errors.Is(err, engine.ErrNoSandbox) || errors.Is(err, ErrNoExecutor)
}
