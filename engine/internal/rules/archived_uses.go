package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var archivedUses = Rule{
	ID: "archived-uses", Agent: record.SupplyChain, Online: true,
	Title:   "An action's repository is archived",
	Why:     "Nobody will mend a weakness in it, or in the packages that it bundles.",
	Advice:  "Replace it with a maintained action, or with the command that it wraps.",
	Grading: "Medium.",
	uses: func(p *pass, uses *pipeline.Uses) {
		o, repo := p.online, repoOf(uses)
		if archived, _ := ask(o, p.rule.ID, repo, func() (bool, error) { return o.source.Archived(o.ctx, repo) }); archived {
			p.report(hit{at: uses.Node.Pos, severity: record.Medium, subject: repo, message: code(repo) + " is archived."})
		}
	},
}
