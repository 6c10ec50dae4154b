package rules

import (
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var selfRepository = Rule{
	ID: "self-repository", Agent: record.SupplyChain,
	Title:   "A local action is read from the workspace",
	Why:     "`./` runs whatever an earlier step left at that path. `$/` always reads the commit that holds the workflow.",
	Advice:  "Write `uses: $/...`. GitHub Enterprise Server may not know this form.",
	Grading: "Low. It is pedantic unless a job with the repository's rights has put an outsider's files at the path.",
	job: func(p *pass, job *flow.Job) {
		if job.Uses != nil && job.Uses.Kind == pipeline.Local {
			reportWorkspaceUses(p, job.Uses, false)
		}
	},
	step: func(p *pass, step *flow.Step) {
		if step.Uses == nil || step.Uses.Kind != pipeline.Local {
			return
		}
		if !p.Repo.Has(path.Join(step.Uses.Path, "action.yml")) && !p.Repo.Has(path.Join(step.Uses.Path, "action.yaml")) {
			return
		}
		_, privileged := step.Events.Privileged()
		reportWorkspaceUses(p, step.Uses, privileged && slices.ContainsFunc(revisit(step.Job, step.Job.Steps[:step.Index]), func(s *flow.Step) bool {
			return slices.ContainsFunc(s.Intakes, func(i flow.Intake) bool { return i.Holds(step.Uses.Path) && i.Foreign() })
		}))
	},
}

func reportWorkspaceUses(p *pass, uses *pipeline.Uses, replaced bool) {
	p.report(hit{
		at: uses.Node.Pos, severity: record.Low, subject: uses.Path, pedantic: !replaced,
		message: code(uses.Node.Value) + " could be " + code("$/"+uses.Path) + ".",
	})
}
