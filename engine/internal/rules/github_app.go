package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var githubApp = Rule{
	ID: "github-app", Agent: record.SupplyChain,
	Title:   "An App's token is wider or lives longer than it needs to",
	Why:     "A stolen token can do all that the App may, in every repository that it was minted for, until it is revoked.",
	Advice:  "Name the `repositories` and each `permission-*` that the job needs, and let the token be revoked.",
	Grading: "Medium when it covers all of an owner's repositories or is not revoked. Low when it has all of the App's permissions.",
	step: func(p *pass, step *flow.Step) {
		if step.Uses.Name() != "actions/create-github-app-token" {
			return
		}
		if skip := step.With.Get("skip-token-revoke"); skip.IsTrue() {
			p.report(hit{at: skip.Pos, severity: record.Medium, subject: "revoke", message: "The token is not revoked when the job ends."})
		}
		if owner := step.With.Get("owner"); owner != nil && step.With.Get("repositories") == nil {
			p.report(hit{
				at: owner.Pos, severity: record.Medium, subject: "repositories",
				message: "With `owner` and no `repositories`, the token covers every repository that the App is installed on.",
			})
		}
		if !slices.ContainsFunc(step.With.Pairs(), func(input pipeline.Pair) bool { return strings.HasPrefix(input.Key.Value, "permission-") }) {
			p.report(hit{at: step.Uses.Node.Pos, severity: record.Low, subject: "permissions", message: "The token gets all of the App's permissions."})
		}
	},
}
