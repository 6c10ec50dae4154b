package handlers

import (
	"context"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// check is what the App reads of a check run or suite.
type check struct {
	HeadSHA      string `json:"head_sha"`
	ExternalID   string `json:"external_id"`
	PullRequests []pull `json:"pull_requests"`
}

type checkRunEvent struct {
	envelope
	Run    check                             `json:"check_run"`
	Button *struct{ Identifier task.Button } `json:"requested_action"`
	Sender account
}

type checkSuiteEvent struct {
	envelope
	Suite check `json:"check_suite"`
}

func checkRun(ctx context.Context, in queue.Intake, e *checkRunEvent) error {
	switch repo := e.repo(); {
	case e.Action == "rerequested":
		return rerun(ctx, in, repo, e.Run)
	case e.Action == "requested_action" && e.Button != nil:
		return in.Click(ctx, repo.ID, e.Run.HeadSHA, e.Run.ExternalID, e.Button.Identifier, e.Sender.Login)
	}
	return nil
}

func checkSuite(ctx context.Context, in queue.Intake, e *checkSuiteEvent) error {
	if e.Action != "rerequested" {
		return nil
	}
	return rerun(ctx, in, e.repo(), e.Suite)
}

// rerun falls back on the payload's pull requests when the commit is unknown, as
// after a missed delivery. That list is empty for forks.
func rerun(ctx context.Context, in queue.Intake, repo task.Repo, c check) error {
	if known, err := in.Rerun(ctx, repo, c.HeadSHA, c.ExternalID); known || err != nil {
		return err
	}
	for _, pull := range c.PullRequests {
		if pull.Base.Repo.ID == repo.ID && pull.Head.SHA == c.HeadSHA {
			if err := start(ctx, in, pullTask(repo, pull)); err != nil {
				return err
			}
		}
	}
	return nil
}
