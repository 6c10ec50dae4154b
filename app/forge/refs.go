package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
)

const (
	// SharedRepo is the repository whose settings serve its owner's others.
	SharedRepo     = ".github"
	noSharedMemory = 5 * time.Minute
)

// Pull is a pull request as it is now.
type Pull struct {
	Number              int
	Open, Draft, Merged bool
	Author              string
	Head                string
	HeadRepoID          int64
	Branch, BaseBranch  string
	Title, Body         string
	Labels              []string
}

func pullOf(p *github.PullRequest) Pull {
	var labels []string
	if p != nil {
		for _, label := range p.Labels {
			labels = append(labels, label.GetName())
		}
	}
	return Pull{
		Number: p.GetNumber(), Open: p.GetState() == "open", Draft: p.GetDraft(), Merged: p.GetMerged(), Author: p.GetUser().GetLogin(),
		Head: p.GetHead().GetSHA(), HeadRepoID: p.GetHead().GetRepo().GetID(),
		Branch: p.GetHead().GetRef(), BaseBranch: p.GetBase().GetRef(),
		Title: p.GetTitle(), Body: p.GetBody(), Labels: labels,
	}
}

// Pull reads one pull request.
func (f *Forge) Pull(ctx context.Context, repo task.Repo, number int) (pull Pull, err error) {
	err = f.read(ctx, repo, "pull_requests", fmt.Sprint("pull request ", number), func(client *github.Client) error {
		found, _, err := client.PullRequests.Get(ctx, repo.Owner, repo.Name, number)
		pull = pullOf(found)
		return err
	})
	return pull, err
}

// PullsFrom lists the open pull requests from an owner's branch. A workflow
// run's own list is empty for forks, and may name other repositories' pulls.
func (f *Forge) PullsFrom(ctx context.Context, repo task.Repo, owner, branch string) (pulls []Pull, err error) {
	err = f.read(ctx, repo, "pull_requests", "the open pull requests", func(client *github.Client) error {
		found, err := ghapp.All(func(page github.ListOptions) ([]*github.PullRequest, *github.Response, error) {
			return client.PullRequests.List(ctx, repo.Owner, repo.Name, &github.PullRequestListOptions{Head: owner + ":" + branch, ListOptions: page})
		})
		for _, p := range found {
			pulls = append(pulls, pullOf(p))
		}
		return err
	})
	return pulls, err
}

// BranchHead returns the commit that a branch is at.
func (f *Forge) BranchHead(ctx context.Context, repo task.Repo, branch string) (commit string, err error) {
	err = f.read(ctx, repo, "contents", "branch "+branch, func(client *github.Client) error {
		ref, _, err := client.Git.GetRef(ctx, repo.Owner, repo.Name, "heads/"+branch)
		commit = ref.GetObject().GetSHA()
		return err
	})
	return commit, err
}

// DefaultHead returns the default branch and its commit. An archived repository
// is a [Refusal], since it takes no checks.
func (f *Forge) DefaultHead(ctx context.Context, repo task.Repo) (branch, commit string, err error) {
	err = f.read(ctx, repo, "metadata", "the repository", func(client *github.Client) error {
		found, _, err := client.Repositories.Get(ctx, repo.Owner, repo.Name)
		branch = found.GetDefaultBranch()
		if found.GetArchived() {
			return Refusal("it is archived")
		}
		return err
	})
	if err != nil {
		return "", "", err
	}
	commit, err = f.BranchHead(ctx, repo, branch)
	return branch, commit, err
}

// CanWrite reports whether a user may push to a repository.
func (f *Forge) CanWrite(ctx context.Context, repo task.Repo, user string) (can bool, err error) {
	err = f.read(ctx, repo, "metadata", "the permission of "+user, func(client *github.Client) error {
		level, _, err := client.Repositories.GetPermissionLevel(ctx, repo.Owner, repo.Name, user)
		can = level.GetPermission() == "admin" || level.GetPermission() == "write"
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return can, err
}

// SharedSettings returns the settings file in the owner's .github repository,
// or nil if there is none that the App can see.
func (f *Forge) SharedSettings(ctx context.Context, repo task.Repo) (content []byte, err error) {
	f.mu.Lock()
	absent := time.Now().Before(f.noShared[repo.InstallationID])
	f.mu.Unlock()
	if absent {
		return nil, nil
	}
	shared := task.Repo{InstallationID: repo.InstallationID, Owner: repo.Owner, Name: SharedRepo}
	err = f.read(ctx, shared, "contents", "the settings in "+shared.FullName(), func(client *github.Client) error {
		file, _, _, err := client.Repositories.GetContents(ctx, shared.Owner, shared.Name, config.RepoFile, nil)
		switch {
		case err != nil:
			return err
		case file == nil:
			return ErrNotFound
		case file.GetSize() > config.MaxRepoBytes:
			// GitHub may have left the content out. The parser refuses it by its size.
			content = make([]byte, config.MaxRepoBytes+1)
			return nil
		}
		text, err := file.GetContent()
		content = []byte(text)
		return err
	})
	// A workflow's token is for its own repository, and may be refused for any other.
	forbidden := ghapp.Status(err) == http.StatusForbidden && IsPermanent(err)
	if forbidden || errors.Is(err, ErrNotFound) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.noShared[repo.InstallationID] = time.Now().Add(noSharedMemory)
		return nil, nil
	}
	return content, err
}
