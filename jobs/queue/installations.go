package queue

import (
	"context"
	"slices"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/args"
)

// Installed notes an installation that is not suspended.
func (in Intake) Installed(ctx context.Context, id int64, account string) error {
	return in.tx.Store.SaveInstallation(ctx, store.Installation{ID: id, Account: account})
}

// Suspended stops an installation's work.
func (in Intake) Suspended(ctx context.Context, id int64, account string) error {
	if err := in.tx.Store.SaveInstallation(ctx, store.Installation{ID: id, Account: account, Suspended: true}); err != nil {
		return err
	}
	return in.cancelInstallation(ctx, id, "The App was suspended.")
}

// Uninstalled stops an installation's work, and deletes its data.
func (in Intake) Uninstalled(ctx context.Context, id int64) error {
	if err := in.cancelInstallation(ctx, id, "The App was uninstalled."); err != nil {
		return err
	}
	return in.tx.Store.DeleteInstallation(ctx, id)
}

func (in Intake) cancelInstallation(ctx context.Context, id int64, why string) error {
	tasks, err := in.tx.Store.UnfinishedInInstallation(ctx, id)
	if err != nil {
		return err
	}
	return in.tx.Cancel(ctx, tasks, why)
}

// Republish tries again to publish what GitHub refused an installation.
func (in Intake) Republish(ctx context.Context, installationID int64) error {
	ids, err := in.tx.Store.ReviveRefused(ctx, installationID)
	for _, id := range ids {
		if err := in.tx.Enqueue(ctx, args.Publish{ForTask: args.ForTask{TaskID: id}}); err != nil {
			return err
		}
	}
	return err
}

// AddRepos has repositories of one installation audited, and makes them due for their first attack.
func (in Intake) AddRepos(ctx context.Context, repos []task.Repo) error {
	return in.tx.AddRepos(ctx, repos)
}

// AddRepos takes a few round trips however many there are, since GitHub waits only 10 seconds for its answer.
func (tx *Tx) AddRepos(ctx context.Context, repos []task.Repo) error {
	if len(repos) == 0 {
		return nil
	}
	returned, err := tx.Store.AddRepos(ctx, repos[0].InstallationID, repos[0].Owner, repos)
	if err != nil {
		return err
	}
	slices.Sort(returned)
	var jobs []river.JobArgs
	for _, repo := range repos {
		jobs = append(jobs, args.FirstAudit{Repo: repo})
		// This event may be older than the removal.
		if _, wasRemoved := slices.BinarySearch(returned, repo.ID); wasRemoved {
			jobs = append(jobs, args.Confirm{Repo: repo})
		}
	}
	return tx.Enqueue(ctx, jobs...)
}

// ConfirmRepos has GitHub asked about each of an installation's repositories, when it has not said which ones went.
func (in Intake) ConfirmRepos(ctx context.Context, installationID int64) error {
	repos, err := in.tx.Store.ReposOf(ctx, installationID)
	if len(repos) == 0 {
		return err
	}
	var jobs []river.JobArgs
	for _, repo := range repos {
		jobs = append(jobs, args.Confirm{Repo: repo})
	}
	return in.tx.Enqueue(ctx, jobs...)
}

// UpdateRepo follows a known repository's name, owner and default branch. It can make one private, but not public.
func (in Intake) UpdateRepo(ctx context.Context, repo task.Repo) error {
	if known, err := in.tx.Store.HasRepo(ctx, repo.ID); !known {
		return err
	}
	return in.tx.Store.SaveRepo(ctx, repo)
}

// MakePublic notes that a repository has been made public.
func (in Intake) MakePublic(ctx context.Context, repoID int64) error {
	return in.tx.Store.MakePublic(ctx, repoID)
}

// CancelRepo stops a repository's work.
func (in Intake) CancelRepo(ctx context.Context, repo task.Repo, why string) error {
	return in.tx.cancelRepos(ctx, repo.InstallationID, []int64{repo.ID}, why)
}

func (tx *Tx) cancelRepos(ctx context.Context, installationID int64, ids []int64, why string) error {
	tasks, err := tx.Store.UnfinishedInInstallation(ctx, installationID)
	if err != nil {
		return err
	}
	return tx.Cancel(ctx, slices.DeleteFunc(tasks, func(t *task.Task) bool { return !slices.Contains(ids, t.Repo.ID) }), why)
}

// RemoveRepos stops the work of repositories of one installation, and deletes their data.
func (in Intake) RemoveRepos(ctx context.Context, repos []task.Repo, why string) error {
	return in.tx.RemoveRepos(ctx, repos, why)
}

// RemoveRepos is [Intake.RemoveRepos] for a job.
func (tx *Tx) RemoveRepos(ctx context.Context, repos []task.Repo, why string) error {
	if len(repos) == 0 {
		return nil
	}
	if err := tx.cancelRepos(ctx, repos[0].InstallationID, task.IDs(repos), why); err != nil {
		return err
	}
	return tx.Store.DeleteRepos(ctx, repos[0].InstallationID, task.IDs(repos))
}
