package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var dangerousTriggers = Rule{
	ID: "dangerous-triggers", Agent: record.SupplyChain,
	Title:   "A fork can start a workflow that has the repository's rights",
	Why:     "Under `pull_request_target` and `workflow_run`, one slip in handling the fork's files or text gives away the token and secrets.",
	Advice:  "Use `pull_request` or `workflow_call` if the job needs no write access. Otherwise keep it small, and never run the fork's files.",
	Grading: "Medium when a job that forks can start takes in their files, else low. The rules that follow values report what can really be reached.",
	job: func(p *pass, job *flow.Job) {
		takesFiles := slices.ContainsFunc(job.Steps, func(step *flow.Step) bool {
			_, privileged := step.Events.Privileged()
			return privileged && slices.ContainsFunc(step.Intakes, flow.Intake.Foreign)
		})
		for job.Caller != nil {
			job = job.Caller
		}
		for _, trigger := range job.Workflow.Triggers {
			if oneOf(trigger.Event, "pull_request_target", "workflow_run") {
				p.reportOnFile(hit{
					at: trigger.Pos, severity: severityIf(takesFiles, record.Medium, record.Low), subject: trigger.Event,
					message: code(trigger.Event) + " runs with the repository's token and secrets, even for a fork.",
				})
			}
		}
	},
}
