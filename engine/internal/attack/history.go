package attack

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// methodVersion is part of every key. Raise it when an agent starts to judge differently.
const methodVersion = "2"

// jobKeys hash what the experiments on a job depend on. These are the parts that all jobs share.
type jobKeys struct {
	// code covers every file but prose and the workflows, since a test may look for any of them.
	code string
	// prose counts only for a job that was seen to read some, as a test of the README's examples does.
	prose string
}

func (c *campaign) keys(ctx context.Context) (jobKeys, error) {
	tree := c.Workspace.Tree
	listing, err := tree.Git().Line(ctx, "ls-tree", "-r", "-z", tree.Commit)
	if err != nil {
		return jobKeys{}, err
	}
	settings, err := json.Marshal(c.Workspace.Settings)
	code := []string{methodVersion, string(settings), fmt.Sprint(c.Seed, c.Agents, c.Kinds, c.Job, c.run.Plan.Workflow)}
	var prose []string
	for entry := range strings.SplitSeq(listing, "\x00") {
		_, name, _ := strings.Cut(entry, "\t")
		isWorkflow := slices.ContainsFunc(c.Workflows, func(w *pipeline.Workflow) bool { return w.File.Path == name && w.Trigger("workflow_call") == nil })
		if ecosystem.IsProse(name) {
			prose = append(prose, entry)
		} else if !isWorkflow {
			code = append(code, entry)
		}
	}
	return jobKeys{record.Fingerprint(code...), record.Fingerprint(prose...)}, err
}

// of returns the key of a job. The jobs of a workflow that it calls share that key, so the legs of all of them count.
func (k jobKeys) of(job *pipeline.Job, watchers map[*runner.Leg]*watch.Watcher) string {
	for leg, seen := range watchers {
		mayReadProse := seen.Missed != "" || slices.ContainsFunc(slices.Collect(maps.Keys(seen.Opened)), ecosystem.IsProse)
		if leg.Caller == job && mayReadProse {
			return k.withProse(job)
		}
	}
	return k.withoutProse(job)
}

// matches reports whether a job of an earlier run is this one, with the same inputs.
func (k jobKeys) matches(job *pipeline.Job, earlier record.Job) bool {
	return earlier.Inputs == k.withoutProse(job) || earlier.Inputs == k.withProse(job)
}

func (k jobKeys) withProse(job *pipeline.Job) string {
	return record.Fingerprint(k.withoutProse(job), k.prose)
}

func (k jobKeys) withoutProse(job *pipeline.Job) string {
	if jobsInteract(job.Workflow) {
		return record.Fingerprint(k.code, job.ID, job.Workflow.File.Text)
	}
	return record.Fingerprint(k.code, definitionOf(job))
}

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
func (c *campaign) reuse(job *pipeline.Job, keys jobKeys) bool {
	for _, earlier := range slices.Backward(c.History) {
		jobs := slices.DeleteFunc(slices.Clone(earlier.Jobs), func(j record.Job) bool { return !keys.matches(job, j) })
		if len(jobs) == 0 || len(c.Only) > 0 || !c.reusable(earlier, job, keys) {
			continue
		}
		for _, j := range jobs {
			c.copyResults(earlier, j, job)
		}
		c.Workspace.Progress(fmt.Sprintf("%s: unchanged since run %s", job.ID, earlier.ID))
		return true
	}
	return false
}

// reusable refuses results that are unfinished, or that depend on a job which must run again.
func (c *campaign) reusable(earlier *record.Run, job *pipeline.Job, keys jobKeys) bool {
	together := []*pipeline.Job{job}
	if slices.ContainsFunc(earlier.Experiments, func(e record.Experiment) bool { return e.Kind == untestedFolder.name }) {
		for _, workflow := range c.Workflows {
			together = append(together, workflow.Jobs...)
		}
	} else if jobsInteract(job.Workflow) {
		together = job.Workflow.Jobs
	}
	for _, other := range together {
		i := slices.IndexFunc(earlier.Jobs, func(j record.Job) bool { return keys.matches(other, j) })
		if i < 0 || deservesAnotherTry(earlier.Jobs[i]) {
			return false
		}
	}
	return !slices.ContainsFunc(earlier.Experiments, func(e record.Experiment) bool { return e.OutOfBudget })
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
	for _, e := range earlier.Experiments {
		// These depend on more than the job, and are tried in every attack.
		triedAgain := e.Agent == record.SupplyChain || e.Kind == brokenSource.name
		if e.Workflow != was.Workflow || e.Job != was.ID || triedAgain {
			continue
		}
		proves := func(f record.Finding) bool { return f.Fingerprint == e.Finding }
		for n, findings := range [][]record.Finding{earlier.Findings, earlier.Suppressed} {
			if i := slices.IndexFunc(findings, proves); i >= 0 {
				proved := findings[i]
				if proved.File == was.Workflow {
					proved.Line += shift
				}
				wasSuppressed := n == 1
				e.Finding = c.prove(job, proved, wasSuppressed)
			}
		}
		if e.From == "" {
			e.From = earlier.ID
		}
		c.run.Experiments = append(c.run.Experiments, e)
	}
	was.Line += shift
	c.run.Jobs = append(c.run.Jobs, was)
}
