package handlers

import (
	"context"
	"strings"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const branchRefs = "refs/heads/"

type pushEvent struct {
	envelope
	Ref, Before, After string
	Deleted            bool
}

// push audits the default branch. Other branches are judged in their pull requests.
func push(ctx context.Context, in queue.Intake, e *pushEvent) error {
	repo := e.repo()
	branch, isBranch := strings.CutPrefix(e.Ref, branchRefs)
	if !isBranch {
		return nil
	}
	if err := in.BranchChanged(ctx, repo.ID, branch); err != nil {
		return err
	}
	if branch != repo.DefaultBranch || e.Deleted {
		return nil
	}
	t := task.Task{Kind: task.Audit, Repo: repo, Event: task.Push, Commit: e.After, Subject: task.Subject{Branch: repo.DefaultBranch}}
	// A new branch comes from a commit of all zeros.
	if strings.Trim(e.Before, "0") != "" {
		t.Before = e.Before
	}
	return start(ctx, in, t)
}
