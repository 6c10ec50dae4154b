package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/args"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	attackEvery   = 7 * 24 * time.Hour
	scheduleRetry = time.Hour
)

// Schedule starts the attacks on default branches that no event asks for: the
// first after install, and the weekly ones.
func (j *Jobs) Schedule(ctx context.Context) error {
	due, err := j.Store.TakeDueRepos(ctx, j.DailyAttacks, scheduleRetry)
	for _, repo := range due {
		if err := j.startScheduled(ctx, repo); err != nil {
			j.Log.Warn().Err(err).Str("repository", repo.FullName()).Msg("A scheduled attack could not be started, and is tried again in an hour")
		}
	}
	return err
}

func (j *Jobs) startScheduled(ctx context.Context, repo task.Repo) error {
	if j.Forge.WaitForAllowance(repo.InstallationID) > 0 {
		return nil // it is due again in an hour
	}
	branch, head, err := j.Forge.DefaultHead(ctx, repo)
	// The old owner's installation is not told of a transfer.
	if errors.Is(err, forge.ErrNotFound) && branch == "" {
		return j.Queue.Transact(ctx, func(tx *queue.Tx) error {
			return errors.Join(tx.Store.ScheduleAttack(ctx, repo.ID, attackEvery), tx.Enqueue(ctx, args.Confirm{Repo: repo}))
		})
	}
	if forge.IsPermanent(err) {
		j.Log.Info().Err(err).Str("repository", repo.FullName()).Msg("There is no default branch to attack this week")
		return j.Store.ScheduleAttack(ctx, repo.ID, attackEvery)
	}
	if err != nil {
		return err
	}
	repo.DefaultBranch = branch
	return j.Queue.Transact(ctx, func(tx *queue.Tx) error {
		// Starting a task adds its repository, which may have been removed meanwhile.
		if installed, err := tx.Store.HasRepo(ctx, repo.ID); !installed {
			return err
		}
		if err := tx.Store.ScheduleAttack(ctx, repo.ID, attackEvery); err != nil {
			return err
		}
		return tx.Start(ctx, task.Task{Kind: task.Audit, Event: task.Push, Repo: repo, Commit: head, Subject: task.Subject{Branch: branch, Scheduled: true}})
	})
}
