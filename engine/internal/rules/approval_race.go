package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var approvalRace = Rule{
	ID: "approval-race", Agent: record.SupplyChain,
	Title:  "The code that runs may not be the code that was approved",
	Why:    "The author of a pull request can push after a maintainer has looked, and the new code runs with the repository's rights.",
	Advice: "Check out `github.event.pull_request.head.sha`, and run only on the `labeled` event or behind an environment with reviewers.",
	Grading: "High when a label keeps approving later pushes to a job with secrets or a write token. Medium when the author " +
		"must win a race, between a comment, label or review and the checkout of a branch.",
	anyStep: func(p *pass, step *flow.Step) {
		for _, intake := range step.Intakes {
			run, ok := executionOf(intake)
			if !ok || intake.Artifact || run.event.Gate == flow.Open {
				continue
			}
			h := hit{at: intake.Pos(), severity: record.Medium, subject: "checkout", value: intake.Ref, exposes: true}
			switch {
			case run.event.Gate == flow.Labelled && runsOnPushes(step.Job):
				h.severity = severityIf(holdsPower(step.Job) && !dropsLabels(p.Repo), record.High, record.Medium)
				h.message = "The label that approves this job stays on after later pushes, and " + run.where() + " runs them."
			case intake.Ref.Has(flow.ForkBranch):
				h.message = "The job checks out whatever the pull request holds by then, not what was approved, and " + run.where() + " runs it."
			default:
				continue
			}
			p.report(h)
		}
	},
}

func runsOnPushes(job *flow.Job) bool {
	for job.Caller != nil {
		job = job.Caller
	}
	trigger := job.Workflow.Trigger("pull_request_target")
	if trigger == nil {
		return false
	}
	return trigger.Types == nil || slices.Contains(trigger.Types, "synchronize")
}

// dropsLabels reports whether some workflow may take the label off again.
func dropsLabels(repo *pipeline.Repository) bool {
	return slices.ContainsFunc(repo.Workflows, func(w *pipeline.Workflow) bool {
		return w.Trigger("pull_request_target") != nil && containsAny(w.File.Text, "removeLabel", "remove-label")
	})
}
