package handlers

import (
	"context"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/jobs"
)

func installation(ctx context.Context, tx *jobs.Tx, e *github.InstallationEvent) error {
	id, action := e.Installation.GetID(), e.GetAction()
	if action == "deleted" {
		if err := tx.CancelInstallation(ctx, id, "The App was uninstalled."); err != nil {
			return err
		}
		return tx.DeleteInstallation(ctx, id)
	}
	if err := tx.SaveInstallation(ctx, id, e.Installation.GetAccount().GetLogin(), action == "suspend"); err != nil {
		return err
	}
	switch action {
	case "suspend":
		return tx.CancelInstallation(ctx, id, "The App was suspended.")
	case "unsuspend", "new_permissions_accepted":
		return tx.Republish(ctx, id)
	}
	return addRepos(ctx, tx, e.Installation, e.Repositories)
}

func installationRepositories(ctx context.Context, tx *jobs.Tx, e *github.InstallationRepositoriesEvent) error {
	for _, removed := range e.RepositoriesRemoved {
		repo := listedRepo(e.Installation, removed)
		if err := tx.CancelInstallation(ctx, repo.InstallationID, "The App was uninstalled.", repo.ID); err != nil {
			return err
		}
		if err := tx.DeleteRepo(ctx, repo); err != nil {
			return err
		}
	}
	return addRepos(ctx, tx, e.Installation, e.RepositoriesAdded)
}

// addRepos has each repository audited, and makes it due for its first attack.
func addRepos(ctx context.Context, tx *jobs.Tx, installation *github.Installation, repos []*github.Repository) error {
	for _, repo := range repos {
		if err := tx.SaveRepo(ctx, listedRepo(installation, repo)); err != nil {
			return err
		}
		if err := tx.ScheduleAttack(ctx, repo.GetID(), 0); err != nil {
			return err
		}
		if err := tx.Survey(ctx, listedRepo(installation, repo)); err != nil {
			return err
		}
	}
	return nil
}

// listedRepo reads the short form that these events use, which has no owner.
func listedRepo(installation *github.Installation, listed *github.Repository) forge.Repo {
	return forge.Repo{
		ID: listed.GetID(), InstallationID: installation.GetID(), Owner: installation.GetAccount().GetLogin(), Name: listed.GetName(),
		Private: listed.GetPrivate(), DefaultBranch: listed.GetDefaultBranch(),
	}
}
