package handlers

import (
	"context"
	"strings"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
)

const branchRefs = "refs/heads/"

type pushEvent struct {
	envelope
	Ref, Before, After string
	Deleted            bool
}

// push audits the default branch. Other branches are judged in their pull requests.
func push(ctx context.Context, tx *jobs.Tx, e *pushEvent) error {
	repo := e.repo()
	branch, isBranch := strings.CutPrefix(e.Ref, branchRefs)
	if !isBranch {
		return nil
	}
	if tx.BranchChanged(store.Branch{RepoID: repo.ID, Name: branch}); branch != repo.DefaultBranch || e.Deleted {
		return nil
	}
	task := store.Task{Repo: repo, Event: store.Push, Commit: e.After, Subject: store.Subject{Branch: repo.DefaultBranch}}
	// A new branch comes from a commit of all zeros.
	if strings.Trim(e.Before, "0") != "" {
		task.Before = e.Before
	}
	return start(ctx, tx, task)
}
