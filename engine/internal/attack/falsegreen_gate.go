package attack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// gateExperiments fail or cancel each job that is not itself required, and see
// whether a required check follows. The jobs in between are skipped as on GitHub.
func (c *campaign) gateExperiments() []experiment {
	isRequired := func(job *pipeline.Job) bool { return job.Provides(c.Workspace.Settings.RequiredChecks) }
	if c.Job != "" || !slices.ContainsFunc(c.Workflows, func(w *pipeline.Workflow) bool { return slices.ContainsFunc(w.Jobs, isRequired) }) {
		return nil
	}
	var experiments []experiment
	for _, workflow := range c.Workflows {
		for _, job := range workflow.Jobs {
			results := c.resultsOf(job)
			if isRequired(job) || len(results) == 0 || results[0].Leg.MayFail || results[0].Conclusion == record.JobSkipped {
				continue
			}
			gates := slices.DeleteFunc(job.Dependents(), func(later *pipeline.Job) bool { return !isRequired(later) })
			endings := []string{"failure", "cancelled"}
			if len(gates) == 0 {
				if !c.hasUnrequiredTests(job, isRequired) {
					continue
				}
				endings = endings[:1]
			}
			for _, ending := range endings {
				experiments = append(experiments, experiment{
					kind: failedJob, job: job, fault: "the job ends as " + ending,
					try: func(ctx context.Context, _ string) (observation, error) { return c.endJob(ctx, job, ending, gates) },
				})
			}
		}
	}
	return experiments
}

// hasUnrequiredTests reports whether a job runs a test command that no job on the way to a required check runs.
func (c *campaign) hasUnrequiredTests(job *pipeline.Job, isRequired func(*pipeline.Job) bool) bool {
	// The commands of a job that was not run again are not known, but its tests are.
	for reused := range c.baseline.ReadEarlier {
		if slices.ContainsFunc(append(reused.Dependents(), reused), isRequired) {
			return c.hasOwnTests(job, isRequired)
		}
	}
	var own, required []string
	for _, t := range c.targets {
		for _, test := range t.Tests() {
			// Flags differ between, say, a coverage job and the plain one that runs the same tests.
			command := fmt.Sprint(test.Dir, slices.DeleteFunc(slices.Clone(test.Tool()), func(word string) bool { return strings.HasPrefix(word, "-") }))
			if t.Leg.Caller == job {
				own = append(own, command)
			} else if slices.ContainsFunc(append(t.Leg.Caller.Dependents(), t.Leg.Caller), isRequired) {
				required = append(required, command)
			}
		}
	}
	return slices.ContainsFunc(own, func(command string) bool { return !slices.Contains(required, command) })
}

// hasOwnTests reports whether a job ran a test that no job on the way to a required check ran.
func (c *campaign) hasOwnTests(job *pipeline.Job, isRequired func(*pipeline.Job) bool) bool {
	// The records of a job, and of those that it calls, share their inputs.
	testsOf := func(job *pipeline.Job) map[testID]bool {
		own := slices.IndexFunc(c.run.Jobs, func(j record.Job) bool { return j.Workflow == job.Workflow.File.Path && j.ID == job.ID })
		return reportedIn(&record.Run{Jobs: filter(c.run.Jobs, func(j record.Job) bool { return own >= 0 && j.Inputs == c.run.Jobs[own].Inputs })}, ran)
	}
	own := testsOf(job)
	for _, workflow := range c.Workflows {
		for _, other := range workflow.Jobs {
			if slices.ContainsFunc(append(other.Dependents(), other), isRequired) {
				required := testsOf(other)
				maps.DeleteFunc(own, func(test testID, _ bool) bool { return required[test] })
			}
		}
	}
	return len(own) > 0
}

// resultsOf returns the control's results for a job of a top workflow, its own first.
func (c *campaign) resultsOf(job *pipeline.Job) (results []*runner.Result) {
	for _, control := range c.baseline.Controls {
		if control.Leg.Caller == job {
			results = append(results, control.Result)
		}
	}
	isOwn := func(r *runner.Result) bool { return r.Leg.Job == job }
	return slices.Concat(filter(results, isOwn), slices.DeleteFunc(results, isOwn))
}

func (c *campaign) endJob(ctx context.Context, job *pipeline.Job, ending string, gates []*pipeline.Job) (observation, error) {
	for _, gate := range gates {
		if control := c.resultsOf(gate); len(control) == 0 || !control[0].Green() {
			return inconclusive("the required check %s is not green before any fault", gate.ID), nil
		}
	}
	later := job.Dependents()
	results, err := c.Workspace.RunWorkflow(ctx, job.Workflow, runner.Plan{OneLeg: true, Given: func(other *pipeline.Job) *runner.Given {
		switch {
		case other == job:
			return &runner.Given{Results: c.resultsOf(job), As: ending}
		case slices.Contains(later, other) && slices.ContainsFunc(append(other.Dependents(), other), func(j *pipeline.Job) bool { return slices.Contains(gates, j) }):
			return nil
		default:
			return &runner.Given{Results: c.resultsOf(other)}
		}
	}})
	if err != nil {
		return observation{}, err
	}
	if len(gates) == 0 {
		return c.unguarded(job), nil
	}
	var passing *runner.Result
	for _, result := range results {
		switch {
		case !slices.Contains(gates, result.Leg.Job):
		case result.Conclusion == record.JobFailure:
			return held("the required check %s went red", result.Leg.Name), nil
		case result.Conclusion == record.JobInconclusive:
			return inconclusive("%s: %s", result.Leg.Name, result.Reason), nil
		default:
			passing = result
		}
	}
	gate, how := passing.Leg.Job, "passes"
	if passing.Conclusion == record.JobSkipped {
		how = "is skipped, which GitHub counts as a pass"
	}
	f := finding{
		severity: record.High, at: gate.Pos, job: gate,
		message: fmt.Sprintf("When `%s` ends as %s, the required check `%s` %s.", job.ID, ending, gate.ID, how),
		advice:  "Give it `if: always()`, and make it fail unless every job in `needs` ended in success.",
	}
	if ending == "cancelled" {
		f.severity = record.Medium
	}
	return broke(f, "%s ended as %s, and the required check %s ended as %s", job.ID, ending, gate.ID, passing.Conclusion), nil
}

// unguarded is the finding for a job that runs tests, and that no required check waits for.
func (c *campaign) unguarded(job *pipeline.Job) observation {
	f := finding{
		severity: record.Medium, at: job.Pos, message: fmt.Sprintf("`%s` runs tests, but no required check waits for it.", job.ID),
		advice: "Require it, add it to the `needs` of a required job, or say `continue-on-error: true` if it is meant to fail.",
	}
	for _, gate := range job.Workflow.Jobs {
		if len(gate.Needs) > 0 && gate.Provides(c.Workspace.Settings.RequiredChecks) {
			f.at, f.job = gate.Pos, gate
		}
	}
	return broke(f, "%s ended as failure, and no required check depends on it", job.ID)
}
