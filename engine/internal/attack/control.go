package attack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A target is a job whose control run was green, with all that was seen of it.
type target struct {
	*runner.Result
	campaign *campaign
	calls    []*watch.Call
	// checks are the calls that check code, each the innermost that does the work.
	checks []check
	reads  []runner.Read
	probe  shared[probe]
}

func newCampaign(c Campaign, run *record.Run) *campaign {
	active := &campaign{Campaign: c, run: run, controls: map[*pipeline.Workflow][]*runner.Result{}, fitness: map[string]record.Fitness{}}
	active.whole = c.Job == "" && run.Plan.Workflow == ""
	active.sites = sync.OnceValue(func() []site { return findSites(c.Workspace.Files) })
	for _, f := range record.Evolution(c.History) {
		active.fitness[f.Kind] = f
	}
	return active
}

// controlShare of the budget may go on control runs, so that the jobs that did run can be attacked.
const controlShare = 0.7

func (c *campaign) runControls(ctx context.Context) error {
	agent := slices.IndexFunc(controlledAgents, c.wants)
	if agent < 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(float64(c.Budget)*controlShare), errBudget)
	defer cancel()
	keys, err := c.keys(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	for _, workflow := range c.Workflows {
		err := c.control(ctx, workflow, keys, controlledAgents[agent])
		if err != nil && errors.Is(context.Cause(ctx), errBudget) {
			c.whole = false
			c.run.Experiments = append(c.run.Experiments, record.Experiment{
				Agent: controlledAgents[agent], Workflow: workflow.File.Path, Fault: record.ControlFault, Reason: errBudget.Error(), OutOfBudget: true,
			})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// controlledAgents start from the control runs. A control that is not green is listed under the first that was asked for.
var controlledAgents = []record.Agent{record.FalseGreen, record.Timing, record.Env, record.Reorder, record.Network, record.Dependency}

// control runs one leg of each job with no fault.
func (c *campaign) control(ctx context.Context, workflow *pipeline.Workflow, keys jobKeys, agent record.Agent) error {
	watched, watchers := map[*runner.Leg]*target{}, map[*runner.Leg]*watch.Watcher{}
	results, err := c.Workspace.RunWorkflow(ctx, workflow, runner.Plan{
		Job: c.Job, OneLeg: true, SkipUnusedNeeds: true,
		Given: func(job *pipeline.Job) *runner.Given {
			if !c.reuse(job, keys) && !c.leftOutOfReplay(job) {
				return nil
			}
			c.whole = false
			return &runner.Given{}
		},
		Options: func(leg *runner.Leg) runner.Options {
			t := &target{campaign: c}
			watched[leg], watchers[leg] = t, &watch.Watcher{Files: c.Workspace.Files}
			noteReads := runner.Hooks{Value: func(read runner.Read) any {
				t.reads = append(t.reads, read)
				return read.Value
			}}
			return runner.Options{Snapshots: true, Hooks: runner.Join(watchers[leg].Hooks(), noteReads)}
		},
	})
	c.controls[workflow] = results
	for _, result := range results {
		job := result.Record()
		job.Log, job.Definition, job.Inputs = "", definitionOf(result.Leg.Job), keys.of(result.Leg.Caller, watchers)
		c.run.Jobs = append(c.run.Jobs, job)
		switch {
		case result.Conclusion == record.JobSkipped, job.Calls != "" && result.Conclusion != record.JobInconclusive:
		case result.Green():
			t := watched[result.Leg]
			t.Result, t.calls = result, watchers[result.Leg].Calls
			t.checks = checksAmong(t.calls)
			c.targets = append(c.targets, t)
			if missed := watchers[result.Leg].Missed; missed != "" {
				c.whole = false
				c.run.Experiments = append(c.run.Experiments, record.Experiment{
					Agent: agent, Workflow: job.Workflow, Job: job.ID, Fault: record.ControlFault, Reason: "not all of the job was seen: " + missed,
				})
			}
		default:
			c.whole = false
			entry := record.Experiment{
				Agent: agent, Workflow: job.Workflow, Job: job.ID, Fault: record.ControlFault,
				Reason: "the job could not be run: " + result.Reason, RedControl: result.Conclusion == record.JobFailure && !job.MayFail,
			}
			if result.Conclusion == record.JobFailure {
				entry.Reason = "the job is red before any fault: " + result.Reason
			}
			c.run.Experiments = append(c.run.Experiments, entry)
		}
	}
	return err
}

// leftOutOfReplay holds for a job that none of a replay's experiments needs.
func (c *campaign) leftOutOfReplay(job *pipeline.Job) bool {
	return len(c.Only) > 0 && !slices.ContainsFunc(c.Only, func(e record.Experiment) bool {
		inWorkflow := e.Workflow == job.Workflow.File.Path
		mayNeedJob := e.Job == job.ID || jobsInteract(job.Workflow)
		touchesJob := inWorkflow && mayNeedJob
		needsEveryJob := e.Kind == untestedFolder.name || e.Kind == brokenSource.name
		return touchesJob || needsEveryJob || job.Uses != nil
	})
}

// experiment makes an experiment that starts at a step.
func (t *target) experiment(k *kind, step int, fault string, try func(context.Context, string) (observation, error)) experiment {
	var cost time.Duration
	for _, s := range t.Steps[step:] {
		cost += s.Duration
	}
	return experiment{kind: k, job: t.Leg.Job, fault: fault, cost: cost, try: try}
}

// resume runs the job again from a step.
func (t *target) resume(ctx context.Context, step int, options runner.Options) (*runner.Result, error) {
	return t.campaign.Workspace.Resume(ctx, t.Result, step, options)
}

// survives judges a hiccup that is known to have fired in a run from a step on: the job must stay green.
func (t *target) survives(result *runner.Result, step int, fired string, f finding) observation {
	switch {
	case result.Green():
		return held("%s, and the job stayed green", fired)
	case result.FailedStep() < 0 || result.Cause == runner.CauseCap:
		return inconclusive("%s", result.Reason)
	case t.Leg.MayFail:
		return held("%s and the job went red, but it is allowed to fail", fired)
	}
	seen := broke(f, "%s, and the job went red at step %q", fired, result.Steps[result.FailedStep()].Name)
	seen.recheck = func(ctx context.Context) (bool, error) {
		again, err := t.resume(ctx, step, runner.Options{Steps: result.FailedStep() + 1})
		return err == nil && again.Green(), err
	}
	return seen
}

// testsSurvive is survives for a fault that is aimed at tests. A red job counts only if a test failed.
func (t *target) testsSurvive(result *runner.Result, step int, fired string, f finding) observation {
	seen := t.survives(result, step, fired, f)
	if seen.verdict != record.Broke {
		return seen
	}
	tests, failed := failedTests(result)
	if !failed {
		return inconclusive("%s, but its log names no failing test", seen.reason)
	}
	if len(tests) > 0 {
		seen.finding.message += fmt.Sprintf(" It failed: %s.", quoteFew(tests))
	}
	return seen
}

func failedTests(result *runner.Result) (names []string, failed bool) {
	if result.FailedStep() < 0 {
		return nil, false
	}
	log := result.Steps[result.FailedStep()].Log
	failure, _ := testlog.Triage(strings.NewReader(log)) // reading a string cannot fail
	return failure.Tests, failure.Category == record.CategoryTest || testlog.Summarise(log).Failure != ""
}

// quoteFew lists up to three names as code.
func quoteFew(names []string) string {
	text := "`" + strings.Join(names[:min(len(names), 3)], "`, `") + "`"
	if len(names) > 3 {
		text += fmt.Sprintf(" and %d more", len(names)-3)
	}
	return text
}

// during returns hooks that call before and after around the given steps. Either may be nil.
func during(steps []int, before, after func(context.Context, *runner.Machine, int)) runner.Hooks {
	call := func(ctx context.Context, m *runner.Machine, step int, hook func(context.Context, *runner.Machine, int)) error {
		if hook != nil && slices.Contains(steps, step) {
			hook(ctx, m, step)
		}
		return context.Cause(ctx)
	}
	return runner.Hooks{
		Before: func(ctx context.Context, m *runner.Machine, step int) error { return call(ctx, m, step, before) },
		After: func(ctx context.Context, m *runner.Machine, step int, _ *runner.StepResult) error {
			return call(ctx, m, step, after)
		},
	}
}

// withEnv returns hooks that let change set the variables of each script from a step on.
func withEnv(from int, change func(env map[string]string)) runner.Hooks {
	return runner.Hooks{Script: func(_ context.Context, _ *runner.Machine, step int, script *runner.Script) error {
		if step >= from {
			change(script.Env)
		}
		return nil
	}}
}

// A tripwire is a file that an injected fault creates, to prove that it fired.
type tripwire struct{ tripped bool }

const tripwireFile = "/tmp/.pipeproof-fired"

func (w *tripwire) hooks() runner.Hooks {
	return runner.Hooks{After: func(ctx context.Context, m *runner.Machine, _ int, _ *runner.StepResult) error {
		_, err := m.ReadFile(ctx, tripwireFile)
		w.tripped = w.tripped || err == nil
		return nil
	}}
}
