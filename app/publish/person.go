package publish

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
)

// CloseAs closes a pull request with a person's own token.
func (p *Publisher) CloseAs(ctx context.Context, person ghapp.Token, repo task.Repo, number int) error {
	client := p.app.Client(person)
	if _, err := openPull(ctx, client, repo, number); err != nil {
		return err
	}
	_, _, err := client.PullRequests.Edit(ctx, repo.Owner, repo.Name, number, &github.PullRequest{State: new("closed")})
	return err
}

// MergeAs merges a fix with a person's own token, so the branch's rules hold as they
// would on GitHub. It refuses a branch that no longer holds just the verified patch.
func (p *Publisher) MergeAs(ctx context.Context, person ghapp.Token, repo task.Repo, number int) error {
	client := p.app.Client(person)
	pull, err := openPull(ctx, client, repo, number)
	if err != nil {
		return err
	}
	head, _, err := client.Git.GetCommit(ctx, repo.Owner, repo.Name, pull.GetHead().GetSHA())
	switch {
	case err != nil:
		return err
	case !isAsPushed(pull, head):
		return forge.Refusal("the pull request has changed since its patch was verified, so review and merge it on GitHub")
	case pull.GetDraft():
		if err := markReady(ctx, client, pull.GetNodeID()); err != nil {
			return err
		}
	}
	// Not everyone who may merge may read which methods the repository allows.
	for _, method := range []string{"merge", "squash", "rebase"} {
		_, _, err = client.PullRequests.Merge(ctx, repo.Owner, repo.Name, number, "", &github.PullRequestOptions{SHA: head.GetSHA(), MergeMethod: method})
		methodIsOff := ghapp.Status(err) == http.StatusMethodNotAllowed && strings.Contains(ghapp.Explain(err), "not allowed")
		if !methodIsOff {
			break
		}
	}
	if err != nil && pull.GetDraft() && ghapp.Status(err) != http.StatusUnauthorized {
		return forge.Refusal(strings.TrimSuffix(ghapp.Explain(err), ".") + ". It was marked ready for review first, and is no longer a draft")
	}
	return err
}

// AlreadyEnded says how a pull request had ended before a person asked for that.
type AlreadyEnded string

func (e AlreadyEnded) Error() string { return string(e) }

func openPull(ctx context.Context, client *github.Client, repo task.Repo, number int) (*github.PullRequest, error) {
	pull, _, err := client.PullRequests.Get(ctx, repo.Owner, repo.Name, number)
	switch {
	case err != nil:
		return nil, err
	case pull.GetMerged():
		return nil, AlreadyEnded("Already merged by " + cmp.Or(pull.GetMergedBy().GetLogin(), "someone") + " on GitHub.")
	case pull.GetState() != "open":
		return nil, AlreadyEnded("Already closed on GitHub.")
	}
	return pull, nil
}

// isAsPushed reports whether a fix's branch still holds just the verified commit. The branch's
// name is made from that commit's base, parent and tree, so any change makes the name differ.
func isAsPushed(pull *github.PullRequest, head *github.Commit) bool {
	if len(head.Parents) != 1 {
		return false
	}
	change := forge.Change{Parent: head.Parents[0].GetSHA(), Tree: head.GetTree().GetSHA()}
	return Fix{Base: pull.GetBase().GetRef(), Change: change}.branch() == pull.GetHead().GetRef()
}

// markReady uses GraphQL, since REST can neither merge a draft nor end it.
func markReady(ctx context.Context, client *github.Client, nodeID string) error {
	address := strings.TrimSuffix(client.BaseURL.String(), "v3/") + "graphql"
	var reply struct{ Errors []struct{ Message string } }
	err := ghapp.Call(ctx, client, http.MethodPost, address, map[string]any{
		"query":     `mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }`,
		"variables": map[string]string{"id": nodeID},
	}, &reply)
	if err == nil && len(reply.Errors) > 0 {
		return forge.Refusal(fmt.Sprint("the draft could not be marked ready: ", reply.Errors[0].Message))
	}
	return err
}
