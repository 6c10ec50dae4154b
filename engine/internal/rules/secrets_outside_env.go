package rules

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var secretsOutsideEnv = Rule{
	ID: "secrets-outside-env", Agent: record.SupplyChain, Pedantic: true,
	Title:   "A secret is not kept in an environment",
	Why:     "A repository's secret can be read by a workflow on any branch. An environment's can be limited to some branches, or to approved runs.",
	Advice:  "Move the secret to an environment, and name that in the job.",
	Grading: "Low. Reusable workflows and `GITHUB_TOKEN` are let pass.",
	expr: func(p *pass, at site, expr pipeline.Expr) {
		job, name := p.job, flow.Name(expr)
		if job == nil || job.Environment != nil || job.Uses != nil || job.Workflow.Trigger("workflow_call") != nil {
			return
		}
		if strings.HasPrefix(name, "secrets.") && name != "secrets.github_token" {
			p.report(hit{at: at.pos(), severity: record.Low, subject: name, message: code(at.segment.Text) + " is read in a job with no `environment`."})
		}
	},
}
