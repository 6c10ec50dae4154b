package jobs_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// These tests drive the whole App with the real audit. Only sandbox work is
// scripted, so that they can make it block, fail or panic.

func TestMain(m *testing.M) { apptest.Main(m) }

const (
	ciFile = ".github/workflows/ci.yml"

	healthy = "go test ./..."
	// injected is a high static finding.
	injected = `echo "${{ github.event.issue.title }}"`
	// swallowing is a command that only the scripted attack finds fault with.
	swallowing = "./swallow.sh"
	swallowed  = "The job stayed green although its tests failed."
	alreadyRed = "./red.sh"
	// fetching is a command that one hiccup fails.
	fetching = "./fetch.sh"

	repoRoute = " /repos/{owner}/{repo}"
)

// ci returns a workflow that runs the commands, from line 10 on.
func ci(commands ...string) fakehub.Files {
	text := "name: CI\non: [push, pull_request, issues]\npermissions:\n  contents: read\njobs:\n  test:\n" +
		"    runs-on: ubuntu-latest\n    timeout-minutes: 5\n    steps:"
	return fakehub.Files{ciFile: strings.Join(append([]string{text}, commands...), "\n      - run: ") + "\n"}
}

func with(files fakehub.Files, path, content string) fakehub.Files {
	files[path] = content
	return files
}

func readme(text string) fakehub.Files { return fakehub.Files{"README.md": text} }

// grant changes one of the App's permissions. An empty level takes it away.
func grant(w *apptest.World, name, level string) {
	permissions := app.Permissions()
	if permissions[name] = level; level == "" {
		delete(permissions, name)
	}
	w.Hub.SetPermissions(permissions)
}

type scripted struct {
	// before runs first, and its error is the request's.
	before func(context.Context, engine.Request) error
	repair func(engine.Request) record.Repair

	mu       sync.Mutex
	requests []engine.Request
}

func start(t *testing.T, e *scripted, main fakehub.Files, adjust ...func(*config.Server)) *apptest.World {
	t.Parallel()
	return apptest.Start(t, e, main, adjust...)
}

func (e *scripted) Execute(ctx context.Context, request engine.Request) (*record.Run, error) {
	e.mu.Lock()
	e.requests = append(e.requests, request)
	e.mu.Unlock()
	if e.before != nil {
		if err := e.before(ctx, request); err != nil {
			return nil, err
		}
	}
	run := record.New(request.Kind)
	if request.Kind == record.KindRepair {
		run.Repair = new(e.repair(request))
		return run.Finish(), nil
	}
	if request.Kind == record.KindSolve {
		run.Search = solved(ctx, request)
		return run.Finish(), nil
	}
	if request.Kind == record.KindHarden {
		run.Hardening = hardened(request)
		return run.Finish(), nil
	}
	if request.Kind == record.KindProve {
		return scriptedProof(ctx, request, run)
	}
	if request.Kind == record.KindValidate {
		run.Threats = []record.Threat{{Title: "Tests are ignored", Verdict: record.ThreatPass, Reason: "the job went red"}, {Title: "A laptop is stolen"}}
		return run.Finish(), nil
	}
	run.Events = []record.Event{{Message: "test: success"}}
	run.Jobs = []record.Job{
		{ID: "test", Conclusion: record.JobSuccess, Inputs: "test's", Log: "ok"},
		{ID: "deploy", Conclusion: record.JobSkipped, Inputs: "deploy's"},
	}
	workflow, err := hostgit.Repo{Dir: request.Source.Dir}.Line(ctx, "grep", "-h", "", request.Source.Commit, "--", ciFile, "Makefile")
	experiment := record.Experiment{Agent: record.FalseGreen, Workflow: ciFile, Job: "test", Fault: "the tests fail", Verdict: record.Held}
	if strings.Contains(workflow, swallowing) {
		experiment.Verdict, experiment.Finding = record.Broke, "swallow"
		run.Findings = append(run.Findings, record.Finding{
			Rule: "masked-exit-code", Agent: record.FalseGreen, Severity: record.High, Evidence: record.Proved,
			File: ciFile, Line: 10, Job: "test", Message: "A failure is hidden.", Proof: swallowed, Fingerprint: "swallow",
		})
	}
	if strings.Contains(workflow, fetching) {
		run.Findings = append(run.Findings, record.Finding{
			Rule: "unretried-request", Agent: record.Network, Severity: record.Low, Evidence: record.Proved,
			File: ciFile, Line: 10, Job: "test", Message: "One 503 fails the job.", Fingerprint: "hiccup",
		})
	}
	if strings.Contains(workflow, alreadyRed) {
		experiment.Verdict, experiment.RedControl, experiment.Reason = record.Inconclusive, true, "the control run was red"
	}
	run.Experiments = append(run.Experiments, experiment)
	run.Score = record.ScoreOf(run.Findings, run.Experiments)
	return run.Finish(), err
}

func (e *scripted) seen() []engine.Request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.requests)
}

// blocked returns an engine whose work waits until release is called.
func blocked() (e *scripted, release func()) {
	gate := make(chan struct{})
	return &scripted{before: func(ctx context.Context, _ engine.Request) error {
		select {
		case <-gate:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}, func() { close(gate) }
}

// awaitSandbox waits until the audit is published and sandbox work has begun.
func awaitSandbox(w *apptest.World, e *scripted) {
	w.Await("sandbox work", func() bool { return len(e.seen()) > 0 && w.Check(record.KindAudit).Conclusion != "" })
}

// conclusions lists a commit's checks as "kind conclusion", oldest first.
func conclusions(activity fakehub.Activity, commit string) []string {
	var all []string
	for _, run := range activity.CheckRuns {
		if run.Commit == commit {
			all = append(all, fmt.Sprint(strings.TrimPrefix(run.Name, "Pipeproof / "), " ", run.Conclusion))
		}
	}
	return all
}
