package handlers

import (
	"context"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/jobs"
)

// repository follows a repository's name, owner, default branch and visibility, and its end.
func repository(ctx context.Context, tx *jobs.Tx, e *github.RepositoryEvent) error {
	repo := repoOf(e.Installation, e.Repo)
	if err := checkRepo(repo); err != nil {
		return err
	}
	if known, err := tx.HasRepo(ctx, repo.ID); !known {
		return err
	}
	if action := e.GetAction(); action == "archived" || action == "deleted" {
		if err := tx.CancelInstallation(ctx, repo.InstallationID, "The repository was "+action+".", repo.ID); err != nil || action == "archived" {
			return err
		}
		return tx.DeleteRepo(ctx, repo)
	}
	if e.GetAction() == "publicized" {
		return tx.Publicise(ctx, repo.ID)
	}
	return tx.SaveRepo(ctx, repo)
}
