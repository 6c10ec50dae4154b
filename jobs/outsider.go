package jobs

import (
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

// hold returns the result of sandbox work that must wait for a maintainer, or nil.
// An approval is of one commit in one pull request.
func (w *Workers) hold(ctx context.Context, task *store.Task, kind record.Kind) (*store.Result, error) {
	if !task.Fork && !fromFork(task) {
		return nil, nil
	}
	others, err := w.Store.TasksAt(ctx, task.Repo.ID, task.Commit)
	if err != nil || slices.ContainsFunc(others, func(t *store.Task) bool { return t.ApprovedBy != "" && t.Lane() == task.Lane() }) {
		return nil, err
	}
	if task.Author != "" {
		if trusted, err := w.Forge.CanWrite(ctx, task.Repo, task.Author); trusted || err != nil {
			return nil, err
		}
	}
	// Neutral would let an outsider's change through a required attack check untried.
	result := &store.Result{
		Conclusion: store.ActionRequired, Title: "Waiting for a maintainer", Button: publish.RunButton,
		Summary: "This pull request comes from a fork, and its author has no write access, so none of its code has been run. " +
			"Someone with write access can press **Run in the sandbox** above. That approves this commit only: a new push waits again.",
	}
	if kind == record.KindRepair || kind == record.KindSolve {
		result.Conclusion = store.Neutral
	}
	return result, nil
}

// release starts again all that waits for a maintainer on the task's commit.
func (tx *Tx) release(ctx context.Context, clicked *store.Task, user string) error {
	tasks, err := tx.TasksAt(ctx, clicked.Repo.ID, clicked.Commit)
	if err != nil {
		return err
	}
	for _, task := range newestOfEachSort(tasks) {
		checks, err := tx.Checks(ctx, task)
		if err != nil {
			return err
		}
		if task.Lane() != clicked.Lane() || !checks.Offer(publish.RunButton) {
			continue
		}
		// Without these, admit drops the task if the commit has been replaced.
		task.ApprovedBy, task.Before, task.Rerun = user, "", false
		if err := tx.Start(ctx, *task); err != nil {
			return err
		}
	}
	return nil
}
