package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unpinnableAction = Rule{
	ID: "unpinnable-action", Agent: record.SupplyChain, Online: true,
	Title:   "A pinned action calls one that is not pinned",
	Why:     "The pin fixes only the outer code. Whoever controls the inner tag can still change what runs.",
	Advice:  "Ask its authors to pin what it calls, or copy its steps.",
	Grading: "Low. Inner actions of GitHub's own, and those in `audit.trusted_uses`, are let pass.",
	anyStep: func(p *pass, step *flow.Step) {
		inner := step.Uses
		if step.Via == nil || !step.Via.Pinned() || inner.Name() == "" || inner.Pinned() ||
			oneOf(inner.Owner, "actions", "github") || matchesUses(p.Settings.Audit.TrustedUses, inner) {
			return
		}
		p.report(hit{
			at: inner.Node.Pos, severity: record.Low, subject: step.Via.Name() + " " + inner.Name(),
			message: code(step.Via.Name()) + " calls " + code(inner.Node.Value) + ".",
		})
	},
}
