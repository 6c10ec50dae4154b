package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// apiLag is how long the API may show an old head after a push.
const apiLag = 5 // times the pace

// admit makes a task's checks appear and starts its work, unless the commit has
// already been replaced. Events can arrive late and out of order, so GitHub is
// asked which commit is the newest.
func (w *Workers) admit(ctx context.Context, task *store.Task, job *river.Job[admitArgs]) error {
	if task.Failure != nil {
		if err := w.findPull(ctx, task); err != nil {
			return err
		}
		if first, err := w.Store.ClaimFailure(ctx, task); err != nil {
			return err
		} else if !first {
			return w.transact(ctx, func(tx *Tx) error { return tx.supersede(ctx, task, "Another run had the same failure.") })
		}
	}
	head, err := w.currentHead(ctx, task)
	if err != nil {
		return err
	}
	// Just after a push, the API may still show the commit before it.
	wanted := head == task.Commit || head != "" && head == task.Before || task.Rerun || task.Hardening != nil || outlivesPushes(task)
	if !wanted && head != "" && task.Failure == nil && time.Since(job.CreatedAt) < apiLag*w.Pace {
		// Unless a later event has named that commit, it may be older still.
		named, err := w.Store.TasksAt(ctx, task.Repo.ID, head)
		if err != nil || len(named) == 0 || named[0].ID < task.ID {
			return cmp.Or(err, river.JobSnooze(w.Pace))
		}
	}
	return w.transact(ctx, func(tx *Tx) error {
		if err := tx.SaveSubject(ctx, task); err != nil {
			return err
		}
		if !wanted {
			return tx.supersede(ctx, task, "This commit has been replaced.")
		}
		if head == task.Commit {
			if err := tx.cancelOlder(ctx, task); err != nil {
				return err
			}
		}
		return tx.enqueue(ctx, publishArgs{forTask{task.ID}, time.Now().Add(w.Pace / 2)}, firstStage(task))
	})
}

func firstStage(task *store.Task) river.JobArgs {
	if task.Solves() {
		return solveArgs{forTask{task.ID}}
	}
	switch task.Event {
	case store.WorkflowRun, store.Comment:
		return repairArgs{forTask{task.ID}}
	case store.Siege:
		return siegeArgs{forTask{task.ID}}
	case store.Harden:
		return hardenArgs{forTask{task.ID}}
	}
	return auditArgs{forTask{task.ID}}
}

func (tx *Tx) cancelOlder(ctx context.Context, task *store.Task) error {
	others, err := tx.UnfinishedInLane(ctx, task.Repo.ID, task.Lane())
	if err != nil {
		return err
	}
	older := slices.DeleteFunc(others, func(other *store.Task) bool {
		return other.ID > task.ID || other.Commit == task.Commit || outlivesPushes(other)
	})
	return tx.cancel(ctx, older, "A newer commit, "+markdown.Code(markdown.Short(task.Commit))+", replaced this one.")
}

// findPull links a failed run to the open pull request that its commit heads.
func (w *Workers) findPull(ctx context.Context, task *store.Task) error {
	pulls, err := w.Forge.PullsFrom(ctx, task.Repo, task.Failure.HeadOwner, task.Branch)
	for _, pull := range pulls {
		if pull.HeadRepoID == task.Failure.HeadRepoID && pull.Head == task.Commit {
			task.Pull, task.BaseBranch = pull.Number, pull.BaseBranch
			task.Failure.Dependabot = task.Failure.Dependabot || pull.Author == forge.Dependabot
			break
		}
	}
	return err
}

// currentHead returns the newest commit in a task's lane, or "" if its pull
// request is closed or its branch gone.
func (w *Workers) currentHead(ctx context.Context, task *store.Task) (string, error) {
	switch {
	case task.Event == store.MergeGroup:
		return task.Commit, nil // a group never moves
	case task.Pull != 0:
		pull, err := w.Forge.Pull(ctx, task.Repo, task.Pull)
		if err != nil {
			return "", err
		}
		task.Author, task.Fork, task.Draft = pull.Author, pull.HeadRepoID != task.Repo.ID, pull.Draft
		if !pull.Open {
			return "", nil
		}
		task.BaseBranch = pull.BaseBranch
		return pull.Head, nil
	case fromFork(task) || task.Failure != nil && task.Failure.Event == store.PullRequest:
		return "", nil // no open pull request has this commit
	}
	head, err := w.Forge.BranchHead(ctx, task.Repo, task.Branch)
	if errors.Is(err, forge.ErrNotFound) {
		return "", nil
	}
	return head, err
}

// fromFork reports whether a failed run's code is from another repository, or
// from one that has been deleted.
func fromFork(task *store.Task) bool {
	return task.Failure != nil && task.Failure.HeadRepoID != task.Repo.ID
}
