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
	return in.AddRepos(ctx, listedRepos(e.Installation, e.Repositories))
}

func installationRepositories(ctx context.Context, in queue.Intake, e *github.InstallationRepositoriesEvent) error {
	// When an owner goes from all repositories to a selection, GitHub lists none as removed.
	if e.GetRepositorySelection() == "selected" && e.GetAction() == "removed" && len(e.RepositoriesRemoved) == 0 {
		if err := in.ConfirmRepos(ctx, e.Installation.GetID()); err != nil {
			return err
		}
	}
	if err := in.RemoveRepos(ctx, listedRepos(e.Installation, e.RepositoriesRemoved), "The App was uninstalled."); err != nil {
		return err
	}
	return in.AddRepos(ctx, listedRepos(e.Installation, e.RepositoriesAdded))
}

// listedRepos reads the short form that these events use, which has no owner.
func listedRepos(installation *github.Installation, listed []*github.Repository) (repos []task.Repo) {
	for _, repo := range listed {
		repos = append(repos, task.Repo{
			ID: repo.GetID(), InstallationID: installation.GetID(), Owner: installation.GetAccount().GetLogin(), Name: repo.GetName(),
			Private: repo.GetPrivate(), DefaultBranch: repo.GetDefaultBranch(),
		})
	}
	return repos
}
