package jobs

import (
	"context"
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
	if i < 0 || buttons[button] == nil {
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
	return w.Store.Exclusively(ctx, task, func() error {
		return w.transact(ctx, func(tx *Tx) error {
			tx.delivery = task.Delivery
			return buttons[job.Args.Button](tx, ctx, task, job.Args.User)
		})
	})
}

func (tx *Tx) approveFix(ctx context.Context, task *store.Task, user string) error {
	if waiting, err := tx.ApproveFix(ctx, task, user); !waiting {
		return err
	}
	return tx.enqueue(ctx, publishArgs{forTask{task.ID}})
}
