package publish

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/go-github/v62/github"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Each binary file is a request of its own, and GitHub allows 80 writes a minute.
const maxFixBlobs = 60

// Fix is a verified change to propose.
type Fix struct {
	// Base is the failing branch.
	Base        string
	Change      forge.Change
	Title, Body string
}

// Opened is a fix's pull request.
type Opened struct {
	Number int
	Head   string
	// Draft is false where the repository's plan has no drafts.
	Draft, Closed, Merged bool
}

// branch is the same for the same change, so that it is proposed only once.
func (f Fix) branch() string {
	return fmt.Sprintf("%s%.7s-%.8s", task.FixBranchPrefix, f.Change.Parent, record.Fingerprint(f.Base, f.Change.Tree))
}

// OpenFix commits a change to a new branch and opens a draft pull request
// against the failing one. It never moves a branch that exists.
func (p *Publisher) OpenFix(ctx context.Context, repo task.Repo, fix Fix) (Opened, error) {
	permissions := ghapp.Permissions{"contents": "write", "pull_requests": "write"}
	if slices.ContainsFunc(fix.Change.Files, func(f forge.ChangedFile) bool { return strings.HasPrefix(f.Path, ".github/workflows/") }) {
		permissions["workflows"] = "write"
	}
	var pull *github.PullRequest
	err := p.write(ctx, repo, permissions, func(s session) error {
		earlier, _, err := s.PullRequests.List(ctx, s.owner, s.name, &github.PullRequestListOptions{State: "all", Head: s.owner + ":" + fix.branch()})
		if err != nil {
			return err
		}
		if len(earlier) > 0 {
			pull = earlier[0]
			return nil
		}
		if err := s.pushBranch(ctx, fix); err != nil {
			return err
		}
		pull, err = s.openPull(ctx, fix)
		return err
	})
	return Opened{
		Number: pull.GetNumber(), Head: pull.GetHead().GetSHA(), Draft: pull.GetDraft(), Closed: pull.GetState() == "closed", Merged: pull.GetMerged() || !pull.GetMergedAt().IsZero(),
	}, err
}

func (s session) pushBranch(ctx context.Context, fix Fix) error {
	existing, _, err := s.Git.GetRef(ctx, s.owner, s.name, "heads/"+fix.branch())
	if err == nil {
		commit, _, err := s.Git.GetCommit(ctx, s.owner, s.name, existing.GetObject().GetSHA())
		if err == nil && commit.GetTree().GetSHA() != fix.Change.Tree {
			return forge.Refusal("the branch `" + fix.branch() + "` exists with other content")
		}
		return err
	}
	if ghapp.Status(err) != http.StatusNotFound {
		return err
	}
	tree, err := s.writeTree(ctx, fix.Change)
	if err != nil {
		return err
	}
	// With no author or committer given, GitHub signs the commit as the App.
	commit, _, err := s.Git.CreateCommit(ctx, s.owner, s.name,
		&github.Commit{Message: &fix.Title, Tree: tree, Parents: []*github.Commit{{SHA: &fix.Change.Parent}}}, nil)
	if err != nil {
		return err
	}
	_, _, err = s.Git.CreateRef(ctx, s.owner, s.name, &github.Reference{Ref: new("refs/heads/" + fix.branch()), Object: &github.GitObject{SHA: commit.SHA}})
	return err
}

// writeTree builds the change on GitHub, and proves by the tree's hash that it
// is exactly what was verified.
func (s session) writeTree(ctx context.Context, change forge.Change) (*github.Tree, error) {
	var entries []*github.TreeEntry
	blobs := 0
	for _, file := range change.Files {
		entry := &github.TreeEntry{Path: &file.Path, Mode: &file.Mode, Type: new("blob")}
		switch {
		case file.Deleted:
		case isText(file.Content):
			entry.Content = new(string(file.Content))
		case blobs == maxFixBlobs:
			return nil, forge.Refusal(fmt.Sprintf("the patch changes more than %d binary files", maxFixBlobs))
		default:
			blob, _, err := s.Git.CreateBlob(ctx, s.owner, s.name,
				&github.Blob{Content: new(base64.StdEncoding.EncodeToString(file.Content)), Encoding: new("base64")})
			if err != nil {
				return nil, err
			}
			entry.SHA = blob.SHA
			blobs++
		}
		entries = append(entries, entry)
	}
	tree, _, err := s.Git.CreateTree(ctx, s.owner, s.name, change.BaseTree, entries)
	if err == nil && tree.GetSHA() != change.Tree {
		return nil, forge.Refusal("the tree that GitHub built is not the one that was verified")
	}
	return tree, err
}

// isText reports whether content can travel as a JSON string.
func isText(content []byte) bool {
	return len(content) > 0 && utf8.Valid(content) && !slices.Contains(content, 0)
}

func (s session) openPull(ctx context.Context, fix Fix) (*github.PullRequest, error) {
	request := &github.NewPullRequest{Title: &fix.Title, Body: &fix.Body, Head: new(fix.branch()), Base: &fix.Base, Draft: new(true)}
	refusedFor := func(err error, words string) bool {
		return ghapp.Status(err) == http.StatusUnprocessableEntity && strings.Contains(strings.ToLower(ghapp.Explain(err)), words)
	}
	pull, _, err := s.PullRequests.Create(ctx, s.owner, s.name, request)
	if refusedFor(err, "draft") {
		request.Draft = nil
		pull, _, err = s.PullRequests.Create(ctx, s.owner, s.name, request)
	}
	switch {
	case refusedFor(err, "already exists"):
		return nil, errors.New("the fix's pull request exists, but GitHub does not list it yet")
	case ghapp.IsPermanent(err):
		_, leftOver := s.Git.DeleteRef(ctx, s.owner, s.name, "heads/"+fix.branch())
		return nil, errors.Join(err, leftOver)
	}
	return pull, err
}

// CloseFix closes a fix's pull request with a reason, and deletes its branch. It
// reports false, and changes nothing, if someone has pushed to that branch.
func (p *Publisher) CloseFix(ctx context.Context, repo task.Repo, number int, why string) (closed bool, err error) {
	err = p.write(ctx, repo, ghapp.Permissions{"contents": "write", "pull_requests": "write"}, func(s session) error {
		pull, _, err := s.PullRequests.Get(ctx, s.owner, s.name, number)
		if err != nil {
			return err
		}
		head, _, err := s.Git.GetCommit(ctx, s.owner, s.name, pull.GetHead().GetSHA())
		if err != nil || !isAsPushed(pull, head) {
			return err
		}
		body := why + "\n\n" + strings.TrimPrefix(pull.GetBody(), why+"\n\n")
		if _, _, err = s.PullRequests.Edit(ctx, s.owner, s.name, number, &github.PullRequest{State: new("closed"), Body: &body}); err != nil {
			return err
		}
		closed = true
		if _, err := s.Git.DeleteRef(ctx, s.owner, s.name, "heads/"+pull.GetHead().GetRef()); err != nil {
			zerolog.Ctx(ctx).Info().Err(err).Msg("A closed fix's branch was left")
		}
		return nil
	})
	return closed, err
}
