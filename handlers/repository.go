package handlers

import (
	"context"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// repository follows a repository's name, owner, default branch and visibility, and its end.
func repository(ctx context.Context, in queue.Intake, e *envelope) error {
	repo := e.repo()
	if err := checkRepo(repo); err != nil {
		return err
	}
	switch e.Action {
	case "archived":
		return in.CancelRepo(ctx, repo, "The repository was archived.")
	case "deleted":
		return in.RemoveRepos(ctx, []task.Repo{repo}, "The repository was deleted.")
	case "publicized":
		return in.MakePublic(ctx, repo.ID)
	}
	return in.UpdateRepo(ctx, repo)
}
