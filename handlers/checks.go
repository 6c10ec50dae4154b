package handlers

import (
	"context"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/jobs"
)

func checkRun(ctx context.Context, tx *jobs.Tx, e *github.CheckRunEvent) error {
	repo, run := repoOf(e.Installation, e.Repo), e.GetCheckRun()
	switch {
	case run == nil:
		return nil
	case e.GetAction() == "rerequested":
		return rerun(ctx, tx, repo, run.GetHeadSHA(), run.GetExternalID(), run.PullRequests)
	case e.GetAction() == "requested_action" && e.RequestedAction != nil:
		return tx.Click(ctx, repo, run.GetHeadSHA(), run.GetExternalID(), e.RequestedAction.Identifier, e.GetSender().GetLogin())
	}
	return nil
}

func checkSuite(ctx context.Context, tx *jobs.Tx, e *github.CheckSuiteEvent) error {
	if e.GetAction() != "rerequested" || e.CheckSuite == nil {
		return nil
	}
	return rerun(ctx, tx, repoOf(e.Installation, e.Repo), e.CheckSuite.GetHeadSHA(), "", e.CheckSuite.PullRequests)
}

// rerun falls back on the payload's pull requests when the commit is unknown, as
// after a missed delivery. That list is empty for forks.
func rerun(ctx context.Context, tx *jobs.Tx, repo forge.Repo, commit, key string, pulls []*github.PullRequest) error {
	if known, err := tx.Rerun(ctx, repo, commit, key); known || err != nil {
		return err
	}
	for _, pull := range pulls {
		if pull.GetBase().GetRepo().GetID() == repo.ID && pull.GetHead().GetSHA() == commit {
			if err := start(ctx, tx, pullTask(repo, pull)); err != nil {
				return err
			}
		}
	}
	return nil
}
