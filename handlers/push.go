package handlers

import (
	"context"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
)

const branchRefs = "refs/heads/"

// push audits the default branch. Other branches are judged in their pull requests.
func push(ctx context.Context, tx *jobs.Tx, e *github.PushEvent) error {
	pushed := e.GetRepo()
	branch, isBranch := strings.CutPrefix(e.GetRef(), branchRefs)
	if !isBranch {
		return nil
	}
	if tx.BranchChanged(store.Branch{RepoID: pushed.GetID(), Name: branch}); branch != pushed.GetDefaultBranch() || e.GetDeleted() {
		return nil
	}
	repo := repoOf(e.Installation, &github.Repository{
		ID: new(pushed.GetID()), Owner: pushed.GetOwner(), Name: new(pushed.GetName()),
		Private: new(pushed.GetPrivate()), DefaultBranch: new(pushed.GetDefaultBranch()),
	})
	task := store.Task{Repo: repo, Event: store.Push, Commit: e.GetAfter(), Subject: store.Subject{Branch: repo.DefaultBranch}}
	// A new branch comes from a commit of all zeros.
	if strings.Trim(e.GetBefore(), "0") != "" {
		task.Before = e.GetBefore()
	}
	return start(ctx, tx, task)
}
