package repair

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// An attempt is one run of a job on one tree.
type attempt struct {
	*runner.Result
	tree  *worktree.Tree
	calls []*watch.Call
	// root is where the sandbox has the repository.
	root string
	// lines are what the failed step printed, and failure what they say.
	lines   []string
	failure record.Triage
	// located is set once its suspects are known.
	located *location
	// watcher is nil unless the run was watched, and counted is set once its tests have been counted.
	watcher *testcount.Watcher
	counted *testCount
}

func (r *repairer) newAttempt(result *runner.Result, tree *worktree.Tree, calls []*watch.Call) *attempt {
	a := &attempt{Result: result, tree: tree, calls: calls, root: r.Workspace.Dir()}
	for _, step := range result.Leg.Steps {
		if dir := step.With.Get("path"); step.Uses.Name() == "actions/checkout" && step.With.Get("repository") == nil && !dir.HasExpr() {
			a.root = path.Join(a.root, dir.Text())
			break
		}
	}
	if step := result.FailedStep(); step >= 0 {
		log := result.Steps[step].Log
		_, output, _ := strings.Cut(log, "##[endgroup]\n")
		a.lines, a.failure = testlog.Lines(output), testlog.Of(log)
	}
	return a
}

func (r *repairer) watchedAttempt(result *runner.Result, tree *worktree.Tree, watcher *testcount.Watcher) *attempt {
	a := r.newAttempt(result, tree, watcher.Calls)
	a.watcher = watcher
	return a
}

// watching says whether a run keeps its calls and snapshots, which a later search for a patch needs.
type watching bool

const (
	watched   watching = true
	unwatched watching = false
)

// runJobs runs a plan's jobs on a tree, and shows each to done until that says to stop.
func (r *repairer) runJobs(ctx context.Context, workflow *pipeline.Workflow, job string, options runner.Options, mode watching, done func(*attempt) (stop bool)) error {
	watchers := map[*runner.Leg]*testcount.Watcher{}
	_, err := r.Workspace.RunWorkflow(ctx, workflow, runner.Plan{
		Job: job, SkipUnusedNeeds: true, UsualLegFirst: true,
		Options: func(leg *runner.Leg) runner.Options {
			if mode == watched {
				watchers[leg] = &testcount.Watcher{}
				options.Snapshots, options.KeepFailedState, options.Hooks = true, true, watchers[leg].Hooks()
			}
			return options
		},
		Done: func(result *runner.Result) bool {
			watcher := cmp.Or(watchers[result.Leg], &testcount.Watcher{})
			if watcher.Missed != "" {
				r.limit("Not every program that the job started was seen, so a fixer may have been missed: %s.", watcher.Missed)
			}
			return done(r.watchedAttempt(result, options.Tree, watcher))
		},
	})
	return err
}

// runLeg runs a leg from its start, after the jobs whose outputs or artifacts it takes.
// It returns the leg's run, or that of one of those jobs if it fails first.
func (r *repairer) runLeg(ctx context.Context, leg *runner.Leg, options runner.Options, mode watching) (*attempt, error) {
	last := &attempt{Result: &runner.Result{Leg: leg, Reason: "the job was not started again"}, tree: options.Tree}
	err := r.runJobs(ctx, leg.Caller.Workflow, leg.Name, options, mode, func(a *attempt) bool {
		blocksLeg := a.FailedStep() >= 0 && !a.Leg.MayFail
		stop := a.Leg.Name == leg.Name || blocksLeg
		if stop {
			last = a
		}
		return stop
	})
	return last, err
}

// failsOnItsOwn is false for a failure that the sandbox may have caused. A different
// toolchain is tolerated, since the evidence names the one that ran.
func (a *attempt) failsOnItsOwn() bool {
	blamesCode := a.Cause == runner.NoCause || a.Cause == runner.CauseSetUp
	return a.FailedStep() >= 0 && blamesCode
}

// trouble says why a run is not green.
func (a *attempt) trouble() string {
	if a.Conclusion != record.JobFailure || a.FailedStep() < 0 || a.failure.Cause == "" {
		return strings.TrimSuffix(a.Reason, ".")
	}
	return fmt.Sprintf("step \"%s\" failed with `%.200s`", a.Steps[a.FailedStep()].Name, a.failure.Cause)
}

// stepCalls are the calls that one step made.
func (a *attempt) stepCalls(step int) []*watch.Call {
	return slices.DeleteFunc(slices.Clone(a.calls), func(c *watch.Call) bool { return c.Step != step })
}

func (a *attempt) output() string { return strings.Join(a.lines, "\n") }

// linesBlamed are the places that the failed step names.
func (a *attempt) linesBlamed() (lines []spot) {
	for _, place := range testlog.Places(a.lines) {
		lines = append(lines, spot{place.File, place.Line})
	}
	return lines
}

var categoryOfCheck = map[ecosystem.Kind]record.Category{
	ecosystem.Test: record.CategoryTest, ecosystem.Lint: record.CategoryLint, ecosystem.Format: record.CategoryFormat,
	ecosystem.Type: record.CategoryType, ecosystem.Build: record.CategoryCompile,
}

// category falls back on the last check that the step called, since many fail without a word.
func (a *attempt) category() record.Category {
	if a.failure.Category == record.CategoryUnknown {
		for _, call := range slices.Backward(a.stepCalls(a.FailedStep())) {
			if check, ok := call.Check(); ok {
				return categoryOfCheck[check.Kind]
			}
		}
	}
	return cmp.Or(a.failure.Category, record.CategoryUnknown)
}

func (a *attempt) needsTidying() bool {
	return a.category() == record.CategoryFormat || a.category() == record.CategoryLint
}

// isDeterministic reports whether a failure of this kind is the same on every run of the same code.
func isDeterministic(category record.Category) bool {
	return slices.Contains([]record.Category{
		record.CategoryFormat, record.CategoryLint, record.CategoryType, record.CategoryCompile, record.CategoryDependency, record.CategoryConfig,
	}, category)
}

// inRepo turns a path of the sandbox into one of the repository.
func (a *attempt) inRepo(dir, name string) (string, bool) {
	if !path.IsAbs(name) {
		name = path.Join(dir, name)
	}
	rest, inside := strings.CutPrefix(path.Clean(name)+"/", a.root+"/")
	return path.Clean(rest), inside
}
