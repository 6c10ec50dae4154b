package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unsoundContains = Rule{
	ID: "unsound-contains", Agent: record.SupplyChain,
	Title:   "A substring test stands in for a list",
	Why:     "`contains('main develop', x)` also holds for `mai`, so a name that someone picks can pass.",
	Advice:  "Give it a real list: `contains(fromJSON('[\"main\", \"develop\"]'), x)`.",
	Grading: "Medium when someone can choose the name, as with a ref or an actor. Otherwise pedantic.",
	expr: func(p *pass, at site, expr pipeline.Expr) {
		args := argsOf(expr, "contains")
		if !at.condition || len(args) != 2 || !isLiteral(args[0]) || flow.Name(args[1]) == "" {
			return
		}
		name := flow.Name(args[1])
		chosen := hasWord(name, "ref", "actor", "login", "branch", "inputs", "env", "title", "body", "label")
		p.report(hit{
			at: at.pos(), severity: severityIf(chosen, record.Medium, record.Low), subject: name, pedantic: !chosen,
			message: "Any part of the text passes as " + code(name) + ".",
		})
	},
}
