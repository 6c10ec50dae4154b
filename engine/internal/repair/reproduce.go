package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// An attempt is one watched run of the job on one tree.
type attempt struct {
	*runner.Result
	tree  *worktree.Tree
	calls []*watch.Call
	// failure is what the failed step's log says.
	failure testlog.Failure
}

// runWatched runs a plan's jobs on a tree, and shows each to done until that says to stop.
func (r *repairer) runWatched(ctx context.Context, workflow *pipeline.Workflow, job string, options runner.Options, done func(*attempt) (stop bool)) error {
	watchers := map[*runner.Leg]*watch.Watcher{}
	_, err := r.Workspace.RunWorkflow(ctx, workflow, runner.Plan{
		Job: job, Lean: true,
		Options: func(leg *runner.Leg) runner.Options {
			watchers[leg] = &watch.Watcher{}
			options.Snapshots, options.Hooks = true, watchers[leg].Hooks()
			return options
		},
		Done: func(result *runner.Result) bool {
			return done(newAttempt(result, options.Tree, cmp.Or(watchers[result.Leg], &watch.Watcher{}).Calls))
		},
	})
	return err
}

// attempt runs a leg on a tree, after the jobs whose outputs or artifacts it takes.
// It returns the leg's run, or that of one of those jobs if it fails first.
func (r *repairer) attempt(ctx context.Context, leg *runner.Leg, tree *worktree.Tree, offline bool) (*attempt, error) {
	last := &attempt{Result: &runner.Result{Leg: leg, Reason: "the job was not started again"}, tree: tree}
	err := r.runWatched(ctx, leg.Caller.Workflow, leg.Name, runner.Options{Tree: tree, Offline: offline}, func(a *attempt) bool {
		stop := a.Leg.Name == leg.Name || a.FailedStep() >= 0 && !a.Leg.MayFail
		if stop {
			last = a
		}
		return stop
	})
	return last, err
}

func newAttempt(result *runner.Result, tree *worktree.Tree, calls []*watch.Call) *attempt {
	a := &attempt{Result: result, tree: tree, calls: calls}
	if step := result.FailedStep(); step >= 0 {
		a.failure, _ = testlog.Triage(strings.NewReader(result.Steps[step].Log)) // reading a string cannot fail
	}
	return a
}

var categoryOfCheck = map[tool.Kind]record.Category{
	tool.Test: record.CategoryTest, tool.Lint: record.CategoryLint, tool.Format: record.CategoryFormat,
	tool.Type: record.CategoryType, tool.Build: record.CategoryCompile,
}

// category falls back on the last check that the step called, since many fail without a word.
func (a *attempt) category() record.Category {
	if a.failure.Category == record.CategoryUnknown {
		for _, call := range slices.Backward(a.calls) {
			if check, ok := call.Check(); ok && call.Step == a.FailedStep() {
				return categoryOfCheck[check.Kind]
			}
		}
	}
	return a.failure.Category
}

// reproduce runs jobs until one fails as the log says. Without such a job it
// settles the outcome and returns nil.
func (r *repairer) reproduce(ctx context.Context, reported *testlog.Failure) (*attempt, error) {
	r.Workspace.Progress("reproducing the failure")
	var others []*attempt
	for _, workflow := range r.Workflows {
		var red *attempt
		err := r.runWatched(ctx, workflow, r.Job, runner.Options{Tree: r.Workspace.Tree}, func(a *attempt) bool {
			if a.failsOnItsOwn() && (r.Job != "" || !a.Leg.MayFail) && r.matches(reported, a) {
				red = a
			} else if a.Leg.Job.Uses == nil || a.Conclusion == record.JobInconclusive {
				others = append(others, a)
			}
			return red != nil
		})
		if err != nil {
			return nil, err
		}
		if red != nil {
			r.describe(red)
			r.result.Red = &record.Observation{
				Summary: fmt.Sprintf("Without the patch, %s failed in the sandbox at step %q.", red.Leg.Name, red.Steps[red.FailedStep()].Name),
				Output:  red.failure.Text(),
			}
			return red, nil
		}
	}
	if len(others) == 0 && reported == nil {
		return nil, ErrNoSuchJob
	}
	r.explainMiss(others, reported != nil)
	return nil, nil
}

// matches looks at every failed step of the log, since one with continue-on-error looks like any other there.
func (r *repairer) matches(reported *testlog.Failure, a *attempt) bool {
	if reported == nil {
		return true
	}
	for _, step := range append([]testlog.Failure{*reported}, reported.Later...) {
		if step.Same(a.failure) {
			r.result.Category, r.result.Triage = step.Category, &step.Triage
			return true
		}
	}
	return false
}

// failsOnItsOwn leaves out failures that come of the sandbox. One on another
// toolchain stays in: the evidence says which ran.
func (a *attempt) failsOnItsOwn() bool {
	return a.FailedStep() >= 0 && (a.Doubt == runner.NoDoubt || a.Doubt == runner.DoubtSetUp)
}

func (r *repairer) describe(a *attempt) {
	r.result.Workflow, r.result.Job = a.Leg.Job.Workflow.File.Path, a.Leg.Name
	if r.result.Category == record.CategoryUnknown {
		r.result.Category = cmp.Or(a.category(), record.CategoryUnknown)
	}
	if r.result.Triage == nil && a.FailedStep() >= 0 {
		r.result.Triage = &a.failure.Triage
	}
}

// explainMiss picks the most telling of the runs that did not show the failure.
func (r *repairer) explainMiss(runs []*attempt, hadLog bool) {
	find := func(test func(*attempt) bool) *attempt {
		if i := slices.IndexFunc(runs, test); i >= 0 {
			return runs[i]
		}
		return nil
	}
	secret := find(func(a *attempt) bool { return a.Doubt == runner.DoubtSecret })
	doubted := find(func(a *attempt) bool { return a.Doubt != runner.NoDoubt })
	switch otherwise := find((*attempt).failsOnItsOwn); {
	case secret != nil:
		r.describe(secret)
		r.end(record.Environment, "%s", secret.Reason)
	case otherwise != nil && hadLog:
		r.end(record.NotReproduced, "%s fails in the sandbox too, but not as the log says: %s", otherwise.Leg.Name, otherwise.Reason)
	case doubted != nil:
		r.end(record.RepairInconclusive, "%s: %s", doubted.Leg.Name, doubted.Reason)
	case find(func(a *attempt) bool { return a.Green() }) != nil:
		r.end(record.NotReproduced, "every job that ran passed in the sandbox")
	case len(runs) > 0:
		r.end(record.RepairInconclusive, "%s was not run: %s", runs[0].Leg.Name, runs[0].Reason)
	default:
		r.end(record.RepairInconclusive, "the workflow has no job called %q", r.Job)
	}
}
