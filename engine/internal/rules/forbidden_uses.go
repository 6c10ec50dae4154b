package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var forbiddenUses = Rule{
	ID: "forbidden-uses", Agent: record.SupplyChain,
	Title:   "An action is against the repository's policy",
	Why:     "The settings list the actions that may, or may not, run here.",
	Advice:  "Use an action that the policy allows, or change the policy first.",
	Grading: "High. It does nothing until `audit.allow_uses` or `audit.deny_uses` is set.",
	uses: func(p *pass, uses *pipeline.Uses) {
		h, policy := hit{at: uses.Node.Pos, severity: record.High, subject: uses.Name()}, p.Settings.Audit
		switch {
		case matchesUses(policy.DenyUses, uses):
			h.message = code(uses.Name()) + " matches `audit.deny_uses`."
		case len(policy.AllowUses) > 0 && !matchesUses(policy.AllowUses, uses):
			h.message = code(uses.Name()) + " is not in `audit.allow_uses`."
		default:
			return
		}
		p.report(h)
	},
}
