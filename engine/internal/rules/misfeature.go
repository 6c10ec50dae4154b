package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var misfeature = Rule{
	ID: "misfeature", Agent: record.SupplyChain,
	Title:   "A feature that cannot be audited",
	Why:     "What it installs or runs is hidden from this audit and from most reviewers.",
	Advice:  "Install packages in a script from a lockfile, and write scripts in Bash or PowerShell.",
	Grading: "Low. It covers setup-python's `pip-install` and the `cmd` shell.",
	step: func(p *pass, step *flow.Step) {
		if install := step.With.Entry("pip-install"); install.Key != nil && step.Uses.Name() == "actions/setup-python" {
			p.report(hit{
				at: install.Key.Pos, severity: record.Low, subject: "pip-install",
				message: "`pip-install` puts packages in the global environment, with no lockfile.",
			})
		}
		if step.Shell.Dialect == shell.Cmd {
			p.report(hit{at: step.Shell.Node.Pos, severity: record.Low, subject: "cmd", message: "The `cmd` shell has no grammar that a tool can check."})
		}
	},
}
