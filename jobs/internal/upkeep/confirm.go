package upkeep

import (
	"context"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// Confirm adds or removes a repository, as GitHub says.
func (j *Jobs) Confirm(ctx context.Context, repo task.Repo) error {
	isInstalled, err := j.Forge.IsInstalledOn(ctx, repo)
	if err != nil {
		return err
	}
	return j.Queue.Transact(ctx, func(tx *queue.Tx) error {
		if !isInstalled {
			return tx.RemoveRepos(ctx, []task.Repo{repo}, "The App was uninstalled.")
		}
		if isKnown, err := tx.Store.HasRepo(ctx, repo.ID); isKnown || err != nil {
			return err
		}
		return tx.AddRepos(ctx, []task.Repo{repo})
	})
}
