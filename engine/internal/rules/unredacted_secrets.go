package rules

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unredactedSecrets = Rule{
	ID: "unredacted-secrets", Agent: record.SupplyChain,
	Title:   "A part of a secret escapes masking",
	Why:     "Logs mask a secret's whole text. A field taken out of it is printed like any other value.",
	Advice:  "Keep each field in a secret of its own.",
	Grading: "Medium.",
	expr: func(p *pass, at site, expr pipeline.Expr) {
		if args := argsOf(expr, "fromJSON"); len(args) == 1 && strings.HasPrefix(flow.Name(args[0]), "secrets.") {
			p.report(hit{at: at.pos(), severity: record.Medium, subject: at.segment.Text, message: code(at.segment.Text) + " takes a secret apart."})
		}
	},
}
