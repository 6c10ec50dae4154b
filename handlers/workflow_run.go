package handlers

import (
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/jobs"
)

// Runs from other events, such as pull_request_target, do not test their head commit.
var repairedEvents = []string{"pull_request", "push", "schedule", "workflow_dispatch"}

// A workflow's path may come with its repository before it and a ref after it.
var workflowFile = lazy.Regexp(`\.github/workflows/[^/]+?\.ya?ml\b`)

type workflowRunEvent struct {
	envelope
	Workflow struct{ Path string }
	Run      struct {
		ID                      int64
		Path, Event, Conclusion string
		Actor                   account
		Attempt                 int    `json:"run_attempt"`
		Branch                  string `json:"head_branch"`
		Commit                  string `json:"head_sha"`
		From                    struct {
			ID    int64
			Owner account
		} `json:"head_repository"`
	} `json:"workflow_run"`
}

func workflowRun(ctx context.Context, tx *jobs.Tx, e *workflowRunEvent) error {
	run, repo := &e.Run, e.repo()
	branch, from := run.Branch, run.From
	workflow := workflowFile().FindString(run.Path + " " + e.Workflow.Path)
	passed := run.Conclusion == "success"
	ended := store.FailedRun{
		RunID: run.ID, Attempt: max(1, run.Attempt), Workflow: workflow, Event: run.Event,
		HeadOwner: from.Owner.Login, HeadRepoID: from.ID,
		Dependabot: run.Actor.Login == forge.Dependabot || strings.HasPrefix(branch, "dependabot/"),
	}
	switch own := from.ID == repo.ID; {
	case e.Action != "completed" || !passed && run.Conclusion != "failure":
		return nil
	case !slices.Contains(repairedEvents, run.Event) || workflow == "" || branch == "" || own && strings.HasPrefix(branch, queueBranches):
		return nil
	case own && strings.HasPrefix(branch, jobs.OwnBranchPrefix):
		return tx.SaveFixCI(ctx, repo.ID, run.Commit, workflow, passed)
	case passed:
		return tx.WentGreen(ctx, repo.ID, branch, ended)
	}
	return start(ctx, tx, store.Task{Repo: repo, Event: store.WorkflowRun, Commit: run.Commit, Subject: store.Subject{Branch: branch, Failure: &ended}})
}
