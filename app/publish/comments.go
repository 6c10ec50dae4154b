package publish

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const commentMarker = "<!-- pipeproof -->\n"

var writePulls = ghapp.Permissions{"pull_requests": "write"}

// Comment edits the App's one comment on a pull request, or posts it, and
// returns its ID. id is the ID from last time, or 0.
func (p *Publisher) Comment(ctx context.Context, repo task.Repo, pull int, id int64, body string) (int64, error) {
	comment := &github.IssueComment{Body: new(commentMarker + body)}
	err := p.write(ctx, repo, writePulls, func(s session) (err error) {
		if id != 0 {
			// Someone may have deleted it.
			if _, _, err := s.Issues.EditComment(ctx, s.owner, s.name, id, comment); ghapp.Status(err) != http.StatusNotFound {
				return err
			}
		}
		if id, err = p.findComment(ctx, s, pull); err != nil {
			return err
		}
		if id != 0 {
			_, _, err = s.Issues.EditComment(ctx, s.owner, s.name, id, comment)
			return err
		}
		created, _, err := s.Issues.CreateComment(ctx, s.owner, s.name, pull, comment)
		id = created.GetID()
		return err
	})
	return id, err
}

// EditComment brings the one comment up to date if there is one, and posts none.
func (p *Publisher) EditComment(ctx context.Context, repo task.Repo, pull int, body string) error {
	return p.write(ctx, repo, writePulls, func(s session) error {
		id, err := p.findComment(ctx, s, pull)
		if id != 0 {
			_, _, err = s.Issues.EditComment(ctx, s.owner, s.name, id, &github.IssueComment{Body: new(commentMarker + body)})
		}
		return err
	})
}

// findComment goes by the author too, since anyone can copy the marker.
func (p *Publisher) findComment(ctx context.Context, s session, pull int) (int64, error) {
	login, err := p.app.Login(ctx)
	if err != nil {
		return 0, err
	}
	comments, err := ghapp.All(func(page github.ListOptions) ([]*github.IssueComment, *github.Response, error) {
		return s.Issues.ListComments(ctx, s.owner, s.name, pull, &github.IssueListCommentsOptions{ListOptions: page})
	})
	for _, comment := range comments {
		if comment.GetUser().GetLogin() == login && strings.HasPrefix(comment.GetBody(), commentMarker) {
			return comment.GetID(), nil
		}
	}
	return 0, err
}

// Suggest offers the fixes of findings in one review, leaving out any that the
// pull request has been offered before. Each fix must lie in the diff.
func (p *Publisher) Suggest(ctx context.Context, repo task.Repo, pull int, commit string, findings []record.Finding) error {
	login, err := p.app.Login(ctx)
	if err != nil {
		return err
	}
	return p.write(ctx, repo, writePulls, func(s session) error {
		earlier, err := ghapp.All(func(page github.ListOptions) ([]*github.PullRequestComment, *github.Response, error) {
			return s.PullRequests.ListComments(ctx, s.owner, s.name, pull, &github.PullRequestListCommentsOptions{ListOptions: page})
		})
		if err != nil {
			return err
		}
		review := &github.PullRequestReviewRequest{CommitID: &commit, Event: new("COMMENT")}
		for _, f := range findings {
			marker, body := "<!-- pipeproof "+record.Fingerprint(f.Fingerprint)+" -->\n", markdown.Suggestion(f)
			offered := slices.ContainsFunc(earlier, func(c *github.PullRequestComment) bool {
				return c.GetUser().GetLogin() == login && strings.HasPrefix(c.GetBody(), marker)
			})
			if body != "" && !offered {
				review.Comments = append(review.Comments, suggestion(f, marker+body))
			}
		}
		if len(review.Comments) == 0 {
			return nil
		}
		review.Body = new("Pipeproof suggests " + markdown.Count(len(review.Comments), "change") + " to lines that this pull request touches.")
		_, _, err = s.PullRequests.CreateReview(ctx, s.owner, s.name, pull, review)
		return err
	})
}

func suggestion(f record.Finding, body string) *github.DraftReviewComment {
	const newSide = "RIGHT"
	comment := &github.DraftReviewComment{Path: &f.File, Body: &body, Line: &f.Fix.EndLine, Side: new(newSide)}
	if f.Fix.Line < f.Fix.EndLine {
		comment.StartLine, comment.StartSide = &f.Fix.Line, new(newSide)
	}
	return comment
}
