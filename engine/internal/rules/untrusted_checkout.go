package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var untrustedCheckout = Rule{
	ID: "untrusted-checkout", Agent: record.SupplyChain,
	Title: "A pull request's code runs with the repository's rights",
	Why: "On this event the job has the base repository's token, secrets and cache. Anyone who opens a pull request " +
		"can edit the script or manifest that is run, and take them.",
	Advice: "Run the code under `pull_request`, and hand its results as data to a separate `workflow_run` workflow.",
	Grading: "Critical when the job has secrets or a write token, else high. The checkout must be followed by something that runs " +
		"its files: a script, a build tool or a local action. Jobs that forks cannot start are let pass, and those behind an " +
		"approval are judged by `approval-race`. Medium when only the name of the fork's branch is used, without its repository.",
	anyStep: func(p *pass, step *flow.Step) {
		for _, intake := range step.Intakes {
			checkCheckout(p, step, intake)
		}
	},
}

func checkCheckout(p *pass, step *flow.Step, intake flow.Intake) {
	nameOnly := !intake.Foreign() && intake.Ref.Trust == flow.Outsider
	if nameOnly {
		intake.Ref.Marks = flow.ForkBranch
	}
	run, ok := executionOf(intake)
	if !ok || intake.Artifact || run.event.Gate != flow.Open {
		return
	}
	severity, what := severityIf(holdsPower(step.Job), record.Critical, record.High), "the pull request's code is checked out, "
	if nameOnly {
		severity, what = record.Medium, "an outsider names the ref of this repository that is checked out, "
	}
	p.report(hit{
		at: intake.Pos(), severity: severity, subject: "checkout", value: intake.Ref, exposes: true,
		message: "On " + code(run.event.Name) + " " + what + run.where() + " runs it" + holdings(step.Job) + ".",
	})
}
