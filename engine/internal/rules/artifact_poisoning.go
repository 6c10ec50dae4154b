package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var artifactPoisoning = Rule{
	ID: "artifact-poisoning", Agent: record.SupplyChain,
	Title: "An artifact from a pull request's run is trusted",
	Why: "A fork decides what its run uploads. Unpacked in the workspace, the artifact can replace any script there, " +
		"and this workflow runs it with the repository's rights.",
	Advice: "Download it to `${{ runner.temp }}`, and treat its files as data that must be checked.",
	Grading: "Critical when the job has secrets or a write token, else high; medium behind an approval. Something must run " +
		"from the folder that the artifact lands in. Its text is also followed by `template-injection` and `github-env`.",
	anyStep: func(p *pass, step *flow.Step) {
		for _, intake := range step.Intakes {
			run, ok := executionOf(intake)
			if !ok || !intake.Artifact {
				continue
			}
			severity := severityIf(holdsPower(step.Job), record.Critical, record.High)
			p.report(hit{
				at: intake.Pos(), severity: severityIf(run.event.Gate == flow.Open, severity, record.Medium), subject: "artifact", exposes: true,
				message: "An artifact that a fork can write is unpacked where " + run.where() + " runs files" + holdings(step.Job) + ".",
			})
		}
	},
}
