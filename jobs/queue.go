package jobs

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

// OwnBranchPrefix begins the name of every branch that the App makes.
const OwnBranchPrefix = publish.BranchPrefix

// Queue takes work in.
type Queue struct {
	Store *store.Store
	River *river.Client[pgx.Tx]
}

// Tx changes the store and the queue together.
type Tx struct {
	*store.Store
	river    *river.Client[pgx.Tx]
	tx       pgx.Tx
	delivery string
	// started and changed are written when the transaction ends.
	started []*store.Task
	changed []store.Branch
}

func (q Queue) transact(ctx context.Context, do func(*Tx) error) error {
	return q.Store.Transact(ctx, func(bound *store.Store, pg pgx.Tx) error {
		tx := &Tx{Store: bound, river: q.River, tx: pg}
		if err := do(tx); err != nil {
			return err
		}
		return tx.flush(ctx)
	})
}

// flush writes, in a few statements, what any number of events have asked for.
func (tx *Tx) flush(ctx context.Context) error {
	var jobs []river.JobArgs
	if len(tx.changed) > 0 {
		fixed, err := tx.TasksWithLiveFix(ctx, tx.changed...)
		if err != nil {
			return err
		}
		for _, task := range fixed {
			jobs = append(jobs, reviewArgs{forTask: forTask{task.ID}})
		}
	}
	if len(tx.started) > 0 {
		ids, err := tx.AddTasks(ctx, tx.started...)
		if err != nil {
			return err
		}
		for _, id := range ids {
			jobs = append(jobs, admitArgs{forTask{id}})
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	return tx.enqueue(ctx, jobs...)
}

func (tx *Tx) enqueue(ctx context.Context, jobs ...river.JobArgs) error {
	params := make([]river.InsertManyParams, len(jobs))
	for i, args := range jobs {
		params[i].Args = args
	}
	_, err := tx.river.InsertManyTx(ctx, tx.tx, params)
	return err
}

// Start has a task stored, and its first job enqueued.
func (tx *Tx) Start(ctx context.Context, task store.Task) error {
	saved := slices.ContainsFunc(tx.started, func(other *store.Task) bool { return other.Repo == task.Repo })
	if task.Delivery, tx.started = tx.delivery, append(tx.started, &task); saved {
		return nil
	}
	return tx.SaveRepo(ctx, task.Repo)
}

// Rerun repeats the task with a key, or without one, the newest of each sort on
// a commit. It reports whether there was any.
func (tx *Tx) Rerun(ctx context.Context, repo forge.Repo, commit, key string) (bool, error) {
	tasks, err := tx.TasksAt(ctx, repo.ID, commit)
	if err != nil {
		return false, err
	}
	tasks = newestOfEachSort(slices.DeleteFunc(tasks, func(task *store.Task) bool { return !task.Announced || key != "" && key != task.Key }))
	for _, task := range tasks {
		task.Repo, task.Rerun = repo, true
		if err := tx.Start(ctx, *task); err != nil {
			return false, err
		}
	}
	return len(tasks) > 0, nil
}

// newestOfEachSort drops the tasks that a later one repeats. They come newest first.
func newestOfEachSort(tasks []*store.Task) []*store.Task {
	seen := map[[3]string]bool{}
	return slices.DeleteFunc(tasks, func(task *store.Task) bool {
		sort := [3]string{task.Lane(), task.Event}
		if task.Failure != nil {
			sort[2] = task.Failure.Workflow
		} else if task.Command != nil {
			sort[2] = task.Command.Task
		}
		repeat := seen[sort]
		seen[sort] = true
		return repeat
	})
}

// Cancel stops the unfinished work on a commit, in the lane of the given task.
func (tx *Tx) Cancel(ctx context.Context, like store.Task, why string) error {
	tasks, err := tx.UnfinishedInLane(ctx, like.Repo.ID, like.Lane())
	if err != nil {
		return err
	}
	return tx.cancel(ctx, slices.DeleteFunc(tasks, func(task *store.Task) bool { return task.Commit != like.Commit }), why)
}

// CancelInstallation stops the unfinished work of an installation, or of some of
// its repositories.
func (tx *Tx) CancelInstallation(ctx context.Context, id int64, why string, repoIDs ...int64) error {
	tasks, err := tx.UnfinishedInInstallation(ctx, id)
	if err != nil {
		return err
	}
	spared := func(task *store.Task) bool { return len(repoIDs) > 0 && !slices.Contains(repoIDs, task.Repo.ID) }
	return tx.cancel(ctx, slices.DeleteFunc(tasks, spared), why)
}

// Republish tries again to publish what GitHub refused an installation.
func (tx *Tx) Republish(ctx context.Context, installationID int64) error {
	ids, err := tx.ReviveRefused(ctx, installationID)
	for _, id := range ids {
		if err := tx.enqueue(ctx, publishOf(id)); err != nil {
			return err
		}
	}
	return err
}

func (tx *Tx) cancel(ctx context.Context, tasks []*store.Task, why string) error {
	for _, task := range tasks {
		if err := errors.Join(tx.cancelJobs(ctx, task), tx.supersede(ctx, task, why)); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) cancelJobs(ctx context.Context, task *store.Task) error {
	jobs, err := tx.LiveJobs(ctx, task)
	for _, id := range jobs {
		if _, err := tx.river.JobCancelTx(ctx, tx.tx, id); err != nil {
			return err
		}
	}
	return err
}

func (tx *Tx) supersede(ctx context.Context, task *store.Task, why string) error {
	if err := tx.Supersede(ctx, task); err != nil {
		return err
	}
	// The push that replaces a scheduled attack may need no attack of its own.
	if task.Scheduled {
		if err := tx.ScheduleAttack(ctx, task.Repo.ID, 0); err != nil {
			return err
		}
	}
	return tx.concludeRest(ctx, task, func(kind record.Kind) store.Result {
		// GitHub shows a cancelled check as a failure, which the search for a fix never is.
		if kind == record.KindRepair || kind == record.KindHarden || kind == record.KindSolve {
			return store.Result{Conclusion: store.Skipped, Title: "Cancelled", Summary: why}
		}
		return store.Result{Conclusion: store.Cancelled, Title: "Cancelled", Summary: why}
	})
}

func (tx *Tx) abandon(ctx context.Context, task *store.Task, reason string) error {
	return tx.concludeRest(ctx, task, func(kind record.Kind) store.Result { return unfinishedResult(task, kind, reason) })
}

// concludeRest gives a result to each check that lacks one, and has it published.
func (tx *Tx) concludeRest(ctx context.Context, task *store.Task, result func(record.Kind) store.Result) error {
	for _, kind := range task.Kinds() {
		if _, err := tx.Conclude(ctx, task, kind, result(kind)); err != nil {
			return err
		}
	}
	return tx.enqueue(ctx, publishOf(task.ID))
}

// finish stores a check's result, then runs the rest of its stage and has it
// published. It does nothing if the check was concluded in the meantime.
func (w *Workers) finish(ctx context.Context, task *store.Task, kind record.Kind, result store.Result, rest func(*Tx) error) error {
	return w.transact(ctx, func(tx *Tx) error {
		if first, err := tx.Conclude(ctx, task, kind, result); !first {
			return err
		}
		if rest != nil {
			if err := rest(tx); err != nil {
				return err
			}
		}
		return tx.enqueue(ctx, publishOf(task.ID))
	})
}
