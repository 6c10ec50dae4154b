package attack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// jobsInteract reports whether a workflow's jobs may depend on one another.
func jobsInteract(workflow *pipeline.Workflow) bool {
	return workflow.Platform == pipeline.GitLab || slices.ContainsFunc(workflow.Jobs, func(job *pipeline.Job) bool {
		return len(job.Needs) > 0 || job.Uses != nil || slices.ContainsFunc(job.Steps, func(step *pipeline.Step) bool {
			return step.Uses.Name() == "actions/download-artifact" || strings.HasPrefix(step.Uses.Name(), "actions/cache")
		})
	})
}

// definitionOf hashes a job's lines, comments included, and what it inherits.
func definitionOf(job *pipeline.Job) string {
	parts := []string{job.Workflow.File.Path}
	for line, last := job.Line, lastLine(job.Node, job.File); line <= last; line++ {
		parts = append(parts, job.File.Line(line))
	}
	for _, node := range []*pipeline.Node{job.Node, job.Workflow.Env, job.Workflow.Root.Get("defaults"), job.Workflow.Root.Get("on")} {
		parts = append(parts, fmt.Sprint(node.Any()))
	}
	return record.Fingerprint(parts...)
}

// reuse takes a job's results from the newest run that attacked it with the same inputs, and finished.
func (c *campaign) reuse(job *pipeline.Job, inputs inputs) bool {
	for _, earlier := range slices.Backward(c.History) {
		jobs := inputs.sameIn(earlier, job)
		if len(jobs) == 0 || len(c.Only) > 0 || !reusable(earlier, job, inputs) {
			continue
		}
		for _, j := range jobs {
			c.copyResults(earlier, j, job)
		}
		c.baseline.ReadEarlier[job] = jobs[0].Read
		c.Workspace.Progress(fmt.Sprintf("%s: unchanged since run %s", job.ID, earlier.ID))
		return true
	}
	return false
}

// reusable refuses results that are unfinished, or that depend on a job which must run again.
func reusable(earlier *record.Run, job *pipeline.Job, inputs inputs) bool {
	together := []*pipeline.Job{job}
	if jobsInteract(job.Workflow) {
		together = job.Workflow.Jobs
	}
	for _, other := range together {
		jobs := inputs.sameIn(earlier, other)
		if len(jobs) == 0 || slices.ContainsFunc(jobs, deservesAnotherTry) {
			return false
		}
	}
	return !slices.ContainsFunc(earlier.Experiments, func(e record.Experiment) bool { return e.OutOfBudget })
}

// reuseWhole takes the experiments on the whole pipeline from a run that differs in nothing but prose, if no job had to run again.
func (c *campaign) reuseWhole() bool {
	for _, earlier := range slices.Backward(c.History) {
		if len(c.baseline.Controls)+len(c.Only) > 0 || earlier.Plan == nil || earlier.Plan.Inputs != c.run.Plan.Inputs || earlier.CutShort() {
			continue
		}
		isBase := c.Base != nil && earlier.ID == c.Base.ID
		hadSameBase := earlier.Plan.BaseCommit == c.run.Plan.BaseCommit
		if !isBase && !hadSameBase {
			continue
		}
		for _, e := range filter(earlier.Experiments, asksWholePipeline) {
			e.AgainstBase = e.AgainstBase && hadSameBase
			c.copyExperiment(earlier, e, c.listingJob(), 0)
		}
		return true
	}
	return false
}

// deservesAnotherTry holds for a job that may do better on a mended machine. One that never started, such as a Windows job, will not.
func deservesAnotherTry(job record.Job) bool {
	stoppedHalfway := job.Conclusion == record.JobInconclusive && len(job.Steps) > 0
	return job.Conclusion == record.JobFailure || stoppedHalfway
}

func (c *campaign) copyResults(earlier *record.Run, was record.Job, job *pipeline.Job) {
	shift := 0
	if was.ID == job.ID && was.Workflow == job.Workflow.File.Path {
		shift = job.Line - was.Line
	}
	isFirstLeg := !slices.ContainsFunc(c.run.Jobs, func(j record.Job) bool { return j.Workflow == was.Workflow && j.ID == was.ID && j.Inputs == was.Inputs })
	for _, e := range earlier.Experiments {
		dependsOnMore := e.Agent == record.SupplyChain || asksWholePipeline(e)
		if isFirstLeg && e.Workflow == was.Workflow && e.Job == was.ID && !dependsOnMore {
			c.copyExperiment(earlier, e, job, shift)
		}
	}
	was.Line += shift
	c.run.Jobs = append(c.run.Jobs, was)
}

// copyExperiment enters an earlier result with its finding. The job has moved down by shift lines since.
func (c *campaign) copyExperiment(earlier *record.Run, e record.Experiment, job *pipeline.Job, shift int) {
	proves := func(f record.Finding) bool { return f.Fingerprint == e.Finding }
	for n, findings := range [][]record.Finding{earlier.Findings, earlier.Suppressed} {
		if i := slices.IndexFunc(findings, proves); i >= 0 {
			proved := findings[i]
			if proved.File == e.Workflow {
				proved.Line += shift
			}
			wasSuppressed := n == 1
			e.Finding = c.prove(job, proved, wasSuppressed)
		}
	}
	e.From = cmp.Or(e.From, earlier.ID)
	c.run.Experiments = append(c.run.Experiments, e)
}
