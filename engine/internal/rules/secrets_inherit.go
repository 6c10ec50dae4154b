package rules

import (
	"cmp"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var secretsInherit = Rule{
	ID: "secrets-inherit", Agent: record.SupplyChain,
	Title:   "A called workflow is given every secret",
	Why:     "It can read secrets that it has no use for, and nobody can tell from the caller which it does read.",
	Advice:  "Pass the secrets that it needs by name.",
	Grading: "Medium when the workflow is in another repository, else low.",
	job: func(p *pass, job *flow.Job) {
		if job.Uses != nil && job.Secrets.Text() == "inherit" {
			p.report(hit{
				at: job.Secrets.Pos, severity: severityIf(job.Uses.Kind == pipeline.Remote, record.Medium, record.Low),
				subject: cmp.Or(job.Uses.Name(), "local"), message: code(job.Uses.Node.Value) + " is given all of the repository's secrets.",
			})
		}
	},
}
