package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/args"
)

// ErrUnstorable means that a webhook holds a value that Postgres refuses, such as text with a NUL.
var ErrUnstorable = errors.New("the payload cannot be stored")

// Delivery is a webhook.
type Delivery struct {
	GUID, Event, Action string
	InstallationID      int64
	// Repo is the one that it is about, if any.
	Repo task.Repo
}

// Intake is all that a webhook's handler may do. It acts in the transaction that records the delivery.
type Intake struct {
	tx       *Tx
	delivery string
}

// Accept records a delivery and handles it, in one transaction. It does not handle one
// that was seen before, or one whose installation or repository has been removed.
func (q *Queue) Accept(ctx context.Context, delivery Delivery, handle func(Intake) error) error {
	err := q.Transact(ctx, func(tx *Tx) error {
		standing, err := tx.Store.AddDelivery(ctx, store.Delivery(delivery))
		if !standing.IsNew {
			return err
		}
		// Either this event is late or the removal was, and only GitHub can say which.
		if standing.RepoWasRemoved {
			return tx.Enqueue(ctx, args.Confirm{Repo: delivery.Repo})
		}
		return handle(Intake{tx, delivery.GUID})
	})
	if store.IsUnstorable(err) {
		return fmt.Errorf("%w: %w", ErrUnstorable, err)
	}
	return err
}

// Start starts a task.
func (in Intake) Start(ctx context.Context, t task.Task) error {
	t.Delivery = in.delivery
	return in.tx.Start(ctx, t)
}

// Cancel stops the unfinished work on a commit in a lane.
func (in Intake) Cancel(ctx context.Context, repoID int64, lane task.Lane, commit, why string) error {
	tasks, err := in.tx.Store.UnfinishedInLane(ctx, repoID, lane)
	if err != nil {
		return err
	}
	return in.tx.Cancel(ctx, slices.DeleteFunc(tasks, func(t *task.Task) bool { return t.Commit != commit }), why)
}

// Rerun repeats the task with a key. Without a key it repeats all of a commit's
// tasks. It reports whether there was any.
func (in Intake) Rerun(ctx context.Context, repo task.Repo, commit, key string) (bool, error) {
	tasks, err := in.tx.Store.TasksAt(ctx, repo.ID, commit)
	if err != nil {
		return false, err
	}
	tasks = slices.DeleteFunc(tasks, func(t *task.Task) bool {
		askedFor := key == "" || key == t.Key
		return !askedFor || !t.Announced
	})
	tasks = task.WithoutRepeats(tasks)
	for _, t := range tasks {
		t.Repo, t.Rerun = repo, true
		if err := in.Start(ctx, *t); err != nil {
			return false, err
		}
	}
	return len(tasks) > 0, nil
}

// Click takes a press of a button on the check of the task with a key. The job checks who pressed it.
func (in Intake) Click(ctx context.Context, repoID int64, commit, key string, button task.Button, user string) error {
	tasks, err := in.tx.Store.TasksAt(ctx, repoID, commit)
	i := slices.IndexFunc(tasks, func(t *task.Task) bool { return t.Key == key })
	if i < 0 || !button.IsKnown() {
		return err
	}
	return in.tx.Enqueue(ctx, args.Click{ForTask: args.For(tasks[i]), Button: button, User: user})
}

// Command takes a comment that asks for a task. The job checks who wrote it.
func (in Intake) Command(ctx context.Context, command args.Command) error {
	if err := in.tx.Store.SaveRepo(ctx, command.Repo); err != nil {
		return err
	}
	command.Delivery = in.delivery
	return in.tx.Enqueue(ctx, command)
}

// BranchChanged has a branch's fixes reviewed, after a push or when its pull request closes.
func (in Intake) BranchChanged(ctx context.Context, repoID int64, branch string) error {
	tasks, err := in.tx.Store.TasksWithLiveFix(ctx, repoID, branch)
	if err != nil {
		return err
	}
	return in.tx.reviewFixes(ctx, tasks)
}

// FixPullChanged has the fixes in one of the App's pull requests reviewed.
func (in Intake) FixPullChanged(ctx context.Context, repoID int64, pull int) error {
	return in.tx.reviewFixPull(ctx, repoID, pull)
}

// RunPassed has the fixes withdrawn for failures that this later run did not have.
func (in Intake) RunPassed(ctx context.Context, repoID int64, branch string, green task.Run) error {
	tasks, err := in.tx.Store.TasksWithLiveFix(ctx, repoID, branch)
	for _, t := range tasks {
		if t.Failure == nil || !green.Follows(*t.Failure) {
			continue
		}
		if err := in.tx.Enqueue(ctx, args.Review{ForTask: args.For(t), Green: true}); err != nil {
			return err
		}
	}
	return err
}

// FixRunEnded notes how a workflow ended on a commit that the App pushed.
func (in Intake) FixRunEnded(ctx context.Context, repoID int64, commit, workflow string, conclusion task.Conclusion) error {
	status := store.Failed
	if conclusion == task.Success {
		status = store.Passed
	}
	return in.tx.Store.SaveFixCI(ctx, repoID, commit, workflow, status)
}
