package handlers

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/queue"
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

func pullRequest(ctx context.Context, in queue.Intake, e *pullRequestEvent) error {
	t := pullTask(e.repo(), e.Pull)
	t.Pull, t.Before = cmp.Or(t.Pull, e.Number), e.Before
	if t.Pull <= 0 {
		return fmt.Errorf("%w: it names no pull request", errMalformed)
	}
	opened, reopened, closed := e.Action == "opened", e.Action == "reopened", e.Action == "closed"
	pushedTo := e.Action == "synchronize"
	baseChanged := e.Action == "edited" && e.Changes.Base != nil
	if pushedTo || closed {
		if err := in.BranchChanged(ctx, t.Repo.ID, t.Branch); err != nil {
			return err
		}
	}
	stateChanged := closed || reopened
	if stateChanged && strings.HasPrefix(t.Branch, task.FixBranchPrefix) {
		if err := in.FixPullChanged(ctx, t.Repo.ID, t.Pull); err != nil {
			return err
		}
	}
	switch {
	case opened || reopened || pushedTo || baseChanged:
		return start(ctx, in, t)
	case closed:
		return in.Cancel(ctx, t.Repo.ID, t.Lane(), t.Commit, "The pull request was closed.")
	}
	return nil
}

func pullTask(repo task.Repo, p pull) task.Task {
	return task.Task{
		Kind: task.Audit, Event: task.PullRequest, Repo: repo, Commit: p.Head.SHA,
		Subject: task.Subject{Pull: p.Number, Branch: p.Head.Ref, BaseBranch: p.Base.Ref},
	}
}
