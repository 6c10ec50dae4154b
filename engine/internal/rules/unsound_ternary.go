package rules

import (
	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unsoundTernary = Rule{
	ID: "unsound-ternary", Agent: record.Env,
	Title:   "One arm of a choice can never be taken",
	Why:     "`a && b || c` gives `c` whenever `b` is empty, zero, false or null, whatever `a` is.",
	Advice:  "Turn the test around so that the empty value comes last, or use `case(a, b, c)`.",
	Grading: "Low.",
	expr: func(p *pass, at site, expr pipeline.Expr) {
		or, ok := expr.(*actionlint.LogicalOpNode)
		if !ok || or.Kind != actionlint.LogicalOpNodeKindOr {
			return
		}
		arm, chained := or.Left, false
		for and, ok := arm.(*actionlint.LogicalOpNode); ok && and.Kind == actionlint.LogicalOpNodeKindAnd; and, ok = arm.(*actionlint.LogicalOpNode) {
			arm, chained = and.Right, true
		}
		if text := arm.Token().Value; chained && isLiteral(arm) && oneOf(text, "''", "0", "0.0", "false", "null") {
			p.report(hit{
				at: at.pos(), severity: record.Low, subject: at.segment.Text,
				message: code("&& "+text+" ||") + " always gives what follows the `||`.",
			})
		}
	},
}
