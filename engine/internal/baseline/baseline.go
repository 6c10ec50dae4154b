// Package baseline runs a pipeline with no fault, as GitHub would for a pull request, and keeps what each
// job was seen to start, read and test. It can then tell whether that pipeline would stop a change.
//
// Every leg of every matrix is evaluated, under each event that starts its workflow. Of the
// legs that behave alike only one is run, and its result stands for the others.
package baseline

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxDifferentLegs bounds the runs of one job.
const maxDifferentLegs = 6

// Baseline is a pipeline, and the control runs of it so far.
type Baseline struct {
	Workspace *runner.Workspace
	Starts    []Start
	Controls  []*Control
	// Tests lists those in the tree.
	Tests func() []testcount.Test
	// Earlier are the jobs of the run on the base, if there is one.
	Earlier []record.Job
	// Ignores, when set, names the jobs that are never run, and taken to be green.
	Ignores func(*pipeline.Job) bool
	// ReadEarlier holds the files that a job which is left out opened in an earlier run, where they are known.
	ReadEarlier map[*pipeline.Job][]string

	// others are the workflows that check no change.
	others []*pipeline.Workflow
	// byOutline holds the control that stands for each group of legs.
	byOutline map[string]*Control
	// leftOut are the jobs that had no control run, and are taken to be green.
	leftOut map[*pipeline.Job]bool
}

// New runs nothing yet. workflows check changes, and others do not.
func New(w *runner.Workspace, workflows, others []*pipeline.Workflow) *Baseline {
	b := &Baseline{Workspace: w, others: others, byOutline: map[string]*Control{}, leftOut: map[*pipeline.Job]bool{}}
	b.ReadEarlier = map[*pipeline.Job][]string{}
	b.Tests = sync.OnceValue(func() []testcount.Test { return testcount.Find(w.Files) })
	for _, workflow := range workflows {
		b.Starts = append(b.Starts, startsOf(workflow, w)...)
	}
	return b
}

func (b *Baseline) passesOver(start Start, job *pipeline.Job) bool {
	return start.onlyFollowsMerge(job) || b.Ignores != nil && b.Ignores(job)
}

// Scope says how much of a workflow to run.
type Scope struct {
	// Job, when set, is the only one.
	Job string
	// OneLeg runs one leg of each matrix, however the others differ.
	OneLeg bool
	// BeforeMerge leaves out a workflow's further starts that no pull request waits for.
	BeforeMerge bool
	// TestTime, when set, ends a step that seems to test after so long, so that the other jobs get their turn.
	TestTime time.Duration
	// IsTooSlow, when set, reports whether a leg is known to need more than that.
	IsTooSlow func(*runner.Leg) bool
	// LeaveOut reports whether a job needs no run. It is asked once for each.
	LeaveOut func(*pipeline.Job) bool
}

// Run makes a workflow's control runs, and returns those that it has even with an error.
func (b *Baseline) Run(ctx context.Context, workflow *pipeline.Workflow, scope Scope) (controls []*Control, err error) {
	r := &workflowRun{Baseline: b, scope: scope, asked: map[*pipeline.Job]bool{}, watched: map[*runner.Leg]*Control{}}
	for _, start := range b.Starts {
		isLeftOut := scope.BeforeMerge && start.isFurther && !start.Gates
		if start.Workflow == workflow && !isLeftOut && err == nil {
			err = r.run(ctx, start)
		}
	}
	controls = withoutRepeats(r.controls)
	b.Controls = append(b.Controls, controls...)
	return controls, err
}

type workflowRun struct {
	*Baseline
	scope Scope
	// start is the one under which the workflow now runs.
	start    Start
	asked    map[*pipeline.Job]bool
	watched  map[*runner.Leg]*Control
	controls []*Control
}

func (r *workflowRun) run(ctx context.Context, start Start) error {
	r.start = start
	plan := start.Plan()
	plan.Job, plan.OneLeg, plan.SkipUnusedNeeds, plan.Quiet = r.scope.Job, r.scope.OneLeg, true, true
	plan.Instead, plan.Options = r.standIn, r.watch
	plan.Given = func(job *pipeline.Job) *runner.Given {
		if r.passesOver(start, job) || r.leavesOut(job) {
			return &runner.Given{}
		}
		return nil
	}
	plan.Done = func(result *runner.Result) bool {
		r.keep(result)
		return false
	}
	_, err := r.Workspace.RunWorkflow(ctx, start.Workflow, plan)
	return err
}

func (r *workflowRun) leavesOut(job *pipeline.Job) bool {
	if !r.asked[job] {
		r.asked[job], r.leftOut[job] = true, r.scope.LeaveOut != nil && r.scope.LeaveOut(job)
	}
	return r.leftOut[job]
}

func (r *workflowRun) standIn(_ context.Context, leg *runner.Leg) (*runner.Result, error) {
	outline := leg.Outline()
	if alike := r.byOutline[outline.Key]; alike != nil {
		return alike.Result, nil
	}
	// Matrices often add a coverage report or a linter to one leg. The others then notice nothing that it misses.
	for _, longer := range r.controls {
		if longer.Green() && len(longer.Steps) > 0 && slices.Contains(longer.starts, r.start) && longer.Leg.Outline().StartsWith(outline) {
			r.byOutline[outline.Key] = longer
			return longer.Result, nil
		}
	}
	if r.scope.IsTooSlow != nil && r.scope.IsTooSlow(leg) {
		return &runner.Result{Reason: "its tests took too long on the base, and it has not changed", Cause: runner.CauseSlow}, nil
	}
	runs := 0
	for _, c := range r.controls {
		if SameJob(c.Leg, leg) && len(c.Steps) > 0 {
			runs++
		}
	}
	if runs >= maxDifferentLegs && !leg.Foreign() {
		return &runner.Result{Reason: fmt.Sprintf("its job has more than %d legs that differ in what they run", maxDifferentLegs)}, nil
	}
	return nil, nil
}

func (r *workflowRun) watch(leg *runner.Leg) runner.Options {
	c := &Control{workspace: r.Workspace, Watcher: &testcount.Watcher{Watcher: watch.Watcher{Files: r.Workspace.Files}}}
	r.watched[leg] = c
	noteReads := runner.Hooks{Value: func(read runner.Read) any {
		c.Reads = append(c.Reads, read)
		return read.Value
	}}
	patience := map[int]time.Duration{}
	for i, step := range leg.Steps {
		// A step that may fail would leave the job green, with half of its tests counted.
		if step.ContinueOnError == nil && mayTest(step, step.Run.Text()) {
			patience[i] = r.scope.TestTime
		}
	}
	return runner.Options{Snapshots: true, Hooks: runner.Join(c.Hooks(), noteReads), Patience: patience}
}

func (r *workflowRun) keep(result *runner.Result) {
	key := result.Leg.Outline().Key
	if alike := r.byOutline[key]; alike != nil && result.Borrowed {
		alike.starts = append(alike.starts, r.start)
		return
	}
	c, ran := r.watched[result.Leg]
	if !ran {
		c = &Control{Watcher: &testcount.Watcher{}}
	}
	if ran || result.Borrowed {
		r.byOutline[key] = c
	}
	c.Result, c.starts, c.Checks = result, []Start{r.start}, ChecksAmong(c.Calls)
	r.controls = append(r.controls, c)
	if len(c.Steps) > 0 {
		r.Workspace.Progress(fmt.Sprintf("%s: %s", result.Leg.Name, result.Conclusion))
	}
}

// withoutRepeats drops the results that say nothing new: of a job that ran under another event or on another system.
func withoutRepeats(all []*Control) (kept []*Control) {
	for _, c := range all {
		isOfJob := func(other *Control) bool { return SameJob(other.Leg, c.Leg) }
		ranElsewhere := slices.ContainsFunc(all, func(other *Control) bool {
			return isOfJob(other) && other.Conclusion != record.JobSkipped && !other.Leg.Foreign()
		})
		didNotStart := c.Conclusion == record.JobSkipped || c.Leg.Foreign()
		repeats := len(c.Steps) == 0 && slices.ContainsFunc(kept, func(other *Control) bool { return isOfJob(other) && other.Conclusion == c.Conclusion })
		if saysNothing := didNotStart && ranElsewhere; !saysNothing && !repeats {
			kept = append(kept, c)
		}
	}
	return kept
}

// SameJob reports whether two legs are of one job. A called workflow is read anew for each call.
func SameJob(a, b *runner.Leg) bool {
	return a.Caller == b.Caller && a.Job.ID == b.Job.ID && a.Job.File.Path == b.Job.File.Path
}
