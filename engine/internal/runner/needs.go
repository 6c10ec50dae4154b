package runner

import (
	"cmp"
	"slices"
	"strings"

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
	// blind is set when no leg of it ran, so that it has no outputs or artifacts.
	blind bool
}

// summarise gives what a job's legs, taken together, show to the jobs that need it.
func summarise(results []*Result) need {
	summary := need{result: "skipped", outputs: &eval.Object{}, blind: true}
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
		summary.blind = summary.blind && result.Conclusion == record.JobInconclusive
		for name, value := range result.outputs.All {
			if value != "" || summary.outputs.Get(name) == nil {
				summary.outputs.Set(name, value)
			}
		}
	}
	summary.blind = summary.blind && summary.assumed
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
			// On GitLab a job that its rules leave out holds nothing back.
			status.Success = status.Success && n.result == "skipped" && s.workflow.Platform == pipeline.GitLab
			status.Failure = status.Failure || n.result == "failure"
		}
	}
	github := s.contexts.Get("github").(*eval.Object).With(eval.ObjectOf("job", job.ID))
	contexts := s.contexts.With(eval.ObjectOf("needs", needs, "github", github))
	return &expander{scope: eval.Scope{Contexts: contexts, Status: status}}
}

// takesFrom reports whether a job reads outputs or artifacts that another makes.
func takesFrom(job, earlier *pipeline.Job) (takes bool) {
	if earlier == nil {
		return false
	}
	if job.Workflow.Platform == pipeline.GitLab {
		return earlier.Artifacts.Get("paths") != nil || earlier.Artifacts.Get("reports", "dotenv") != nil
	}
	// What a local action or a called workflow stores or fetches is not looked into.
	mayUse := func(j *pipeline.Job, actions ...string) bool {
		return j.Uses != nil || slices.ContainsFunc(j.Steps, func(step *pipeline.Step) bool {
			return step.Uses != nil && (step.Uses.Kind != pipeline.Remote || usesOneOf(step.Uses, actions))
		})
	}
	job.Node.Walk(func(node *pipeline.Node) {
		text := strings.ToLower(node.Text())
		takes = takes || strings.Contains(text, "needs") && strings.Contains(text, "outputs") && (earlier.Outputs != nil || earlier.Uses != nil)
	})
	return takes || mayUse(job, "actions/download-artifact") && mayUse(earlier, "actions/upload-artifact") ||
		mayUse(job, "actions/cache", "actions/cache/restore") && mayUse(earlier, "actions/cache", "actions/cache/save")
}

// feeds reports whether a job takes anything from one that it needs, or from those before that.
func feeds(needed, job *pipeline.Job) bool {
	return takesFrom(job, needed) || slices.ContainsFunc(job.Workflow.Jobs, func(earlier *pipeline.Job) bool {
		return takesFrom(job, earlier) && slices.Contains(earlier.Dependents(), needed)
	})
}
