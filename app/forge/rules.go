package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
)

// Branch returns the commit that a branch is at, and the checks that rulesets and classic
// protection require of it. Rules that GitHub refuses to show, as on a plan without them, require none.
func (f *Forge) Branch(ctx context.Context, repo task.Repo, branch string) (head string, required []string, err error) {
	if head, required, err = f.protectedBranch(ctx, repo, branch); err != nil {
		return "", nil, err
	}
	more, err := f.rulesetChecks(ctx, repo, branch)
	if err != nil && !IsPermanent(err) {
		return "", nil, err
	}
	return head, append(more, required...), nil
}

// branchRule takes a rule of any type. go-github's GetRulesForBranch fails on
// the whole list when one type is newer than the library.
type branchRule struct {
	Parameters struct {
		Checks []struct{ Context string } `json:"required_status_checks"`
	}
}

func (f *Forge) rulesetChecks(ctx context.Context, repo task.Repo, branch string) (checks []string, err error) {
	err = f.read(ctx, repo, "metadata", "the rules of branch "+branch, func(client *github.Client) error {
		rules, err := ghapp.All(func(page github.ListOptions) (rules []branchRule, response *github.Response, err error) {
			path := fmt.Sprintf("repos/%s/rules/branches/%s?per_page=%d&page=%d", repo.FullName(), url.PathEscape(branch), page.PerPage, page.Page)
			request, err := client.NewRequest(http.MethodGet, path, nil)
			if err != nil {
				return nil, nil, err
			}
			response, err = client.Do(ctx, request, &rules)
			return rules, response, err
		})
		for _, rule := range rules {
			for _, check := range rule.Parameters.Checks {
				checks = append(checks, check.Context)
			}
		}
		return err
	})
	return checks, err
}

// protectedBranch reads the summary that comes with a branch, since the
// protection itself needs the administration permission.
func (f *Forge) protectedBranch(ctx context.Context, repo task.Repo, branch string) (head string, required []string, err error) {
	var found struct {
		Commit     struct{ SHA string }
		Protection struct {
			Required struct {
				Level    string `json:"enforcement_level"`
				Contexts []string
			} `json:"required_status_checks"`
		}
	}
	err = f.read(ctx, repo, "contents", "branch "+branch, func(client *github.Client) error {
		return ghapp.Call(ctx, client, http.MethodGet, fmt.Sprintf("repos/%s/branches/%s", repo.FullName(), url.PathEscape(branch)), nil, &found)
	})
	if found.Protection.Required.Level == "off" {
		return found.Commit.SHA, nil, err
	}
	return found.Commit.SHA, found.Protection.Required.Contexts, err
}
