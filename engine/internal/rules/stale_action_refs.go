package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var staleActionRefs = Rule{
	ID: "stale-action-refs", Agent: record.SupplyChain, Online: true, Pedantic: true,
	Title:   "A pinned commit is not a release",
	Why:     "Advisories and changelogs speak of releases, so nothing says what is wrong with a commit between two of them.",
	Advice:  "Pin a commit that a tag points at.",
	Grading: "Low.",
	uses: func(p *pass, uses *pipeline.Uses) {
		if !uses.Pinned() {
			return
		}
		refs, ok := p.online.refs(p.rule.ID, uses)
		if !ok || refs.Truncated {
			return
		}
		if commit, ok := p.online.commit(p.rule.ID, uses, refs); ok && bestTag(refs, commit) == "" {
			p.report(hit{at: uses.Node.Pos, severity: record.Low, subject: uses.Name(), message: "No tag of " + code(repoOf(uses)) + " points at this commit."})
		}
	},
}
