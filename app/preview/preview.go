// Package preview runs the real App against the local GitHub, to show what it
// would post. It is the binary's own and promises no stable API.
package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

const (
	// The local GitHub has no outages to wait out.
	firstRetry = 100 * time.Millisecond
	owner      = "preview"
)

// Options say how to run a [Stage].
type Options struct {
	Engine executor.Engine
	Models func(context.Context) (config.Models, error)
	// Log gets the App's log, from LogLevel up.
	Log      io.Writer
	LogLevel string
	// Progress is told of each step.
	Progress func(message string)
}

// Stage is an App with its own GitHub, database and mirrors, all temporary. It
// shares nothing with a server that runs on the same machine.
type Stage struct {
	options Options
	folder  *sandbox.Scratch
	hub     *fakehub.Hub
	db      *localpg.Server
	app     *app.App
}

// Result is what the local GitHub received.
type Result struct {
	Schema int `json:"schema"`
	fakehub.Activity
	// Jobs are the pull request's own, when they were run.
	Jobs []record.Job `json:"jobs,omitzero"`
}

// Start sets a stage.
func Start(ctx context.Context, options Options) (*Stage, error) {
	folder, err := sandbox.NewTemporary("pipeproof-preview-")
	if err != nil {
		return nil, err
	}
	s := &Stage{options: options, folder: folder}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Stage) start(ctx context.Context) (err error) {
	s.options.Progress("Starting Postgres, a local GitHub and the App")
	if s.db, err = localpg.OpenTemporary(ctx); err != nil {
		return err
	}
	if s.hub, err = fakehub.Start(fakehub.Options{Dir: filepath.Join(s.folder.Dir, "github"), Permissions: app.Permissions()}); err != nil {
		return err
	}
	s.app, err = app.Start(ctx, app.Options{
		Addr: "127.0.0.1:0", Engine: s.options.Engine, Models: s.options.Models, Log: s.options.Log,
		Settings: config.Server{
			Host:        config.Host{DataDir: s.folder.Dir, CacheDir: s.folder.Dir},
			DatabaseURL: s.db.URL("postgres"),
			LogLevel:    s.options.LogLevel,
			Pace:        firstRetry,
			Operators:   []string{fakehub.Maintainer},
			// The local GitHub knows no other repositories to ask about.
			Offline: true,
			GitHub: config.GitHub{
				WebURL: s.hub.URL, APIURL: s.hub.URL,
				AppID: fakehub.AppID, PrivateKey: s.hub.PrivateKey(), WebhookSecret: s.hub.WebhookSecret,
				ClientID: fakehub.ClientID, ClientSecret: s.hub.ClientSecret,
			},
		},
	})
	if err != nil {
		return err
	}
	s.hub.SetWebhookURL(s.app.URL + app.WebhookRoute)
	s.hub.SetCallbackURL(s.app.URL + app.SignInRoute)
	return nil
}

// Close stops everything and removes its files.
func (s *Stage) Close() (err error) {
	if s.app != nil {
		err = s.app.Close()
	}
	if s.hub != nil {
		err = errors.Join(err, s.hub.Close())
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return errors.Join(err, s.folder.Close())
}

// Play opens a pull request for a change. With runJobs it then runs the change's
// jobs, and reports them as GitHub would.
func (s *Stage) Play(ctx context.Context, change Change, runJobs bool) (*Result, error) {
	repo, err := s.createRepo(ctx, change.identity, change.name, change.base.branch)
	if err != nil {
		return nil, err
	}
	for _, side := range []side{change.base, change.head} {
		if err := repo.Import(ctx, change.gitDir, side.commit, side.branch); err != nil {
			return nil, fmt.Errorf("copy %s: %w", side.branch, err)
		}
	}
	return s.play(ctx, repo, change.head.branch, runJobs)
}

// createRepo derives the repository's ID from its identity, so that its build
// caches are warm the next time.
func (s *Stage) createRepo(ctx context.Context, identity, name, branch string) (*fakehub.Repo, error) {
	var id int64
	if _, err := fmt.Sscanf(record.Fingerprint(identity), "%12x", &id); err != nil {
		return nil, err
	}
	return s.hub.CreateRepo(ctx, fakehub.RepoOptions{ID: id, Owner: owner, Name: name, DefaultBranch: branch, Private: true})
}

func (s *Stage) play(ctx context.Context, repo *fakehub.Repo, branch string, runJobs bool) (*Result, error) {
	s.options.Progress(fmt.Sprintf("Opening a pull request from %s into %s", branch, repo.DefaultBranch))
	earlierTokens := len(repo.Activity().Tokens)
	number, err := repo.OpenPull(ctx, fakehub.Pull{Head: branch})
	if err != nil {
		return nil, err
	}
	if err := s.app.WaitIdle(ctx); err != nil {
		return nil, err
	}
	result := &Result{Schema: record.Schema}
	if runJobs {
		if result.Jobs, err = s.runJobs(ctx, repo, branch, number); err != nil {
			return nil, err
		}
		if err := s.app.WaitIdle(ctx); err != nil {
			return nil, err
		}
	}
	result.Activity = repo.Activity()
	result.Tokens = result.Tokens[earlierTokens:]
	return result, nil
}

// runJobs stands in for GitHub Actions.
func (s *Stage) runJobs(ctx context.Context, repo *fakehub.Repo, branch string, number int) ([]record.Job, error) {
	s.options.Progress("Running the pull request's jobs")
	base := repo.Head(ctx, repo.DefaultBranch)
	run, err := s.options.Engine.Execute(ctx, engine.Request{
		Kind:       record.KindRun,
		Source:     engine.Source{Dir: repo.Git().Dir, Commit: repo.Head(ctx, branch)},
		Repository: repo.FullName(),
		CacheScope: policy.CacheScope(task.Repo{ID: repo.ID, Owner: repo.Owner, Name: repo.Name}, task.PullLane(number)),
		Settings:   settingsAt(ctx, repo.Git(), base),
		Trigger:    engine.Trigger{Event: task.PullRequest, Branch: branch, BaseBranch: repo.DefaultBranch, BaseCommit: base, Number: number},
	})
	if err != nil {
		return nil, err
	}
	run.Jobs = slices.DeleteFunc(run.Jobs, onlyCalls)
	for _, finished := range workflowRuns(run.Jobs) {
		finished.Pull = number
		if err := repo.FinishRun(ctx, *finished); err != nil {
			return nil, err
		}
	}
	ran := []record.Job{}
	for _, job := range run.Jobs {
		job.Log = ""
		ran = append(ran, job)
	}
	return ran, nil
}

// onlyCalls reports whether a job stands for a called workflow's jobs, which have
// the logs and the failures. One that could not call it still has that to tell.
func onlyCalls(job record.Job) bool {
	return job.Calls != "" && job.Conclusion != record.JobInconclusive
}

// settingsAt gives the defaults for a missing or mistaken file. The audit's check
// reports a mistake.
func settingsAt(ctx context.Context, git hostgit.Repo, commit string) config.Repo {
	content, _, _ := forge.Mirror{Repo: git}.File(ctx, commit, config.RepoFile, config.MaxRepoBytes+1)
	settings, _ := config.ParseRepo(content)
	return settings
}

func workflowRuns(ran []record.Job) []*fakehub.WorkflowRun {
	var runs []*fakehub.WorkflowRun
	byPath := map[string]*fakehub.WorkflowRun{}
	for _, job := range ran {
		if byPath[job.Workflow] == nil {
			byPath[job.Workflow] = &fakehub.WorkflowRun{Path: job.Workflow}
			runs = append(runs, byPath[job.Workflow])
		}
		reported := fakehub.Job{Name: job.Name, Conclusion: conclusion(job.Conclusion), Log: job.Log}
		for _, step := range job.Steps {
			reported.Steps = append(reported.Steps, fakehub.Step{Name: step.Name, Conclusion: conclusion(step.Conclusion)})
		}
		byPath[job.Workflow].Jobs = append(byPath[job.Workflow].Jobs, reported)
	}
	return runs
}

// conclusion reports what could not be run here as skipped, not as failed.
func conclusion(c record.Conclusion) string {
	if c == record.JobInconclusive {
		return record.JobSkipped.String()
	}
	return c.String()
}
