package baseline

import (
	"context"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// A Change is a fault in some of the project's files, and the runs that get to judge it.
type Change struct {
	// Files holds the new text of each.
	Files  map[string]string
	Starts []Start
	// EveryLeg also runs the legs that differ only in a version.
	EveryLeg bool
	// Hooks are added to each run.
	Hooks runner.Hooks
}

// A Verdict is what came of a change.
type Verdict struct {
	// Blocker is a leg that went red and may not fail, and Tolerated one that may.
	Blocker, Tolerated *runner.Result
	// Control is the Blocker's run with no fault. It is nil for a job that was left out.
	Control *Control
	// Doubts say why GitHub might stop the change although nothing did so here.
	Doubts []Doubt
}

// Try runs a change through the pipeline, until a job stops it.
func (b *Baseline) Try(ctx context.Context, change Change) (Verdict, error) {
	tree, err := b.Workspace.Tree.With(ctx, change.Files)
	if err != nil {
		return Verdict{}, err
	}
	t := &trial{Baseline: b, Change: change, tree: tree, results: map[string]*runner.Result{}}
	// Most faults are noticed by a job that was seen to test, so those go first.
	for _, c := range b.Controls {
		isStarted := slices.ContainsFunc(c.starts, func(s Start) bool { return slices.Contains(change.Starts, s) })
		if !isStarted || len(c.Tests()) == 0 || c.Leg.MayFail {
			continue
		}
		result, err := t.standIn(ctx, c.Leg)
		if err != nil || result != nil && t.judge(result) {
			return t.verdict, err
		}
	}
	var all []*runner.Result
	for _, start := range change.Starts {
		plan := start.Plan()
		plan.Instead, plan.Options, plan.Done, plan.Quiet = t.standIn, t.options, t.judge, true
		plan.Given = func(job *pipeline.Job) *runner.Given {
			if b.passesOver(start, job) || t.wasNotReadBy(job) {
				return &runner.Given{}
			}
			return nil
		}
		results, err := b.Workspace.RunWorkflow(ctx, start.Workflow, plan)
		if err != nil || t.verdict.Blocker != nil {
			return t.verdict, err
		}
		all = append(all, results...)
	}
	t.verdict.Doubts = b.doubtsAbout(all, change.EveryLeg)
	return t.verdict, nil
}

// A trial is one change on its way through the pipeline.
type trial struct {
	*Baseline
	Change
	tree *worktree.Tree
	// results holds what each group of legs made of the change.
	results map[string]*runner.Result
	verdict Verdict
}

// wasNotReadBy reports whether a job with no control run is known to open none of the changed files.
func (t *trial) wasNotReadBy(job *pipeline.Job) bool {
	read := t.ReadEarlier[job]
	isChanged := func(name string) bool { return t.Files[name] != "" }
	return len(read) > 0 && len(job.Dependents()) == 0 && !slices.ContainsFunc(read, isChanged)
}

func (t *trial) groupOf(leg *runner.Leg) string {
	if t.EveryLeg {
		return leg.Outline().Key + leg.Name
	}
	if control := t.byOutline[leg.Outline().Key]; control != nil {
		leg = control.Leg
	}
	return leg.Outline().Key
}

// standIn returns nil for a leg that must run from its start.
func (t *trial) standIn(ctx context.Context, leg *runner.Leg) (result *runner.Result, err error) {
	group, control := t.groupOf(leg), t.byOutline[leg.Outline().Key]
	switch {
	case t.results[group] != nil:
		return t.results[group], nil
	case control == nil, t.EveryLeg && control.Leg.Name != leg.Name:
		return nil, nil
	case !control.Green():
		return control.Result, nil
	case control.dependsOnOthers():
		return nil, nil
	}
	t.results[group], err = control.RunChanged(ctx, t.Files, &watch.Watcher{}, t.Hooks)
	return t.results[group], err
}

// dependsOnOthers holds for a leg whose snapshots may not be what a changed commit leads to: it takes
// something from another job, or works out what to do, as a filter on the changed files does.
func (c *Control) dependsOnOthers() bool {
	takesFiles := slices.ContainsFunc(c.Fetched, func(h runner.Handover) bool { return h.From != c.Leg })
	return takesFiles || c.Leg.Job.Outputs != nil || slices.ContainsFunc(c.Reads, func(read runner.Read) bool {
		decidesAStep := read.Condition && strings.Contains(read.Path, ".outputs.") && !strings.HasSuffix(read.Path, ".cache-hit")
		return decidesAStep || strings.HasPrefix(read.Path, "needs.")
	})
}

func (t *trial) options(leg *runner.Leg) runner.Options {
	watcher := &watch.Watcher{}
	options := runner.Options{Tree: t.tree, Hooks: runner.Join(watcher.Hooks(), t.Hooks)}
	if control := t.byOutline[leg.Outline().Key]; control != nil {
		watcher.Forgive, options.Patience = control.linters(), control.patience()
	}
	return options
}

// judge notes a result, and reports whether it stops the change.
func (t *trial) judge(result *runner.Result) bool {
	if len(result.Steps) > 0 {
		t.results[t.groupOf(result.Leg)] = result
	}
	control := t.byOutline[result.Leg.Outline().Key]
	wasGreen := t.leftOut[result.Leg.Caller] || control != nil && control.Green()
	switch {
	case !wasGreen || !control.FailsWhenRun(result):
	case result.Leg.MayFail:
		t.verdict.Tolerated = result
	default:
		t.verdict.Blocker, t.verdict.Control = result, control
	}
	return t.verdict.Blocker != nil
}

// FailsWhenRun holds for a job that went red by running the code, and not by a complaint of its form.
// The control is the job's green run, and is nil for a job that was left out.
func (c *Control) FailsWhenRun(result *runner.Result) bool {
	if result.FailedStep() < 0 {
		return false
	}
	failure := testlog.Of(result.Steps[result.FailedStep()].Log)
	if result.Cause == runner.CauseNetwork {
		// Some tests ask for a host that does not exist, and expect the error.
		testsFailed := failure.Category == record.CategoryTest || len(failure.Tests) > 0
		return testsFailed && c != nil && c.wasRefusedAll(result.Refused)
	}
	// A made-up value explains a failure that comes from nowhere, but this job was green with the same one.
	isRed := result.Conclusion == record.JobFailure || result.Cause == runner.CauseSetUp
	return isRed && !slices.Contains([]record.Category{record.CategoryFormat, record.CategoryLint, record.CategoryType, record.CategoryCompile}, failure.Category)
}

// wasRefusedAll reports whether the control did without each of the hosts too.
func (c *Control) wasRefusedAll(refusals []egress.Refusal) bool {
	return !slices.ContainsFunc(refusals, func(refusal egress.Refusal) bool {
		return !slices.ContainsFunc(c.Refused, func(own egress.Refusal) bool { return own.Host == refusal.Host })
	})
}

// jobsOf lists the jobs of some workflows.
func jobsOf(workflows []*pipeline.Workflow) (jobs []*pipeline.Job) {
	for _, workflow := range workflows {
		jobs = append(jobs, workflow.Jobs...)
	}
	return jobs
}
