package rules

import (
	"cmp"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unpinnedTools = Rule{
	ID: "unpinned-tools", Agent: record.SupplyChain,
	Title:   "An action fetches the latest version of its tool",
	Why:     "Pinning the action does not pin the program that it downloads and runs.",
	Advice:  "Set `version` to an exact release.",
	Grading: "Medium. It covers actions that are known to do this and that handle secrets or scan releases.",
	step: func(p *pass, step *flow.Step) {
		name, version := step.Uses.Name(), step.With.Get("version")
		known := oneOf(name, "aquasecurity/setup-trivy", "1password/load-secrets-action", "1password/install-cli-action")
		takesLatest := version == nil || slices.Contains(step.Input("version").Texts, "latest")
		if known && takesLatest {
			p.report(hit{
				at: cmp.Or(version, step.Uses.Node).Pos, severity: record.Medium, subject: name,
				message: code(name) + " downloads whichever version of its tool is newest.",
			})
		}
	},
}
