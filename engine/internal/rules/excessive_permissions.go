package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var excessivePermissions = Rule{
	ID: "excessive-permissions", Agent: record.SupplyChain,
	Title:  "The token can do more than the job needs",
	Why:    "Every step and action in a job can use its token, so one that is compromised gets all that the token allows.",
	Advice: "Set `permissions: {}` or `contents: read` for the workflow, and grant more only to the jobs that need it.",
	Grading: "Medium for `write-all`, for a write that several jobs inherit, and for no `permissions` at all on an event " +
		"that outsiders can fire. Otherwise low. A reusable workflow takes its token from its caller, and is let pass.",
	workflow: checkWorkflowPermissions, job: checkJobPermissions,
}

func checkWorkflowPermissions(p *pass, w *pipeline.Workflow) {
	checkBlanket(p, w.Permissions)
	heirs := 0
	for _, job := range w.Jobs {
		if job.Permissions == nil {
			heirs++
		}
	}
	for _, scope := range w.Permissions.Pairs() {
		if scope.Value.Text() != "write" {
			continue
		}
		strong := oneOf(scope.Key.Value, "contents", "id-token", "actions", "packages", "deployments", "pages", "attestations")
		p.report(hit{
			at: scope.Key.Pos, subject: scope.Key.Value, pedantic: heirs < 2,
			severity: severityIf(strong && heirs > 1, record.Medium, record.Low),
			message:  code(scope.Key.Value+": write") + " is granted to every job that sets no permissions of its own.",
		})
	}
}

func checkBlanket(p *pass, permissions *pipeline.Node) {
	switch permissions.Text() {
	case "write-all":
		p.report(hit{
			at: permissions.Pos, severity: record.Medium, subject: "write-all",
			message: "`write-all` lets the token change everything in the repository.",
		})
	case "read-all":
		p.report(hit{
			at: permissions.Pos, severity: record.Low, subject: "read-all",
			message: "`read-all` lets the token read everything in the repository, security alerts included.",
		})
	}
}

func checkJobPermissions(p *pass, job *flow.Job) {
	checkBlanket(p, job.Permissions)
	ownEvents := slices.ContainsFunc(job.Workflow.Triggers, func(t *pipeline.Trigger) bool { return t.Event != "workflow_call" })
	if job.Token != nil || job.Caller != nil || p.onGitLab() {
		return
	}
	_, privileged := job.Events.Privileged()
	p.report(hit{
		at: job.Pos, severity: severityIf(privileged, record.Medium, record.Low), pedantic: !ownEvents,
		message: "The job sets no `permissions`, so its token gets the repository's default, which may be write access to everything.",
	})
}
