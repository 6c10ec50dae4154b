package queue

import (
	"context"
	"slices"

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

// AddRepo has a repository audited, and makes it due for its first attack.
func (in Intake) AddRepo(ctx context.Context, repo task.Repo) error {
	if err := in.tx.Store.SaveRepo(ctx, repo); err != nil {
		return err
	}
	if err := in.tx.Store.ScheduleAttack(ctx, repo.ID, 0); err != nil {
		return err
	}
	return in.tx.Enqueue(ctx, args.FirstAudit{Repo: repo})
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
	tasks, err := in.tx.Store.UnfinishedInInstallation(ctx, repo.InstallationID)
	if err != nil {
		return err
	}
	return in.tx.Cancel(ctx, slices.DeleteFunc(tasks, func(t *task.Task) bool { return t.Repo.ID != repo.ID }), why)
}

// RemoveRepo stops a repository's work, and deletes its data.
func (in Intake) RemoveRepo(ctx context.Context, repo task.Repo, why string) error {
	if err := in.CancelRepo(ctx, repo, why); err != nil {
		return err
	}
	return in.tx.Store.DeleteRepo(ctx, repo)
}
