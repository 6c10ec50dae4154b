package jobs

import (
	"context"
	"errors"
	"slices"

	"github.com/riverqueue/river"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
)

// buttons says what each button on a check does, for a user who may write.
var buttons = map[string]func(tx *Tx, ctx context.Context, task *store.Task, user string) error{
	publish.ApproveButton: (*Tx).approveFix,
	publish.RunButton:     (*Tx).release,
	publish.HardenButton:  (*Tx).startHardening,
}

// Click takes a press of a button on the check of the task with a key.
func (tx *Tx) Click(ctx context.Context, repo forge.Repo, commit, key, button, user string) error {
	tasks, err := tx.TasksAt(ctx, repo.ID, commit)
	i := slices.IndexFunc(tasks, func(task *store.Task) bool { return task.Key == key })
	if i < 0 || buttons[button] == nil && button != publish.RerunButton {
		return err
	}
	return tx.enqueue(ctx, clickArgs{forTask{tasks[i].ID}, button, user})
}

// click obeys a button, if the person who pressed it could push to the repository.
func (w *Workers) click(ctx context.Context, task *store.Task, job *river.Job[clickArgs]) error {
	allowed, err := w.Forge.CanWrite(ctx, task.Repo, job.Args.User)
	if err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Str("user", job.Args.User).Str("button", job.Args.Button).Bool("allowed", allowed).Msg("A button was pressed")
	if !allowed {
		return nil
	}
	if job.Args.Button == publish.RerunButton {
		return w.rerunFailed(ctx, task)
	}
	err = w.queue(ctx).exclusively(ctx, task, func(tx *Tx) error {
		tx.delivery = task.Delivery
		return buttons[job.Args.Button](tx, ctx, task, job.Args.User)
	})
	if errors.Is(err, ErrNotWaiting) {
		return nil
	}
	return err
}

func (w *Workers) rerunFailed(ctx context.Context, task *store.Task) error {
	if checks, err := w.Store.Checks(ctx, task); err != nil || !checks.Offer(publish.RerunButton) {
		return err
	}
	return w.Publisher.RerunFailed(ctx, task.Repo, task.Failure.RunID)
}
