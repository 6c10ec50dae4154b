package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var selfHostedRunner = Rule{
	ID: "self-hosted-runner", Agent: record.SupplyChain,
	Title:   "A job runs on your own machine",
	Why:     "Unless the machine is made afresh for each job, code that runs there once can stay, and reach your network.",
	Advice:  "Use runners that last for one job, and require approval for runs from forks.",
	Grading: "Low, since the files do not say whether the repository is public. Jobs that a fork's pull request cannot start are pedantic.",
	job: func(p *pass, job *flow.Job) {
		if !slices.Contains(job.Runners, "self-hosted") {
			return
		}
		h := hit{at: job.RunsOn.Pos, severity: record.Low, message: "The job runs on a self-hosted runner.", pedantic: true}
		if slices.Contains(job.Events, flow.Event{Name: "pull_request", Gate: flow.Open}) {
			h.message, h.pedantic = "A pull request's code runs on a self-hosted runner.", false
		}
		p.report(h)
	},
}
