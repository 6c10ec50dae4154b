package rules

import (
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var anonymousDefinition = Rule{
	ID: "anonymous-definition", Agent: record.SupplyChain, Pedantic: true,
	Title:   "A workflow or action has no name",
	Why:     "GitHub shows its path instead, which makes runs harder to tell apart.",
	Advice:  "Add `name`.",
	Grading: "Low.",
	workflow: func(p *pass, w *pipeline.Workflow) {
		if w.Name == nil && w.Platform == pipeline.GitHub {
			p.report(hit{at: w.Root.Pos, severity: record.Low, message: "The workflow has no `name`."})
		}
	},
	action: func(p *pass, action *pipeline.Action) {
		if action.Name == nil {
			p.report(hit{at: action.Root.Pos, severity: record.Low, message: "The action has no `name`."})
		}
	},
}
