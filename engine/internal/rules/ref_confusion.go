package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var refConfusion = Rule{
	ID: "ref-confusion", Agent: record.SupplyChain, Online: true,
	Title:   "A ref is both a branch and a tag",
	Why:     "The code that runs may not be the code that a reader looks up.",
	Advice:  "Pin a commit hash.",
	Grading: "Medium.",
	uses: func(p *pass, uses *pipeline.Uses) {
		if uses.Pinned() {
			return
		}
		if refs, _ := p.online.refs(p.rule.ID, uses); refs.Tags[uses.Ref] != "" && refs.Branches[uses.Ref] != "" {
			p.report(hit{
				at: uses.Node.Pos, severity: record.Medium, subject: uses.Name(),
				message: code(repoOf(uses)) + " has both a branch and a tag named " + code(uses.Ref) + ".",
			})
		}
	},
}
