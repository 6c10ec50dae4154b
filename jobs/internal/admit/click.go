package admit

import (
	"context"
	"errors"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// Click obeys a button on one of a task's checks, if the user could push to the repository.
func (g *Gate) Click(ctx context.Context, t *task.Task, button task.Button, user string) error {
	allowed, err := g.Forge.CanWrite(ctx, t.Repo, user)
	if err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Str("user", user).Str("button", string(button)).Bool("allowed", allowed).Msg("A button was pressed")
	if !allowed {
		return nil
	}
	switch button {
	case task.ApproveButton:
		if err := g.Queue.Approve(ctx, t, user); !errors.Is(err, queue.ErrNotWaiting) {
			return err
		}
	case task.RunButton:
		return g.Queue.TransactInLane(ctx, t, func(tx *queue.Tx) error { return approveCommit(ctx, tx, t, user) })
	case task.HardenButton:
		return g.Queue.TransactInLane(ctx, t, func(tx *queue.Tx) error { return startHardening(ctx, tx, t, user) })
	case task.RerunButton:
		return g.rerunFailedJobs(ctx, t)
	}
	return nil
}

// approveCommit starts again every task that waits for a maintainer on an outsider's commit.
func approveCommit(ctx context.Context, tx *queue.Tx, clicked *task.Task, user string) error {
	tasks, err := tx.Store.TasksAt(ctx, clicked.Repo.ID, clicked.Commit)
	if err != nil {
		return err
	}
	for _, t := range task.WithoutRepeats(tasks) {
		checks, err := tx.Store.Checks(ctx, t)
		if err != nil {
			return err
		}
		if t.Lane() != clicked.Lane() || !checks.HaveButton(task.RunButton) {
			continue
		}
		t.ApprovedBy, t.Delivery = user, clicked.Delivery
		// With either of these, the task would be admitted even if its commit has been replaced.
		t.Before, t.Rerun = "", false
		if err := tx.Start(ctx, *t); err != nil {
			return err
		}
	}
	return nil
}

// startHardening starts a task for the proved findings that an attack's check lists.
func startHardening(ctx context.Context, tx *queue.Tx, attacked *task.Task, user string) error {
	checks, err := tx.Store.Checks(ctx, attacked)
	if err != nil || !checks.HaveButton(task.HardenButton) {
		return err
	}
	attack := checks.Result(record.KindAttack)
	wanted := &task.Hardening{Attack: attack.Run, Event: attacked.Event, AskedBy: user}
	for _, f := range attack.Annotations {
		wanted.Findings = append(wanted.Findings, f.Fingerprint)
	}
	return tx.Start(ctx, task.Task{
		Kind: task.Harden, Event: task.HardenPressed, Repo: attacked.Repo, Commit: attacked.Commit, Delivery: attacked.Delivery,
		Subject: task.Subject{
			Branch: attacked.Branch, Pull: attacked.Pull, BaseBranch: attacked.BaseBranch, Fork: attacked.Fork, Author: attacked.Author, Hardening: wanted,
		},
	})
}

func (g *Gate) rerunFailedJobs(ctx context.Context, t *task.Task) error {
	checks, err := g.Store.Checks(ctx, t)
	if err != nil || !checks.HaveButton(task.RerunButton) {
		return err
	}
	return g.Publisher.RerunFailed(ctx, t.Repo, t.Failure.RunID)
}
