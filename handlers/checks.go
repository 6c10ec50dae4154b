package handlers

import (
	"context"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/jobs"
)

// check is what the App reads of a check run or suite. go-github's own types
// refuse the form of timestamp in some of GitHub's published payloads.
type check struct {
	HeadSHA      string `json:"head_sha"`
	ExternalID   string `json:"external_id"`
	PullRequests []pull `json:"pull_requests"`
}

type checkRunEvent struct {
	github.CheckRunEvent
	Run check `json:"check_run"`
}

type checkSuiteEvent struct {
	github.CheckSuiteEvent
	Suite check `json:"check_suite"`
}

func checkRun(ctx context.Context, tx *jobs.Tx, e *checkRunEvent) error {
	switch repo := repoOf(e.Installation, e.Repo); {
	case e.GetAction() == "rerequested":
		return rerun(ctx, tx, repo, e.Run)
	case e.GetAction() == "requested_action" && e.RequestedAction != nil:
		return tx.Click(ctx, repo, e.Run.HeadSHA, e.Run.ExternalID, e.RequestedAction.Identifier, e.GetSender().GetLogin())
	}
	return nil
}

func checkSuite(ctx context.Context, tx *jobs.Tx, e *checkSuiteEvent) error {
	if e.GetAction() != "rerequested" {
		return nil
	}
	return rerun(ctx, tx, repoOf(e.Installation, e.Repo), e.Suite)
}

// rerun falls back on the payload's pull requests when the commit is unknown, as
// after a missed delivery. That list is empty for forks.
func rerun(ctx context.Context, tx *jobs.Tx, repo forge.Repo, c check) error {
	if known, err := tx.Rerun(ctx, repo, c.HeadSHA, c.ExternalID); known || err != nil {
		return err
	}
	for _, pull := range c.PullRequests {
		if pull.Base.Repo.ID == repo.ID && pull.Head.SHA == c.HeadSHA {
			if err := start(ctx, tx, pullTask(repo, pull)); err != nil {
				return err
			}
		}
	}
	return nil
}
