package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var insecureCommands = envRule(Rule{
	ID: "insecure-commands", Agent: record.SupplyChain,
	Title:   "Printed text can set variables",
	Why:     "With `::set-env` and `::add-path` back on, anything that a step prints can change what later steps run.",
	Advice:  "Remove the variable, and write to `GITHUB_ENV` and `GITHUB_PATH` instead.",
	Grading: "High on an event that outsiders can fire, else medium.",
}, func(p *pass, env *pipeline.Node) {
	if allow := env.Get("ACTIONS_ALLOW_UNSECURE_COMMANDS"); allow.IsTrue() {
		p.report(hit{
			at: allow.Pos, severity: severityIf(p.outsidersCanStart(allow.File), record.High, record.Medium), subject: "allow", exposes: true,
			message: "`ACTIONS_ALLOW_UNSECURE_COMMANDS` turns the old workflow commands back on.",
		})
	}
})

// outsidersCanStart asks about the current job, or else about the workflow in a file.
func (p *pass) outsidersCanStart(file *pipeline.File) bool {
	if p.job != nil {
		_, privileged := p.job.Events.Privileged()
		return privileged
	}
	return slices.ContainsFunc(p.Repo.Workflows, func(w *pipeline.Workflow) bool {
		return w.File == file && slices.ContainsFunc(w.Triggers, func(t *pipeline.Trigger) bool { return flow.Event{Name: t.Event}.Privileged() })
	})
}
