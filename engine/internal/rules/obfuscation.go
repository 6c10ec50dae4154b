package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/record"
)

var obfuscation = Rule{
	ID: "obfuscation", Agent: record.SupplyChain,
	Title:   "Something simple is written in a roundabout way",
	Why:     "It hides what is meant from reviewers, and from tools and policies that match on names.",
	Advice:  "Write it plainly.",
	Grading: "Low. It covers paths in `uses` with empty, `.` or `..` parts, `fromJSON(toJSON(...))`, and `format` of literals alone.",
	uses: func(p *pass, uses *pipeline.Uses) {
		if plain := path.Join(uses.Owner, uses.Repo, uses.Path) + "@" + uses.Ref; plain != strings.TrimSpace(uses.Node.Value) {
			h := hit{at: uses.Node.Pos, severity: record.Low, subject: uses.Name(), message: code(uses.Node.Value) + " has needless parts in its path."}
			if !strings.HasPrefix(uses.Path, "..") {
				h.fix = edit.Fix(edit.ReplaceValue(uses.Node, plain))
			}
			p.report(h)
		}
	},
	expr: func(p *pass, at site, expr pipeline.Expr) {
		h := hit{severity: record.Low, subject: at.segment.Text}
		if args := argsOf(expr, "fromJSON"); len(args) == 1 && argsOf(args[0], "toJSON") != nil {
			h.message = "`fromJSON(toJSON(...))` gives back what it was given."
		} else if args := argsOf(expr, "format"); args != nil && !slices.ContainsFunc(args, func(arg pipeline.Expr) bool { return !isLiteral(arg) }) {
			h.message = "`format` is given only literals, so its result could be written out."
		} else {
			return
		}
		h.at = at.pos()
		p.report(h)
	},
}

// argsOf returns the arguments of a call of this function, and nil for any other expression.
func argsOf(expr pipeline.Expr, function string) []pipeline.Expr {
	if call, ok := expr.(*actionlint.FuncCallNode); ok && strings.EqualFold(call.Callee, function) {
		return call.Args
	}
	return nil
}

func isLiteral(expr pipeline.Expr) bool {
	switch expr.(type) {
	case *actionlint.StringNode, *actionlint.IntNode, *actionlint.FloatNode, *actionlint.BoolNode, *actionlint.NullNode:
		return true
	default:
		return false
	}
}
