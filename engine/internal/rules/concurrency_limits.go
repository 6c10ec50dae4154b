package rules

import (
	"cmp"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

var concurrencyLimits = Rule{
	ID: "concurrency-limits", Agent: record.Timing, Pedantic: true,
	Title:   "Runs that a newer one replaces keep going",
	Why:     "They hold runners, and can finish after the newer run and overwrite its results.",
	Advice:  "Set `concurrency`, with a group for each ref and `cancel-in-progress: true`.",
	Grading: "Low. Only workflows that run on pushes or pull requests count.",
	workflow: func(p *pass, w *pipeline.Workflow) {
		trigger := cmp.Or(w.Trigger("pull_request"), w.Trigger("pull_request_target"), w.Trigger("push"))
		unlimited := slices.ContainsFunc(w.Jobs, func(job *pipeline.Job) bool { return job.Concurrency == nil })
		if w.Platform == pipeline.GitHub && trigger != nil && w.Concurrency == nil && unlimited {
			p.report(hit{at: trigger.Pos, severity: record.Low, message: "The workflow sets no `concurrency`."})
		}
	},
}
