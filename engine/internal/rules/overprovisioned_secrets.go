package rules

import (
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var overprovisionedSecrets = Rule{
	ID: "overprovisioned-secrets", Agent: record.SupplyChain,
	Title:   "Every secret is sent to the runner",
	Why:     "GitHub sends a job only the secrets that it names. Reading the whole context, or a computed name, sends them all.",
	Advice:  "Name each secret that the job needs.",
	Grading: "Medium for the whole context, and low for a computed name.",
	expr: func(p *pass, at site, expr pipeline.Expr) {
		if !strings.EqualFold(expr.Token().Value, "secrets") {
			return
		}
		_, indexed := expr.(*actionlint.IndexAccessNode)
		if name := flow.Name(expr); name == "secrets" || name == "secrets.*" {
			p.report(hit{
				at: at.pos(), severity: severityIf(indexed, record.Low, record.Medium), subject: at.segment.Text,
				message: code(at.segment.Text) + " makes GitHub send the job all of the repository's secrets.",
			})
		}
	},
}
