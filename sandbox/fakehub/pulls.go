package fakehub

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"
)

const (
	maxTitleChars = 256
	maxBodyChars  = 65536
)

// Pull is a pull request.
type Pull struct {
	Number int    `json:"number"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	Draft  bool   `json:"draft"`
	Base   string `json:"base"`
	Head   string `json:"head"`
	// Patch is the change that the App proposed, for git apply.
	Patch string `json:"patch"`
	// Author defaults to [Maintainer].
	Author string `json:"-"`
	// From is the fork that holds Head, if any.
	From *Repo `json:"-"`
	// MergedBy and ClosedBy are the people who did so through the API.
	MergedBy, ClosedBy string `json:"-"`

	commit string
	closed bool
}

func (r *Repo) pull(number int64) *Pull {
	return find(r.pulls, func(p *Pull) bool { return int64(p.Number) == number })
}

func (r *Repo) addPull(ctx context.Context, pull *Pull) error {
	pull.Number = r.nextNumber()
	pull.From, pull.Author = cmp.Or(pull.From, r), cmp.Or(pull.Author, Maintainer)
	if err := r.followHead(ctx, pull); err != nil {
		return err
	}
	r.pulls = append(r.pulls, pull)
	return nil
}

// followHead brings refs/pull/N/head up to the head branch.
func (r *Repo) followHead(ctx context.Context, pull *Pull) error {
	if pull.commit = pull.From.Head(ctx, pull.Head); pull.commit == "" {
		return fmt.Errorf("%s has no branch %s", pull.From.FullName(), pull.Head)
	}
	return r.fetch(ctx, pull.From.git.Dir, pull.commit, fmt.Sprintf("refs/pull/%d/head", pull.Number))
}

func (r *Repo) diff(ctx context.Context, pull *Pull) ([]byte, error) {
	base := r.Head(ctx, pull.Base)
	if common, err := r.git.Line(ctx, "merge-base", base, pull.commit); err == nil {
		base = common
	}
	return r.git.Output(ctx, nil, "diff-tree", "-p", "--binary", "--find-renames", base, pull.commit)
}

func createPull(c *call) reply {
	var request struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if !c.decode(&request) {
		return badJSON()
	}
	// GitHub must be able to read both branches with the caller's token.
	if _, ok := c.permit("contents:read"); !ok {
		return invalid("not all refs are readable")
	}
	repo, head := c.repo, strings.TrimPrefix(request.Head, c.repo.Owner+":")
	same := func(p *Pull) bool { return !p.closed && p.From == repo && p.Head == head && p.Base == request.Base }
	switch {
	case request.Title == "" || utf8.RuneCountInString(request.Title) > maxTitleChars:
		return invalid("The title is empty or too long (maximum is %d characters)", maxTitleChars)
	case utf8.RuneCountInString(request.Body) > maxBodyChars:
		return invalid("Body is too long (maximum is %d characters)", maxBodyChars)
	case repo.Head(c.Context(), request.Base) == "" || repo.Head(c.Context(), head) == "":
		return invalid("Validation Failed")
	case find(repo.pulls, same) != nil:
		return invalid("A pull request already exists for %s:%s.", repo.Owner, head)
	case request.Draft && repo.NoDrafts:
		return invalid("Draft pull requests are not supported in this repository.")
	}
	pull := &Pull{Title: request.Title, Body: request.Body, Draft: request.Draft, Base: request.Base, Head: head, Author: Bot}
	if err := repo.addPull(c.Context(), pull); err != nil {
		return invalid("%v", err)
	}
	patch, err := repo.diff(c.Context(), pull)
	if err != nil {
		return invalid("%v", err)
	}
	pull.Patch = string(patch)
	return reply{http.StatusCreated, repo.pullJSON(c.Context(), pull)}
}

func getPull(c *call) reply {
	pull := c.repo.pull(c.number("pull_number"))
	if pull == nil {
		return notFound()
	}
	return reply{http.StatusOK, c.repo.pullJSON(c.Context(), pull)}
}

func listPulls(c *call) reply {
	query := c.URL.Query()
	state, head := cmp.Or(query.Get("state"), "open"), query.Get("head")
	pulls := filter(c.repo.pulls, func(p *Pull) bool {
		// A head without its owner filters nothing.
		return (state == "all" || state == p.state()) && p.Base == cmp.Or(query.Get("base"), p.Base) &&
			(!strings.Contains(head, ":") || head == p.label())
	})
	return reply{http.StatusOK, page(c, pulls, func(p *Pull) object { return c.repo.pullJSON(c.Context(), p) })}
}

func (p *Pull) label() string { return p.From.Owner + ":" + p.Head }

func (p *Pull) state() string {
	if p.closed {
		return "closed"
	}
	return "open"
}

func (r *Repo) pullJSON(ctx context.Context, p *Pull) object {
	url := r.url(fmt.Sprint("/pulls/", p.Number))
	side := func(repo *Repo, ref, sha string) object {
		return object{"label": repo.Owner + ":" + ref, "ref": ref, "sha": sha, "repo": repo.json(), "user": r.hub.userJSON(repo.Owner)}
	}
	var merger any
	if p.MergedBy != "" {
		merger = r.hub.userJSON(p.MergedBy)
	}
	return with(
		urls(url, "comments commits diff issue patch review_comment review_comments statuses"),
		each("assignee closed_at merge_commit_sha merged_at milestone auto_merge mergeable", nil),
		each("additions deletions changed_files comments commits review_comments", 0),
		each("locked maintainer_can_modify", false),
		r.hub.authorship(p.Author, int64(p.Number), url),
		object{
			"number": p.Number, "title": p.Title, "body": p.Body, "draft": p.Draft, "state": p.state(),
			"merged": p.MergedBy != "", "merged_by": merger, "node_id": r.pullNode(p),
			"html_url": r.webURL(fmt.Sprint("/pull/", p.Number)), "labels": []object{}, "mergeable_state": "unknown",
			"_links": each("comments commits statuses html issue review_comments review_comment self", object{"href": url}),
			"base":   side(r, p.Base, r.Head(ctx, p.Base)), "head": side(p.From, p.Head, p.commit),
		},
	)
}
