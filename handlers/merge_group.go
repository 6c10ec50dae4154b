package handlers

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/jobs"
)

const queueBranches = "gh-readonly-queue/"

// The payload names a group's pull request only in its branch.
var queuedPull = lazy.Regexp(`/pr-(\d{1,9})-[0-9a-f]+$`)

type mergeGroupEvent struct {
	envelope
	Group *github.MergeGroup `json:"merge_group"`
}

func mergeGroup(ctx context.Context, tx *jobs.Tx, e *mergeGroupEvent) error {
	group := e.Group
	task := store.Task{
		Repo: e.repo(), Event: store.MergeGroup, Commit: group.GetHeadSHA(),
		Subject: store.Subject{
			Branch:     strings.TrimPrefix(group.GetHeadRef(), branchRefs),
			BaseBranch: strings.TrimPrefix(group.GetBaseRef(), branchRefs),
			Before:     group.GetBaseSHA(),
		},
	}
	if match := queuedPull().FindStringSubmatch(task.Branch); match != nil {
		task.Pull, _ = strconv.Atoi(match[1]) // nine digits at most
	}
	switch e.Action {
	case "checks_requested":
		if task.Before == "" {
			return fmt.Errorf("%w: it names no base commit", errMalformed)
		}
		return start(ctx, tx, task)
	case "destroyed":
		return tx.Cancel(ctx, task, "The merge group is gone.")
	}
	return nil
}
