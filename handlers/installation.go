package handlers

import (
	"context"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

func installation(ctx context.Context, in queue.Intake, e *github.InstallationEvent) error {
	id, account := e.Installation.GetID(), e.Installation.GetAccount().GetLogin()
	switch e.GetAction() {
	case "deleted":
		return in.Uninstalled(ctx, id)
	case "suspend":
		return in.Suspended(ctx, id, account)
	}
	if err := in.Installed(ctx, id, account); err != nil {
		return err
	}
	if action := e.GetAction(); action == "unsuspend" || action == "new_permissions_accepted" {
		return in.Republish(ctx, id)
	}
	return addRepos(ctx, in, e.Installation, e.Repositories)
}

func installationRepositories(ctx context.Context, in queue.Intake, e *github.InstallationRepositoriesEvent) error {
	for _, removed := range e.RepositoriesRemoved {
		if err := in.RemoveRepo(ctx, listedRepo(e.Installation, removed), "The App was uninstalled."); err != nil {
			return err
		}
	}
	return addRepos(ctx, in, e.Installation, e.RepositoriesAdded)
}

func addRepos(ctx context.Context, in queue.Intake, installation *github.Installation, repos []*github.Repository) error {
	for _, repo := range repos {
		if err := in.AddRepo(ctx, listedRepo(installation, repo)); err != nil {
			return err
		}
	}
	return nil
}

// listedRepo reads the short form that these events use, which has no owner.
func listedRepo(installation *github.Installation, listed *github.Repository) task.Repo {
	return task.Repo{
		ID: listed.GetID(), InstallationID: installation.GetID(), Owner: installation.GetAccount().GetLogin(), Name: listed.GetName(),
		Private: listed.GetPrivate(), DefaultBranch: listed.GetDefaultBranch(),
	}
}
