package attack

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/record"
)

func newCampaign(c Campaign, run *record.Run) *campaign {
	active := &campaign{Campaign: c, run: run, fitness: map[string]record.Fitness{}}
	for _, f := range record.Evolution(c.History) {
		active.fitness[f.Kind] = f
	}
	// Where the budget is short, it goes to the workflows that test.
	mayTest := func(w *pipeline.Workflow) bool { return slices.ContainsFunc(w.Jobs, baseline.MayTest) }
	active.Workflows = slices.Concat(filter(c.Workflows, mayTest), slices.DeleteFunc(slices.Clone(c.Workflows), mayTest))
	active.baseline = baseline.New(c.Workspace, active.Workflows, c.Others)

	active.text, active.edits = remembered(c.Workspace.Files), sync.OnceValue(active.pairTests)
	if c.Base != nil {
		active.baseline.Earlier = c.Base.Jobs
	}

	takesPullRequests := slices.ContainsFunc(active.baseline.Starts, func(s baseline.Start) bool { return s.Gates })
	baseTookThem := c.Base != nil && c.Base.Plan != nil && !c.Base.Plan.PushOnly
	if !takesPullRequests && !baseTookThem {
		run.Plan.PushOnly = true
		active.baseline.GateByPushes()
	}
	return active
}

// Control runs may take controlShare of the budget, so that the jobs that did run can be attacked.
const controlShare = 0.7

// A step of tests may take testShare of the budget. A finding needs three runs of it, and more would leave nothing to the other jobs.
const testShare = 0.25

// controlledAgents start from the control runs. A control that is not green is listed under the first that was asked for.
var controlledAgents = []record.Agent{record.FalseGreen, record.Timing, record.Env, record.Reorder, record.Network, record.Dependency}

func (c *campaign) runControls(ctx context.Context, budget time.Duration) error {
	if !slices.ContainsFunc(controlledAgents, c.wants) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, budget, errBudget)
	defer cancel()
	inputs, err := c.listInputs(ctx)
	if err != nil && ctx.Err() == nil {
		return err
	}
	c.run.Plan.Inputs = inputs.ofWholePipeline()
	scope := baseline.Scope{Job: c.Job, OneLeg: !c.wants(record.FalseGreen), BeforeMerge: c.proving}
	if !c.proving {
		scope.TestTime, scope.IsTooSlow = time.Duration(float64(c.Budget)*testShare), c.wasTooSlow
	}
	scope.LeaveOut = func(job *pipeline.Job) bool { return c.reuse(job, inputs) || c.leftOutOfReplay(job) }
	for _, workflow := range c.Workflows {
		controls, err := c.baseline.Run(ctx, workflow, scope)
		if err == nil {
			err = c.countTests(ctx, controls)
		}
		for _, control := range controls {
			c.enterControl(control, controls, inputs)
		}
		if err != nil && errors.Is(context.Cause(ctx), errBudget) {
			c.enterGap(record.Experiment{Workflow: workflow.File.Path, Reason: errBudget.Error(), OutOfBudget: true})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// wasTooSlow holds for a leg whose tests were ended on the base, and whose job the change leaves alone.
func (c *campaign) wasTooSlow(leg *runner.Leg) bool {
	return c.Base != nil && slices.ContainsFunc(c.Base.Jobs, func(was record.Job) bool {
		return was.TooSlow && len(was.Steps) > 0 && was.Name == leg.Name && was.Definition == definitionOf(leg.Job)
	})
}

func (c *campaign) countTests(ctx context.Context, controls []*baseline.Control) error {
	if !c.proving && !slices.ContainsFunc([]*kind{failingTest, emptyRun, unrunTests, silencedTests, brokenSource}, c.wantsKind) {
		return nil
	}
	group, ctx := safely.NewGroup(ctx, min(runtime.GOMAXPROCS(0), maxWorkers))
	for _, control := range controls {
		group.Go(func() error {
			reports, err := c.baseline.Count(ctx, control)
			control.Keep(reports)
			return err
		})
	}
	return group.Wait()
}

// enterControl records a leg's run, and makes it a target if it was green. all are the controls of its workflow.
func (c *campaign) enterControl(control *baseline.Control, all []*baseline.Control, inputs inputs) {
	caller := control.Leg.Caller
	together := filter(all, func(other *baseline.Control) bool { return other.Leg.Caller == caller })
	read := filesRead(together)
	job := control.Record()
	job.Log, job.Definition, job.Inputs = "", definitionOf(control.Leg.Job), inputs.of(caller, read)
	job.Tests, job.Scripts = control.Results, c.scriptsRun(control)
	if isFirst := control == together[0]; isFirst {
		job.Read = read
	}
	c.run.Jobs = append(c.run.Jobs, job)

	gap := record.Experiment{Workflow: job.Workflow, Job: job.ID}
	switch {
	case control.Conclusion == record.JobSkipped, job.Calls != "" && control.Conclusion != record.JobInconclusive:
	case control.Green():
		c.targets = append(c.targets, &target{Control: control, campaign: c})
		if control.Missed != "" {
			gap.Reason = "not all of the job was seen: " + control.Missed
		}
	case control.Conclusion == record.JobFailure:
		gap.Reason, gap.RedControl, gap.Log = "the job is red before any fault: "+control.Reason, !job.MayFail, endOf(control.Log())
	case job.TooSlow:
		gap.Reason = "the job needs a larger budget: " + control.Reason
	default:
		gap.Reason, gap.Log = "the job could not be run: "+control.Reason, endOf(control.Log())
	}
	if gap.Reason != "" {
		c.enterGap(gap)
	}
}

// enterGap lists something that was not attacked.
func (c *campaign) enterGap(gap record.Experiment) {
	gap.Agent, gap.Fault = controlledAgents[slices.IndexFunc(controlledAgents, c.wants)], record.ControlFault
	// Several legs of a job may fail alike.
	if !slices.ContainsFunc(c.run.Experiments, func(e record.Experiment) bool {
		return e.Workflow == gap.Workflow && e.Job == gap.Job && e.Reason == gap.Reason
	}) {
		c.run.Experiments = append(c.run.Experiments, gap)
	}
}

// maxFilesRead bounds a job's list in the record.
const maxFilesRead = 5000

// filesRead returns nil unless all that the legs opened is known.
func filesRead(legs []*baseline.Control) []string {
	read := map[string][]int{}
	for _, leg := range legs {
		if len(leg.Steps) > 0 && !leg.SawEveryRead() {
			return nil
		}
		maps.Copy(read, leg.Opened)
	}
	if len(read) > maxFilesRead {
		return nil
	}
	return slices.Sorted(maps.Keys(read))
}

// scriptsRun lists the source files that were started as programs.
func (c *campaign) scriptsRun(control *baseline.Control) (scripts []string) {
	for _, call := range control.Calls {
		for _, word := range call.Argv[:min(len(call.Argv), 2)] {
			if !path.IsAbs(word) {
				word = path.Join(call.Dir, word)
			}
			name := strings.TrimPrefix(word, c.Workspace.Dir()+"/")
			if control.Opened[name] != nil && ecosystem.IsSource(name) && !ecosystem.IsTest(name) {
				scripts = append(scripts, name)
			}
		}
	}
	slices.Sort(scripts)
	return slices.Compact(scripts)
}

// leftOutOfReplay holds for a job that none of a replay's experiments needs.
func (c *campaign) leftOutOfReplay(job *pipeline.Job) bool {
	return len(c.Only) > 0 && !c.proving && !slices.ContainsFunc(c.Only, func(e record.Experiment) bool {
		inWorkflow := e.Workflow == job.Workflow.File.Path
		mayNeedJob := e.Job == job.ID || jobsInteract(job.Workflow)
		touchesJob := inWorkflow && mayNeedJob
		return touchesJob || asksWholePipeline(e) || job.Uses != nil
	})
}

// remembered returns a function that gives what a file holds, or "" if it cannot be read.
func remembered(files fs.FS) func(name string) string {
	var texts sync.Map
	return func(name string) string {
		if text, known := texts.Load(name); known {
			return text.(string)
		}
		data, _ := pipeline.ReadFile(files, name) // nothing is put into a file that cannot be read
		texts.Store(name, string(data))
		return string(data)
	}
}

// place returns the position of a line in any file of the project.
func (c *campaign) place(name string, line int) pipeline.Pos {
	file, err := pipeline.Decode(name, []byte(c.text(name)))
	if err != nil {
		file, _ = pipeline.Decode(name, nil) // an empty text always decodes
	}
	return pipeline.Pos{File: file, Line: max(line, 1), Column: 1}
}
