package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var superfluousActions = Rule{
	ID: "superfluous-actions", Agent: record.SupplyChain,
	Title:   "An action does what the runner already can",
	Why:     "Each third party's action is more code that runs with the job's token.",
	Advice:  "Use the command that the runner has.",
	Grading: "Low. Actions that take several commands to replace are pedantic.",
	uses: func(p *pass, uses *pipeline.Uses) {
		if known, ok := runnerCommands[uses.Name()]; ok {
			p.report(hit{
				at: uses.Node.Pos, severity: record.Low, subject: uses.Name(), pedantic: known.laborious,
				message: code(uses.Name()) + " can be replaced by " + code(known.command) + ".",
			})
		}
	},
}

var runnerCommands = map[string]struct {
	command   string
	laborious bool
}{
	"ncipollo/release-action": {"gh release create", false}, "softprops/action-gh-release": {"gh release create", false},
	"elgohr/github-release-action": {"gh release create", false}, "svenstaro/upload-release-action": {"gh release upload", false},
	"dacbd/create-issue-action": {"gh issue create", false}, "addnab/docker-run-action": {"docker run", false},
	"actions-ecosystem/action-add-labels": {"gh pr edit --add-label", false}, "sergeysova/jq-action": {"jq", false},
	"actions-ecosystem/action-remove-labels": {"gh pr edit --remove-label", false},
	"peter-evans/create-pull-request":        {"gh pr create", true}, "peter-evans/create-or-update-comment": {"gh pr comment", true},
	"dtolnay/rust-toolchain": {"rustup", true}, "stefanzweifel/git-auto-commit-action": {"git commit", true},
	"endbug/add-and-commit": {"git commit", true},
}
