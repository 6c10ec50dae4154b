package handlers

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const queueBranches = "gh-readonly-queue/"

// The payload names a group's pull request only in its branch.
var queuedPull = lazy.Regexp(`/pr-(\d{1,9})-[0-9a-f]+$`)

type mergeGroupEvent struct {
	envelope
	Group *github.MergeGroup `json:"merge_group"`
}

func mergeGroup(ctx context.Context, in queue.Intake, e *mergeGroupEvent) error {
	group := e.Group
	t := task.Task{
		Kind: task.Audit, Repo: e.repo(), Event: task.MergeGroup, Commit: group.GetHeadSHA(),
		Subject: task.Subject{
			Branch:     strings.TrimPrefix(group.GetHeadRef(), branchRefs),
			BaseBranch: strings.TrimPrefix(group.GetBaseRef(), branchRefs),
			Before:     group.GetBaseSHA(),
		},
	}
	if match := queuedPull().FindStringSubmatch(t.Branch); match != nil {
		t.Pull, _ = strconv.Atoi(match[1]) // nine digits at most
	}
	switch e.Action {
	case "checks_requested":
		if t.Before == "" {
			return fmt.Errorf("%w: it names no base commit", errMalformed)
		}
		return start(ctx, in, t)
	case "destroyed":
		return in.Cancel(ctx, t.Repo.ID, t.Lane(), t.Commit, "The merge group is gone.")
	}
	return nil
}
