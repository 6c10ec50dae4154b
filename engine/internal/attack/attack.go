// Package attack injects faults into a running pipeline to see whether it does
// the right thing. A finding needs a green control run, proof that the fault
// fired, and the same result on a repeat; anything less is inconclusive.
package attack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Campaign is an attack on some of a project's jobs.
type Campaign struct {
	Workspace *runner.Workspace
	Workflows []*pipeline.Workflow
	// Job limits the attack to one job. Empty means all.
	Job string
	// Agents limits the attack to these. Empty means all.
	Agents []record.Agent
	Budget time.Duration
}

// agents plan the experiments for a job.
var agents = map[record.Agent]func(*target) []experiment{
	record.FalseGreen: falseGreen,
}

// Agents lists the agents that can be asked for.
func Agents() []record.Agent { return slices.Sorted(maps.Keys(agents)) }

func (c Campaign) plan(t *target) []experiment {
	var experiments []experiment
	for _, agent := range Agents() {
		if len(c.Agents) == 0 || slices.Contains(c.Agents, agent) {
			experiments = append(experiments, agents[agent](t)...)
		}
	}
	return experiments
}

// A target is a job whose control run was green.
type target struct {
	*runner.Result
	workspace *runner.Workspace
	calls     []*watch.Call
}

// An experiment is one fault that an agent means to inject.
type experiment struct {
	agent  record.Agent
	target *target
	fault  string
	try    func(context.Context) (observation, error)
}

// An observation is what one try showed. One that broke has a finding.
type observation struct {
	verdict record.Verdict
	reason  string
	finding record.Finding
	// step holds the finding, and any static finding that it proves.
	step *pipeline.Step
}

var errBudget = errors.New("the budget ran out")

// Run adds jobs, experiments and proved findings to an audit's run.
func (c Campaign) Run(ctx context.Context, run *record.Run) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Budget, errBudget)
	defer cancel()
	cutShort := false
	for _, workflow := range c.Workflows {
		targets, err := c.controls(ctx, workflow, run)
		if errors.Is(err, errBudget) {
			cutShort = true
			run.Experiments = append(run.Experiments, record.Experiment{
				Agent: record.FalseGreen, Workflow: workflow.File.Path, Fault: "none: the control run", Reason: errBudget.Error(),
			})
		} else if err != nil {
			return err
		}
		for _, t := range targets {
			for _, e := range c.plan(t) {
				if err := e.conduct(ctx, run); errors.Is(err, errBudget) {
					cutShort = true
				} else if err != nil {
					return err
				}
			}
		}
	}
	run.Score = record.ScoreOf(run.Findings, run.Experiments)
	run.Score.Partial = run.Score.Partial || cutShort
	return nil
}

// controls runs one leg of each job with no fault, and returns those that pass.
func (c Campaign) controls(ctx context.Context, workflow *pipeline.Workflow, run *record.Run) ([]*target, error) {
	watchers := map[*runner.Leg]*watch.Watcher{}
	results, err := c.Workspace.RunWorkflow(ctx, workflow, runner.Plan{
		Job: c.Job, OneLeg: true, Lean: true,
		Options: func(leg *runner.Leg) runner.Options {
			watchers[leg] = &watch.Watcher{}
			return runner.Options{Snapshots: true, Hooks: watchers[leg].Hooks()}
		},
	})
	var targets []*target
	for _, result := range results {
		job := result.Record()
		job.Log = ""
		run.Jobs = append(run.Jobs, job)
		switch {
		case result.Conclusion == record.JobSkipped, job.Calls != "" && result.Conclusion != record.JobInconclusive:
		case result.Green():
			targets = append(targets, &target{result, c.Workspace, watchers[result.Leg].Calls})
		default:
			entry := record.Experiment{
				Agent: record.FalseGreen, Workflow: job.Workflow, Job: job.ID, Fault: "none: the control run",
				Reason: "the job could not be run: " + result.Reason, RedControl: result.Conclusion == record.JobFailure,
			}
			if entry.RedControl {
				entry.Reason = "the job is red before any fault: " + result.Reason
			}
			run.Experiments = append(run.Experiments, entry)
		}
	}
	return targets, err
}

// conduct tries an experiment, and once more if the pipeline broke.
func (e experiment) conduct(ctx context.Context, run *record.Run) error {
	began, job := time.Now(), e.target.Leg.Job
	seen, err := e.try(ctx)
	if err == nil && seen.verdict == record.Broke {
		var repeat observation
		if repeat, err = e.try(ctx); repeat.verdict != record.Broke {
			seen = observation{reason: fmt.Sprintf("once, %s, but on the repeat %s", seen.reason, repeat.reason)}
		}
	}
	if err != nil {
		seen = observation{reason: err.Error()}
	}
	entry := record.Experiment{
		Agent: e.agent, Workflow: job.Workflow.File.Path, Job: job.ID, Fault: e.fault,
		Verdict: seen.verdict, Reason: seen.reason, Seconds: record.Seconds(time.Since(began)),
	}
	if seen.verdict == record.Broke {
		entry.Finding = e.prove(run, seen)
	}
	run.Experiments = append(run.Experiments, entry)
	e.target.workspace.Progress(fmt.Sprintf("%s: %s: %s", e.target.Leg.Name, e.fault, seen.verdict))
	return err
}

// prove records a finding and returns its fingerprint. Where the audit suspected
// the same fault, that finding becomes proved and keeps its identity.
func (e experiment) prove(run *record.Run, seen observation) string {
	job, found := e.target.Leg.Job, seen.finding
	found.Agent, found.Evidence, found.Job, found.Step = e.agent, record.Proved, job.ID, seen.step.Title()
	found.Proof = fmt.Sprintf("The control run was green. Twice, %s.", seen.reason)
	found.Reach.Jobs = len(job.Dependents())
	found.Fingerprint = record.Fingerprint(found.Rule, found.File, job.ID, found.Step)
	lastLine := seen.step.Line
	seen.step.Node.Walk(func(n *pipeline.Node) { lastLine = max(lastLine, n.PosAt(len(n.Value)).Line) })
	same := func(f record.Finding) bool {
		inStep := f.File == seen.step.File.Path && f.Job == job.ID && f.Line >= seen.step.Line && f.Line <= lastLine
		return f.Rule == found.Rule && (inStep || f.File == found.File && f.Line == found.Line)
	}
	if i := slices.IndexFunc(run.Suppressed, same); i >= 0 {
		return run.Suppressed[i].Fingerprint
	}
	i := slices.IndexFunc(run.Findings, func(f record.Finding) bool { return same(f) && f.Line >= found.Line })
	if i < 0 {
		i = slices.IndexFunc(run.Findings, same)
	}
	if i < 0 {
		run.Findings = append(run.Findings, found)
		return found.Fingerprint
	}
	suspected := &run.Findings[i]
	if suspected.Evidence != record.Proved {
		suspected.Agent, suspected.Evidence, suspected.Proof = found.Agent, found.Evidence, found.Proof
	}
	if found.Severity.Rank() > suspected.Severity.Rank() {
		suspected.Severity = found.Severity
	}
	return suspected.Fingerprint
}
