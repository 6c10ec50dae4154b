package lookup

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
)

const (
	pageSize = 100
	maxPages = 20
)

const githubJSON = "application/vnd.github+json"

// github reads a path below a repository.
func (c *Client) github(ctx context.Context, repo, path string, keep time.Duration, into any) error {
	return c.getJSON(ctx, c.about(ctx, repo, path, githubJSON, keep), into)
}

func (c *Client) about(ctx context.Context, repo, path, accept string, keep time.Duration) request {
	return request{url: "/repos/" + escape(repo) + path, github: true, accept: accept, keep: keep, isPublic: c.isPublic(ctx, repo)}
}

// isPublic asks once an hour for all who share the cache, and about a private repository once an hour for each.
func (c *Client) isPublic(ctx context.Context, repo string) bool {
	if c.PublicScope == "" || c.CacheDir == "" {
		return false
	}
	mark := c.cacheEntry(request{url: "public " + repo, isPublic: true})
	if _, isFresh := mark.load(briefly); isFresh {
		return true
	}
	var found struct{ Private *bool }
	err := c.getJSON(ctx, request{url: "/repos/" + escape(repo), github: true, accept: githubJSON, keep: briefly}, &found)
	isPublic := err == nil && found.Private != nil && !*found.Private
	if isPublic {
		mark.store(reply{})
	}
	return isPublic
}

// escape keeps text from a workflow from naming another endpoint.
func escape(path string) string {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
		if strings.Trim(part, ".") == "" {
			parts[i] = "-"
		}
	}
	return strings.Join(parts, "/")
}

// Archived implements [Source].
func (c *Client) Archived(ctx context.Context, repo string) (bool, error) {
	var reply struct{ Archived bool }
	err := c.github(ctx, repo, "", daily, &reply)
	return reply.Archived, err
}

// Refs implements [Source].
func (c *Client) Refs(ctx context.Context, repo string) (Refs, error) {
	refs := Refs{Tags: map[string]string{}, Branches: map[string]string{}}
	for kind, commits := range map[string]map[string]string{"tags": refs.Tags, "branches": refs.Branches} {
		for page, more := 1, true; more; page++ {
			if page > maxPages {
				refs.Truncated = true
				break
			}
			var reply []struct {
				Name   string
				Commit struct{ SHA string }
			}
			path := fmt.Sprintf("/%s?per_page=%d&page=%d", kind, pageSize, page)
			if err := c.github(ctx, repo, path, briefly, &reply); err != nil {
				return Refs{}, err
			}
			for _, ref := range reply {
				commits[ref.Name] = ref.Commit.SHA
			}
			more = len(reply) == pageSize
		}
	}
	return refs, nil
}

// Contains implements [Source].
func (c *Client) Contains(ctx context.Context, repo, tip, commit string) (bool, error) {
	var reply struct{ Status string }
	// Only the first page of a comparison carries its files, which can be megabytes.
	path := fmt.Sprintf("/compare/%s...%s?per_page=1&page=2", url.PathEscape(tip), url.PathEscape(commit))
	err := c.github(ctx, repo, path, daily, &reply)
	if errors.Is(err, ErrNotFound) {
		return false, nil // the two share no history
	}
	return reply.Status == "behind" || reply.Status == "identical", err
}

// Commit implements [Source].
func (c *Client) Commit(ctx context.Context, repo, hash string) (string, error) {
	var reply struct{ Object struct{ SHA string } }
	err := c.github(ctx, repo, "/git/tags/"+url.PathEscape(hash), weekly, &reply)
	if errors.Is(err, ErrNotFound) {
		return hash, nil
	}
	return reply.Object.SHA, err
}

// File implements [Source].
func (c *Client) File(ctx context.Context, repo, ref, path string) ([]byte, error) {
	keep := briefly
	if len(ref) == 40 && strings.Trim(ref, "0123456789abcdef") == "" {
		keep = weekly
	}
	file := fmt.Sprintf("/contents/%s?ref=%s", escape(path), url.QueryEscape(ref))
	return c.get(ctx, c.about(ctx, repo, file, "application/vnd.github.raw+json", keep))
}

// actionAdvisories asks GitHub, since OSV cannot order the versions of an action.
func (c *Client) actionAdvisories(ctx context.Context, action Package) ([]Advisory, error) {
	var reply []struct {
		ID              string `json:"ghsa_id"`
		Summary         string
		Severity        string
		Withdrawn       string `json:"withdrawn_at"`
		Vulnerabilities []struct {
			Package struct{ Name string }
			Patched string `json:"first_patched_version"`
		}
	}
	query := url.Values{"ecosystem": {"actions"}, "affects": {action.Name + "@" + action.Version}, "per_page": {"100"}}
	if err := c.getJSON(ctx, request{url: "/advisories?" + query.Encode(), github: true, accept: githubJSON, keep: briefly, isPublic: true}, &reply); err != nil {
		return nil, err
	}
	var advisories []Advisory
	for _, found := range reply {
		advisory := Advisory{ID: found.ID, Summary: found.Summary, Severity: severity(found.Severity)}
		for _, v := range found.Vulnerabilities {
			if v.Patched != "" && strings.EqualFold(v.Package.Name, action.Name) {
				advisory.Fixed = append(advisory.Fixed, v.Patched)
			}
		}
		if found.Withdrawn == "" {
			advisories = append(advisories, advisory)
		}
	}
	return advisories, nil
}

func severity(text string) string {
	text = strings.ToLower(text)
	switch text {
	case "moderate":
		return "medium"
	case "low", "medium", "high", "critical":
		return text
	default:
		return ""
	}
}
