package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxCallDepth is GitHub's limit on nested workflows.
const maxCallDepth = 10

// call runs a reusable workflow. Its jobs are reported beside the one that calls it.
func (s *schedule) call(ctx context.Context, leg *Leg) (*Result, error) {
	result := &Result{Leg: leg}
	called, from, err := s.loadWorkflow(ctx, leg.Job.Uses, s.origin)
	if err == nil && s.depth >= maxCallDepth {
		err = errors.New("reusable workflows are nested more than 10 deep")
	} else if err == nil && called.Trigger("workflow_call") == nil {
		err = fmt.Errorf("%s has no workflow_call trigger", called.File.Path)
	}
	if err != nil {
		result.Reason = err.Error()
		return result, ctx.Err()
	}
	trigger := called.Trigger("workflow_call")
	x := &expander{scope: eval.Scope{Contexts: leg.contexts}, event: s.event}
	given, _ := x.value(leg.Job.With).(*eval.Object)
	contexts := s.contexts.With(eval.ObjectOf("inputs", inputsOf(trigger.Inputs, given, x)))
	leg.addInventions(x.inventions)
	if leg.Job.Secrets.Text() != "inherit" {
		contexts.Set("secrets", x.texts(leg.Job.Secrets).With(eval.ObjectOf("GITHUB_TOKEN", running.SecretPrefix+"GITHUB_TOKEN")))
	}
	if x.err != nil {
		result.Reason = x.err.Error()
		return result, nil
	}
	inner := &schedule{
		Workspace: s.Workspace, plan: s.plan, workflow: called, contexts: contexts, event: s.event,
		origin: from, caller: leg, depth: s.depth + 1, storage: s.storage,
	}
	if !strings.HasPrefix(s.plan.Job, leg.Name+" / ") {
		inner.plan.Job = ""
	}
	err = inner.run(ctx)
	s.results = append(s.results, inner.results...)
	inner.concludeCall(result, trigger)
	return result, err
}

func (s *schedule) concludeCall(result *Result, trigger *pipeline.Trigger) {
	jobs := &eval.Object{}
	for job, n := range s.needs {
		jobs.Set(job.ID, eval.ObjectOf("result", n.result, "outputs", n.outputs))
	}
	x := (&expander{scope: eval.Scope{Contexts: s.contexts}}).with("jobs", jobs)
	result.outputs = &eval.Object{}
	for _, output := range trigger.Outputs {
		result.outputs.Set(output.Name, x.text(output.Value))
	}
	switch summary := summarise(s.results); {
	case summary.result == "failure":
		result.Conclusion, result.Reason = record.JobFailure, "a job of the workflow that it calls failed"
	case summary.result == "skipped":
		result.Conclusion, result.Reason = record.JobSkipped, "every job of the workflow that it calls was skipped"
	case summary.nothingRan:
		result.Reason = "no job of the workflow that it calls could run"
	case summary.assumed:
		result.Conclusion, result.Reason = record.JobSuccess, "some jobs of the workflow that it calls could not run"
	default:
		result.Conclusion = record.JobSuccess
	}
}
