package handlers

import (
	"context"

	"github.com/pipeproof/pipeproof/jobs"
)

// repository follows a repository's name, owner, default branch and visibility, and its end.
func repository(ctx context.Context, tx *jobs.Tx, e *envelope) error {
	repo := e.repo()
	if err := checkRepo(repo); err != nil {
		return err
	}
	if known, err := tx.HasRepo(ctx, repo.ID); !known {
		return err
	}
	if action := e.Action; action == "archived" || action == "deleted" {
		if err := tx.CancelInstallation(ctx, repo.InstallationID, "The repository was "+action+".", repo.ID); err != nil || action == "archived" {
			return err
		}
		return tx.DeleteRepo(ctx, repo)
	}
	if e.Action == "publicized" {
		return tx.Publicise(ctx, repo.ID)
	}
	return tx.SaveRepo(ctx, repo)
}
