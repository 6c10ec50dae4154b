package handlers

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// A workflow's path may come with its repository before it and a ref after it.
var workflowFile = lazy.Regexp(`\.github/workflows/[^/]+?\.ya?ml\b`)

type workflowRunEvent struct {
	envelope
	Workflow struct{ Path string }
	Run      struct {
		ID          int64
		Path, Event string
		Conclusion  task.Conclusion
		Actor       account
		Attempt     int       `json:"run_attempt"`
		Branch      string    `json:"head_branch"`
		Commit      string    `json:"head_sha"`
		Ended       time.Time `json:"updated_at"`
		From        struct {
			ID    int64
			Owner account
		} `json:"head_repository"`
	} `json:"workflow_run"`
}

func workflowRun(ctx context.Context, in queue.Intake, e *workflowRunEvent) error {
	run, repo := &e.Run, e.repo()
	branch, from := run.Branch, run.From
	workflow := workflowFile().FindString(run.Path + " " + e.Workflow.Path)
	ended := task.Run{
		RunID: run.ID, Attempt: max(1, run.Attempt), Workflow: workflow, Event: run.Event,
		HeadOwner: from.Owner.Login, HeadRepoID: from.ID, Ended: run.Ended,
		Dependabot: run.Actor.Login == task.Dependabot || strings.HasPrefix(branch, "dependabot/"),
	}
	hasVerdict := e.Action == "completed" && slices.Contains([]task.Conclusion{task.Success, task.Failure}, run.Conclusion)
	isOwnBranch := from.ID == repo.ID
	isInMergeQueue := isOwnBranch && strings.HasPrefix(branch, queueBranches)
	isOnFix := isOwnBranch && strings.HasPrefix(branch, task.FixBranchPrefix)
	switch {
	case !hasVerdict || !ended.TestsHeadCommit() || workflow == "" || branch == "" || isInMergeQueue:
		return nil
	case isOnFix:
		return in.FixRunEnded(ctx, repo.ID, run.Commit, workflow, run.Conclusion)
	case run.Conclusion == task.Success:
		return in.RunPassed(ctx, repo.ID, branch, ended)
	}
	return start(ctx, in, task.Task{
		Kind: task.Repair, Event: task.WorkflowRun, Repo: repo, Commit: run.Commit,
		Subject: task.Subject{Branch: branch, Failure: &ended},
	})
}
