package handlers

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
)

const queueBranches = "gh-readonly-queue/"

// The payload names a group's pull request only in its branch.
var queuedPull = regexp.MustCompile(`/pr-(\d{1,9})-[0-9a-f]+$`)

func mergeGroup(ctx context.Context, tx *jobs.Tx, e *github.MergeGroupEvent) error {
	group := e.GetMergeGroup()
	task := store.Task{
		Repo: repoOf(e.Installation, e.Repo), Event: store.MergeGroup, Commit: group.GetHeadSHA(),
		Subject: store.Subject{
			Branch:     strings.TrimPrefix(group.GetHeadRef(), branchRefs),
			BaseBranch: strings.TrimPrefix(group.GetBaseRef(), branchRefs),
			Before:     group.GetBaseSHA(),
		},
	}
	if match := queuedPull.FindStringSubmatch(task.Branch); match != nil {
		task.Pull, _ = strconv.Atoi(match[1]) // nine digits at most
	}
	switch e.GetAction() {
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
