package fakehub

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
)

// Issue is an open issue. Its Author defaults to [Maintainer].
type Issue struct {
	Title, Body, Author string

	number int
}

// AddIssue opens an issue and returns its number. It sends no event.
func (r *Repo) AddIssue(issue Issue) int {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return r.addIssue(issue).number
}

func (r *Repo) addIssue(issue Issue) *Issue {
	issue.number, issue.Author = r.nextNumber(), cmp.Or(issue.Author, Maintainer)
	r.issues = append(r.issues, &issue)
	return &issue
}

// Issues and pull requests share their numbers.
func (r *Repo) nextNumber() int { return len(r.pulls) + len(r.issues) + 1 }

// issue also finds a pull request, as GitHub does.
func (r *Repo) issue(number int64) *Issue {
	if pull := r.pull(number); pull != nil {
		return &Issue{Title: pull.Title, Body: pull.Body, Author: pull.Author, number: pull.Number}
	}
	return find(r.issues, func(issue *Issue) bool { return int64(issue.number) == number })
}

func listIssues(c *call) reply { return reply{http.StatusOK, page(c, c.repo.issues, c.repo.issueBody)} }

func getIssue(c *call) reply {
	issue := c.repo.issue(c.number("issue_number"))
	if issue == nil {
		return notFound()
	}
	return reply{http.StatusOK, c.repo.issueBody(issue)}
}

func createIssue(c *call) reply {
	var issue Issue
	if !c.decode(&issue) {
		return badJSON()
	} else if issue.Title == "" {
		return invalid("The title is empty")
	}
	issue.Author = Bot
	return reply{http.StatusCreated, c.repo.issueBody(c.repo.addIssue(issue))}
}

func (r *Repo) issueBody(issue *Issue) object {
	url := r.url(fmt.Sprint("/issues/", issue.number))
	return with(
		r.hub.authorship(issue.Author, int64(issue.number), url), urls(url, "comments events html labels repository"),
		each("assignee closed_at milestone", nil),
		object{"number": issue.number, "title": issue.Title, "body": issue.Body, "state": "open", "labels": []object{}, "locked": false, "comments": 0},
	)
}

// Say comments on an issue or a pull request as a person, and announces it.
func (r *Repo) Say(ctx context.Context, number int, author, body string) error {
	return r.send(ctx, "issue_comment", func() (object, error) {
		issue := r.issue(int64(number))
		if issue == nil {
			return nil, fmt.Errorf("there is no issue %d", number)
		}
		comment, about := &Comment{ID: r.hub.nextID(), Author: author, Pull: number, Body: body}, r.issueBody(issue)
		if r.comments = append(r.comments, comment); r.pull(int64(number)) != nil {
			about["pull_request"] = object{"url": r.url(fmt.Sprint("/pulls/", number))}
		}
		return object{"action": "created", "issue": about, "comment": r.commentJSON(comment), "sender": r.hub.userJSON(author)}, nil
	})
}

// AddPull opens a pull request. It sends no event.
func (r *Repo) AddPull(ctx context.Context, pull Pull) error {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return r.addPull(ctx, &pull)
}
