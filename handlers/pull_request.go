package handlers

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
)

func pullRequest(ctx context.Context, tx *jobs.Tx, e *github.PullRequestEvent) error {
	task := pullTask(repoOf(e.Installation, e.Repo), e.PullRequest)
	task.Pull, task.Before = cmp.Or(task.Pull, e.GetNumber()), e.GetBefore()
	if task.Pull <= 0 {
		return fmt.Errorf("%w: it names no pull request", errMalformed)
	}
	action := e.GetAction()
	if action == "synchronize" || action == "closed" {
		if err := tx.BranchChanged(ctx, task.Repo.ID, task.Branch); err != nil {
			return err
		}
	}
	if (action == "closed" || action == "reopened") && strings.HasPrefix(task.Branch, jobs.OwnBranchPrefix) {
		if err := tx.FixPullChanged(ctx, task.Repo.ID, task.Pull); err != nil {
			return err
		}
	}
	switch {
	case action == "opened", action == "reopened", action == "synchronize",
		action == "edited" && e.GetChanges().GetBase() != nil:
		return start(ctx, tx, task)
	case action == "closed":
		return tx.Cancel(ctx, task, "The pull request was closed.")
	}
	return nil
}

func pullTask(repo forge.Repo, pull *github.PullRequest) store.Task {
	return store.Task{
		Repo: repo, Event: store.PullRequest, Commit: pull.GetHead().GetSHA(),
		Subject: store.Subject{Pull: pull.GetNumber(), Branch: pull.GetHead().GetRef(), BaseBranch: pull.GetBase().GetRef()},
	}
}
