package runner

import (
	"cmp"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A need is what a finished job shows to those that wait for it.
type need struct {
	result  string
	outputs *eval.Object
	// assumed is set when the job, or a leg of it, did not run and is taken to have passed.
	assumed bool
	// nothingRan is set when no leg of it ran, so that it has no outputs or artifacts.
	nothingRan bool
	// invention describes a made-up value that one of its legs used.
	invention string
}

// summarise gives what a job's legs, taken together, show to the jobs that need it.
func summarise(results []*Result) need {
	summary := need{result: "skipped", outputs: &eval.Object{}, nothingRan: true}
	for _, result := range results {
		switch {
		case result.Conclusion == record.JobSkipped:
			continue
		case result.Conclusion == record.JobFailure && !result.Leg.MayFail:
			summary.result = "failure"
		case summary.result == "skipped":
			summary.result = "success"
		}
		summary.assumed = summary.assumed || result.Conclusion == record.JobInconclusive
		summary.nothingRan = summary.nothingRan && result.Conclusion == record.JobInconclusive
		summary.invention = cmp.Or(summary.invention, result.invention)
		for name, value := range result.outputs.All {
			if value != "" || summary.outputs.Get(name) == nil {
				summary.outputs.Set(name, value)
			}
		}
	}
	summary.nothingRan = summary.nothingRan && summary.assumed
	return summary
}

// expanderFor sees the needs context, and a status that covers all that the job waits for, however far back.
func (s *schedule) expanderFor(job *pipeline.Job) *expander {
	needs, status := &eval.Object{}, eval.Status{Success: true}
	for _, id := range job.Needs {
		n := s.needs[s.workflow.Job(id)]
		needs.Set(id, eval.ObjectOf("result", cmp.Or(n.result, "success"), "outputs", n.outputs.With()))
	}
	for earlier, n := range s.needs {
		if n.result != "success" && slices.Contains(earlier.Dependents(), job) {
			passes := n.result == "skipped" && s.platformOf(job).Traits().SkippedJobsPass
			status.Success = status.Success && passes
			status.Failure = status.Failure || n.result == "failure"
		}
	}
	github := s.contexts.Get("github").(*eval.Object).With(eval.ObjectOf("job", job.ID))
	contexts := s.contexts.With(eval.ObjectOf("needs", needs, "github", github))
	return &expander{scope: eval.Scope{Contexts: contexts, Status: status}, event: s.event}
}

// takesFrom reports whether a job reads outputs or artifacts that another makes.
func (s *schedule) takesFrom(job, earlier *pipeline.Job) bool {
	return earlier != nil && s.platformOf(job).TakesFrom(job, earlier)
}

// feeds reports whether a job takes anything from one that it needs, or from those before that.
func (s *schedule) feeds(needed, job *pipeline.Job) bool {
	return s.takesFrom(job, needed) || slices.ContainsFunc(job.Workflow.Jobs, func(earlier *pipeline.Job) bool {
		return s.takesFrom(job, earlier) && slices.Contains(earlier.Dependents(), needed)
	})
}
