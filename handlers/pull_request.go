package handlers

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
)

type pullRequestEvent struct {
	envelope
	Before  string
	Number  int
	Pull    pull `json:"pull_request"`
	Changes struct{ Base *struct{} }
}

type pull struct {
	Number int
	Head   struct{ Ref, SHA string }
	Base   struct {
		Ref  string
		Repo struct{ ID int64 }
	}
}

func pullRequest(ctx context.Context, tx *jobs.Tx, e *pullRequestEvent) error {
	task := pullTask(e.repo(), e.Pull)
	task.Pull, task.Before = cmp.Or(task.Pull, e.Number), e.Before
	if task.Pull <= 0 {
		return fmt.Errorf("%w: it names no pull request", errMalformed)
	}
	action := e.Action
	if action == "synchronize" || action == "closed" {
		tx.BranchChanged(store.Branch{RepoID: task.Repo.ID, Name: task.Branch})
	}
	if (action == "closed" || action == "reopened") && strings.HasPrefix(task.Branch, jobs.OwnBranchPrefix) {
		if err := tx.FixPullChanged(ctx, task.Repo.ID, task.Pull); err != nil {
			return err
		}
	}
	switch {
	case action == "opened", action == "reopened", action == "synchronize",
		action == "edited" && e.Changes.Base != nil:
		return start(ctx, tx, task)
	case action == "closed":
		return tx.Cancel(ctx, task, "The pull request was closed.")
	}
	return nil
}

func pullTask(repo forge.Repo, p pull) store.Task {
	return store.Task{
		Repo: repo, Event: store.PullRequest, Commit: p.Head.SHA,
		Subject: store.Subject{Pull: p.Number, Branch: p.Head.Ref, BaseBranch: p.Base.Ref},
	}
}
