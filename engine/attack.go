package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/attack"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/record"
)

const defaultAttackBudget = 10 * time.Minute

// Attack audits a pipeline, then runs it with faults injected. The run's
// Findings are the audit's, and those that the experiments proved.
func (e *Engine) Attack(ctx context.Context, req Request) (*record.Run, error) {
	for _, agent := range req.Agents {
		if !slices.Contains(attack.Agents(), agent) {
			return nil, fmt.Errorf("there is no agent %q; the agents are %v", agent, attack.Agents())
		}
	}
	for _, kind := range req.Kinds {
		if !slices.Contains(attack.Kinds(), kind) {
			return nil, fmt.Errorf("there is no kind of fault %q; the kinds are %v", kind, attack.Kinds())
		}
	}
	return e.withSession(ctx, record.KindAttack, req, func(s *session) error {
		source := Source{Dir: s.workspace.Tree.Git().Dir, Commit: s.run.Commit}
		audit, err := Audit(ctx, AuditRequest{Source: source, Repository: s.run.Repository, Settings: req.Settings})
		if err != nil {
			return err
		}
		s.run.Files, s.run.Findings, s.run.Suppressed = audit.Files, audit.Findings, audit.Suppressed
		s.run.Skipped, s.run.NotRun = audit.Skipped, audit.NotRun
		s.run.Plan = &record.Plan{Seed: req.Seed, Agents: req.Agents, Kinds: req.Kinds, Workflow: req.Workflow, Job: req.Job, RequiredChecks: req.Settings.RequiredChecks}
		s.run.Plan.Branch = s.workspace.Trigger.Branch
		campaign := attack.Campaign{
			Workspace: s.workspace, Workflows: s.workflows, Others: s.others, Job: req.Job, Agents: req.Agents, Kinds: req.Kinds,
			Seed: req.Seed, History: req.History, Base: req.Base, Only: req.Only, Ignored: rules.Ignored,
			Budget: cmp.Or(req.Budget, defaultAttackBudget),
		}
		if err := campaign.Run(ctx, s.run); err != nil {
			return err
		}
		// A workflow that the attack ran has been read, and one that it could not run is listed among the experiments.
		s.run.UnreadCalls = slices.DeleteFunc(audit.UnreadCalls, func(call record.Skipped) bool {
			return slices.ContainsFunc(s.run.Jobs, func(job record.Job) bool { return job.Workflow == call.File })
		})
		s.run.MarkPartial()
		if req.Job != "" && len(s.run.Jobs)+len(s.run.Experiments) == 0 {
			return s.noSuchJob(req.Job)
		}
		return nil
	})
}
