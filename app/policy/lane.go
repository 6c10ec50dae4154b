package policy

import (
	"context"
	"errors"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
)

// FindPull links a failed run's task to the open pull request that its commit heads, if there is one.
func FindPull(ctx context.Context, f *forge.Forge, t *task.Task) error {
	pulls, err := f.PullsFrom(ctx, t.Repo, t.Failure.HeadOwner, t.Branch)
	for _, pull := range pulls {
		if pull.HeadRepoID == t.Failure.HeadRepoID && pull.Head == t.Commit {
			t.Pull, t.BaseBranch = pull.Number, pull.BaseBranch
			t.Author, t.Draft = pull.Author, pull.Draft
			break
		}
	}
	return err
}

// CurrentHead returns the newest commit in a task's lane, or "" if its pull request is
// closed or its branch is gone. It updates what the task says of its pull request.
func CurrentHead(ctx context.Context, f *forge.Forge, t *task.Task) (string, error) {
	failedInPull := t.Failure != nil && t.Failure.Event == task.PullRequest
	switch {
	case t.Event == task.MergeGroup:
		return t.Commit, nil // a group never moves
	case t.Pull != 0:
		return pullHead(ctx, f, t)
	case failedInPull || t.FailedInFork():
		return "", nil // no open pull request has this commit
	}
	head, err := f.BranchHead(ctx, t.Repo, t.Branch)
	if errors.Is(err, forge.ErrNotFound) {
		return "", nil
	}
	return head, err
}

func pullHead(ctx context.Context, f *forge.Forge, t *task.Task) (string, error) {
	pull, err := f.Pull(ctx, t.Repo, t.Pull)
	if err != nil {
		return "", err
	}
	t.Author, t.Draft = pull.Author, pull.Draft
	t.Fork = pull.HeadRepoID != t.Repo.ID
	if !pull.Open {
		return "", nil
	}
	t.BaseBranch = pull.BaseBranch
	return pull.Head, nil
}
