package rules

import (
	"cmp"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var strandedCheck = Rule{
	ID: "stranded-check", Agent: record.Timing,
	Title:  "A path filter can leave a required check waiting for ever",
	Why:    "A workflow that a filter skips reports nothing, so a pull request that touches other files can never be merged.",
	Advice: "Start the workflow on every pull request, and skip its jobs with `if` instead.",
	Grading: "Medium when a job is a required check. Low when it only looks like one: it gathers the results of other jobs. " +
		"A second workflow that reports the same name is let pass.",
	job: func(p *pass, job *flow.Job) {
		trigger := cmp.Or(job.Workflow.Trigger("pull_request"), job.Workflow.Trigger("pull_request_target"))
		filtersPaths := trigger != nil && len(trigger.Paths)+len(trigger.PathsIgnore) > 0
		if job.Caller != nil || !filtersPaths {
			return
		}
		required, name := p.required(job.Job), checkName(job.Job)
		likelyRequired := len(p.Settings.RequiredChecks) == 0 && isGate(job)
		if !required && !likelyRequired {
			return
		}
		for _, w := range p.Repo.Workflows {
			if w != job.Workflow && slices.ContainsFunc(w.Jobs, func(other *pipeline.Job) bool { return checkName(other) == name }) {
				return
			}
		}
		filter := cmp.Or(trigger.Config.Entry("paths").Key, trigger.Config.Entry("paths-ignore").Key)
		message := "The required check " + code(name) + " is not reported when this filter skips the workflow."
		if !required {
			message = code(name) + " looks like a required check, and is not reported when this filter skips the workflow."
		}
		p.report(hit{at: filter.Pos, severity: severityIf(required, record.Medium, record.Low), subject: "filter", message: message})
	},
}
