package handlers

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
)

// Runs from other events, such as pull_request_target, do not test their head commit.
var repairedEvents = []string{"pull_request", "push", "schedule", "workflow_dispatch"}

// A workflow's path may come with its repository before it and a ref after it.
var workflowFile = regexp.MustCompile(`\.github/workflows/[^/]+?\.ya?ml\b`)

// workflowRunEvent adds the run's path, which go-github lacks.
type workflowRunEvent struct {
	github.WorkflowRunEvent
	Run struct {
		github.WorkflowRun
		Path string `json:"path"`
	} `json:"workflow_run"`
}

func workflowRun(ctx context.Context, tx *jobs.Tx, e *workflowRunEvent) error {
	run, repo := &e.Run, repoOf(e.Installation, e.Repo)
	branch, from := run.GetHeadBranch(), run.GetHeadRepository()
	workflow := workflowFile.FindString(run.Path + " " + e.GetWorkflow().GetPath())
	passed := run.GetConclusion() == "success"
	ended := store.FailedRun{
		RunID: run.GetID(), Attempt: max(1, run.GetRunAttempt()), Workflow: workflow, Event: run.GetEvent(),
		HeadOwner: from.GetOwner().GetLogin(), HeadRepoID: from.GetID(),
		Dependabot: run.GetActor().GetLogin() == forge.Dependabot || strings.HasPrefix(branch, "dependabot/"),
	}
	switch own := from.GetID() == repo.ID; {
	case e.GetAction() != "completed" || !passed && run.GetConclusion() != "failure":
		return nil
	case !slices.Contains(repairedEvents, run.GetEvent()) || workflow == "" || branch == "" || own && strings.HasPrefix(branch, queueBranches):
		return nil
	case own && strings.HasPrefix(branch, jobs.OwnBranchPrefix):
		return tx.SaveFixCI(ctx, repo.ID, run.GetHeadSHA(), workflow, passed)
	case passed:
		return tx.WentGreen(ctx, repo.ID, branch, ended)
	}
	return start(ctx, tx, store.Task{Repo: repo, Event: store.WorkflowRun, Commit: run.GetHeadSHA(), Subject: store.Subject{Branch: branch, Failure: &ended}})
}
