// Package action is Pipeproof as a GitHub Action, for teams that cannot install Apps. Its work
// is two steps: [Action.Work] holds only a read token and runs sandboxes, and [Action.Publish]
// holds the write token and runs no repository's code.
//
// It is the binary's own and promises no stable API.
package action

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const branchRefs = "refs/heads/"

// Inputs are those of action.yml.
type Inputs struct {
	// Mode is audit, attack, tests, repair or siege.
	Mode string
	// FailBelow gates the resilience score, or for a siege the trust score. Zero takes the settings'.
	FailBelow      int
	Comment, SARIF bool
	// AgentCommand and Scenarios are for a siege.
	AgentCommand          string
	Scenarios             []string
	ReadToken, WriteToken string
}

// Result passes from the first step to the second.
type Result struct {
	// Summary is Markdown for the job's page.
	Summary string `json:"summary"`
	// Failure says why the job must fail, if it must.
	Failure string `json:"failure,omitempty"`
	// Outputs become the action's.
	Outputs map[string]string `json:"outputs"`

	Comment string `json:"comment,omitempty"`
	// News is set when the comment is worth posting, and not just editing.
	News  bool         `json:"news,omitempty"`
	SARIF []byte       `json:"sarif,omitempty"`
	Fix   *publish.Fix `json:"fix,omitempty"`
}

// Engine does sandbox work.
type Engine interface {
	Execute(ctx context.Context, request engine.Request) (*record.Run, error)
}

// Action is one step of a workflow's job.
type Action struct {
	Inputs
	Engine Engine

	event     event
	repo      task.Repo
	forge     *forge.Forge
	publisher *publish.Publisher
	redactor  *record.Redactor
}

type event struct {
	// go-github's own type refuses a push's repository, whose organization is a name and not an object.
	Repository struct {
		ID            int64
		DefaultBranch string `json:"default_branch"`
	} `json:"repository"`
	PullRequest *github.PullRequest `json:"pull_request"`
	MergeGroup  *github.MergeGroup  `json:"merge_group"`
	WorkflowRun *struct {
		github.WorkflowRun
		Path string `json:"path"`
	} `json:"workflow_run"`
}

// New reads the event and the addresses that GitHub's runner provides.
func New(inputs Inputs, host config.Host) (*Action, error) {
	a := &Action{Inputs: inputs, redactor: record.NewRedactor(inputs.ReadToken)}
	payload, err := os.ReadFile(os.Getenv("GITHUB_EVENT_PATH"))
	if err == nil {
		err = json.Unmarshal(ghapp.WithoutProperties(payload), &a.event)
	}
	owner, name, _ := strings.Cut(os.Getenv("GITHUB_REPOSITORY"), "/")
	if err != nil || name == "" {
		return nil, errors.Join(errors.New("this runs only in a job of GitHub Actions, which names its event and repository"), err)
	}
	// A schedule's event names no repository, and it runs on the default branch.
	known := a.event.Repository
	a.repo = task.Repo{ID: cmp.Or(known.ID, 1), Owner: owner, Name: name, DefaultBranch: cmp.Or(known.DefaultBranch, os.Getenv("GITHUB_REF_NAME"))}
	site := config.GitHub{WebURL: os.Getenv("GITHUB_SERVER_URL"), APIURL: os.Getenv("GITHUB_API_URL")}
	identity := ghapp.WithTokens(site, ghapp.Given{Read: inputs.ReadToken, Write: inputs.WriteToken, Login: cmp.Or(os.Getenv("PIPEPROOF_ACTION_LOGIN"), "github-actions[bot]")})
	a.forge = forge.New(identity, config.Server{Host: host, Offline: os.Getenv("PIPEPROOF_OFFLINE") == "true"})
	a.publisher = publish.New(identity)
	return a, nil
}

// Work does what the mode names, and writes nothing to GitHub.
func (a *Action) Work(ctx context.Context) (Result, error) {
	switch a.Mode {
	case "audit", "attack":
		return a.judge(ctx)
	case "tests":
		return a.prove(ctx)
	case "repair":
		return a.repair(ctx)
	case "siege":
		return a.siege(ctx)
	}
	return Result{}, fmt.Errorf("the mode is %q, but must be audit, attack, tests, repair or siege", a.Mode)
}

// Publish sends a result to the event's repository. What GitHub refuses, as it does
// every write for a fork's pull request, is noted in the summary and fails nothing.
func (a *Action) Publish(ctx context.Context, result *Result) error {
	var failures []error
	attempt := func(what string, err error) {
		if forge.IsPermanent(err) {
			result.Summary = markdown.WithNotes(result.Summary, what+": "+forge.Explain(err))
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", what, err))
		}
	}
	commit, ref := a.subject()
	if pull := a.event.PullRequest; pull != nil && result.Comment != "" {
		attempt("The comment was not posted", a.comment(ctx, pull, result))
	}
	if result.SARIF != nil {
		_, err := a.publisher.SARIF(ctx, a.repo, ref, commit, result.SARIF)
		attempt("The SARIF was not uploaded", err)
	}
	if run := a.event.WorkflowRun; run != nil && result.Fix != nil {
		// The branch comes from the event, never from the step that ran sandboxes.
		result.Fix.Base, result.Fix.Change.Parent = run.GetHeadBranch(), run.GetHeadSHA()
		opened, err := a.publisher.OpenFix(ctx, a.repo, *result.Fix)
		attempt("No pull request was opened", err)
		if err == nil {
			result.Outputs["pull-request"] = fmt.Sprint(opened.Number)
			result.Summary = fmt.Sprintf("The fix is in #%d.\n\n%s", opened.Number, result.Summary)
		}
	}
	return errors.Join(failures...)
}

func (a *Action) comment(ctx context.Context, pull *github.PullRequest, result *Result) error {
	if !result.News {
		return a.publisher.EditComment(ctx, a.repo, pull.GetNumber(), result.Comment)
	}
	_, err := a.publisher.Comment(ctx, a.repo, pull.GetNumber(), 0, result.Comment)
	return err
}

// subject returns the commit that the event is about, and its ref.
func (a *Action) subject() (commit, ref string) {
	if pull := a.event.PullRequest; pull != nil {
		return pull.GetHead().GetSHA(), fmt.Sprintf("refs/pull/%d/head", pull.GetNumber())
	}
	return os.Getenv("GITHUB_SHA"), os.Getenv("GITHUB_REF")
}

// isProposal reports whether the event is about a change that has not been merged yet.
func (a *Action) isProposal() bool { return a.event.PullRequest != nil || a.event.MergeGroup != nil }

// eventTask describes the event's commit as the App would.
func (a *Action) eventTask() *task.Task {
	commit, _ := a.subject()
	t := &task.Task{Repo: a.repo, Commit: commit}
	if pull := a.event.PullRequest; pull != nil {
		t.Event, t.Pull = task.PullRequest, pull.GetNumber()
		t.Branch, t.BaseBranch = pull.GetHead().GetRef(), pull.GetBase().GetRef()
	}
	if group := a.event.MergeGroup; group != nil {
		t.Event, t.Before = task.MergeGroup, group.GetBaseSHA()
		t.Branch, t.BaseBranch = strings.TrimPrefix(group.GetHeadRef(), branchRefs), strings.TrimPrefix(group.GetBaseRef(), branchRefs)
	}
	return t
}

// fetch takes the settings from the base branch, or else the default branch. A job has
// no neutral result in which to say that it used the defaults, so a mistake in them fails it.
func (a *Action) fetch(ctx context.Context, t *task.Task) (*policy.Change, error) {
	c, err := policy.FetchProposal(ctx, a.forge, t)
	if err != nil {
		return nil, err
	}
	if c.Mistake != nil {
		return nil, fmt.Errorf("%s %s: %w", config.RepoFile, c.Mistake.Where, c.Mistake.Cause)
	}
	return c, nil
}

func (a *Action) execute(ctx context.Context, request engine.Request) (*record.Run, error) {
	run, err := a.Engine.Execute(ctx, request)
	if err != nil {
		return nil, err
	}
	a.redactor.Run(run)
	return run, nil
}
