package fakehub

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Comment is a comment in a pull request's conversation.
type Comment struct {
	ID     int64  `json:"-"`
	Author string `json:"-"`
	Pull   int    `json:"pull_request"`
	Body   string `json:"body"`
	Edits  int    `json:"edits"`
}

// ReviewComment is a comment on lines of a pull request's diff.
type ReviewComment struct {
	Pull      int    `json:"pull_request"`
	Path      string `json:"path"`
	StartLine int    `json:"start_line,omitempty"`
	Line      int    `json:"line"`
	Body      string `json:"body"`

	id     int64
	commit string
}

// AddComment comments on a pull request as a person.
func (r *Repo) AddComment(pull int, author, body string) {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	r.comments = append(r.comments, &Comment{ID: r.hub.nextID(), Author: author, Pull: pull, Body: body})
}

// DeleteComment removes a comment, as a maintainer can.
func (r *Repo) DeleteComment(id int64) {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	r.comments = slices.DeleteFunc(r.comments, func(c *Comment) bool { return c.ID == id })
}

func fitsBody(body string) bool { return body != "" && utf8.RuneCountInString(body) <= maxBodyChars }

func badBody() reply {
	return invalid("Body is empty or too long (maximum is %d characters)", maxBodyChars)
}

func listComments(c *call) reply {
	comments := filter(c.repo.comments, func(comment *Comment) bool { return int64(comment.Pull) == c.number("issue_number") })
	return reply{http.StatusOK, page(c, comments, c.repo.commentJSON)}
}

func createComment(c *call) reply {
	issue := c.repo.issue(c.number("issue_number"))
	var request struct{ Body string }
	switch {
	case issue == nil:
		return notFound()
	case !c.decode(&request) || !fitsBody(request.Body):
		return badBody()
	}
	comment := &Comment{ID: c.repo.hub.nextID(), Author: Bot, Pull: issue.number, Body: request.Body}
	c.repo.comments = append(c.repo.comments, comment)
	return reply{http.StatusCreated, c.repo.commentJSON(comment)}
}

// updateComment edits anyone's comment, since write access allows that on GitHub.
func updateComment(c *call) reply {
	comment := find(c.repo.comments, func(comment *Comment) bool { return comment.ID == c.number("comment_id") })
	var request struct{ Body string }
	switch {
	case comment == nil:
		return notFound()
	case !c.decode(&request) || !fitsBody(request.Body):
		return badBody()
	}
	comment.Body = request.Body
	comment.Edits++
	return reply{http.StatusOK, c.repo.commentJSON(comment)}
}

func (r *Repo) commentJSON(c *Comment) object {
	url := r.url(fmt.Sprint("/issues/comments/", c.ID))
	return with(r.hub.authorship(c.Author, c.ID, url), urls(url, "html issue"), object{"body": c.Body})
}

func listReviewComments(c *call) reply {
	comments := filter(c.repo.suggestions, func(comment *ReviewComment) bool { return int64(comment.Pull) == c.number("pull_number") })
	return reply{http.StatusOK, page(c, comments, func(comment *ReviewComment) object {
		return with(c.repo.reviewJSON(comment.id, comment.commit, comment.Body), object{
			"path": comment.Path, "line": comment.Line, "diff_hunk": "", "original_commit_id": comment.commit, "pull_request_review_id": nil,
		})
	})}
}

func createReview(c *call) reply {
	pull := c.repo.pull(c.number("pull_number"))
	var request struct {
		Commit      string `json:"commit_id"`
		Event, Body string
		Comments    []*ReviewComment
	}
	switch {
	case pull == nil:
		return notFound()
	case !c.decode(&request):
		return badJSON()
	case request.Event != "COMMENT":
		return invalid("Only reviews with the event COMMENT are served.")
	case !fitsBody(request.Body):
		return badBody()
	}
	diff, err := c.repo.diff(c.Context(), pull)
	if err != nil {
		return invalid("%v", err)
	}
	files, _, err := gitdiff.Parse(bytes.NewReader(diff))
	if err != nil {
		return invalid("%v", err)
	}
	commit := cmp.Or(request.Commit, pull.commit)
	for _, comment := range request.Comments {
		if !fitsBody(comment.Body) || !inOneHunk(files, comment) {
			return invalid("Line could not be resolved")
		}
		comment.id, comment.Pull, comment.commit = c.repo.hub.nextID(), pull.Number, commit
	}
	c.repo.suggestions = append(c.repo.suggestions, request.Comments...)
	return reply{http.StatusOK, with(c.repo.reviewJSON(c.repo.hub.nextID(), commit, request.Body), object{"state": "COMMENTED"})}
}

func inOneHunk(files []*gitdiff.File, comment *ReviewComment) bool {
	file := find(files, func(f *gitdiff.File) bool { return f.NewName == comment.Path })
	first, last := int64(cmp.Or(comment.StartLine, comment.Line)), int64(comment.Line)
	return file != nil && comment.StartLine < comment.Line && slices.ContainsFunc(file.TextFragments, func(hunk *gitdiff.TextFragment) bool {
		return hunk.NewPosition <= first && last < hunk.NewPosition+hunk.NewLines
	})
}

// reviewJSON has the fields that reviews and their comments share.
func (r *Repo) reviewJSON(id int64, commit, body string) object {
	url := r.url(fmt.Sprint("/pulls/comments/", id))
	return with(r.hub.authorship(Bot, id, url), urls(url, "html pull_request"), object{
		"body": body, "commit_id": commit, "_links": each("self html pull_request", object{"href": url}),
	})
}
