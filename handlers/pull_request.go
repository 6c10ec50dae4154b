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

// pullRequestEvent is the little that is read of the most frequent event. Decoding all of it would double the cost of intake.
type pullRequestEvent struct {
	Action, Before string
	Number         int
	Pull           pull `json:"pull_request"`
	Changes        struct{ Base *struct{} }
	Installation   *github.Installation
	Repository     struct {
		ID            int64
		Name          string
		Owner         struct{ Login string }
		Private       bool
		DefaultBranch string `json:"default_branch"`
	}
}

func (e *pullRequestEvent) GetInstallation() *github.Installation { return e.Installation }
func (e *pullRequestEvent) GetAction() string                     { return e.Action }

type pull struct {
	Number int
	Head   struct{ Ref, SHA string }
	Base   struct {
		Ref  string
		Repo struct{ ID int64 }
	}
}

func pullRequest(ctx context.Context, tx *jobs.Tx, e *pullRequestEvent) error {
	r := e.Repository
	task := pullTask(forge.Repo{
		ID: r.ID, InstallationID: e.Installation.GetID(), Owner: r.Owner.Login, Name: r.Name, Private: r.Private, DefaultBranch: r.DefaultBranch,
	}, e.Pull)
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
