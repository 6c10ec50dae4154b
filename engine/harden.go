package engine

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/attack"
	"github.com/pipeproof/pipeproof/engine/internal/harden"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

const defaultHardenBudget = 20 * time.Minute

// Harden writes fixes for the findings that the request's Attack proved, and keeps
// those that it can verify, in the run's Hardening. It changes no file of the source.
func (e *Engine) Harden(ctx context.Context, req Request) (_ *record.Run, err error) {
	if req.Attack == nil {
		if req.Attack, err = e.Attack(ctx, req); err != nil {
			return nil, err
		}
	}
	return e.withProject(ctx, record.KindHarden, req, func(run *record.Run, project runner.Project) error {
		var err error
		run.Hardening, err = harden.Run(ctx, e.hardenTask(req.planned(), project))
		return err
	})
}

func (e *Engine) hardenTask(req Request, project runner.Project) harden.Task {
	return harden.Task{
		Attack: req.Attack, Tree: project.Tree, Files: project.Files, Progress: project.Progress,
		Budget: cmp.Or(req.Budget, defaultHardenBudget),
		Audit: func(ctx context.Context, files fs.FS) ([]record.Finding, error) {
			audit, err := rules.Run(ctx, rules.Input{FS: files, Settings: req.Settings, Repository: func() string { return project.Repository }})
			return audit.Findings, err
		},
		Repeat: func(ctx context.Context, commit string, only []record.Experiment, budget time.Duration) (*record.Run, error) {
			again := req.on(project, commit)
			again.Only, again.Budget = only, budget
			return e.Attack(ctx, again)
		},
		InjectAgain: func(ctx context.Context, commit string, fault *harden.Fault) (after record.Experiment, err error) {
			_, err = e.withSession(ctx, record.KindHarden, req.on(project, commit), func(s *session) (err error) {
				job, step := fault.In(pipeline.Load(s.workspace.Files))
				after, err = attack.InjectAgain(ctx, s.workspace, job, step, fault.Proofs[0])
				return err
			})
			return after, err
		},
	}
}

// planned returns the request with the choices that its Attack was made with.
func (req Request) planned() Request {
	if plan := req.Attack.Plan; plan != nil {
		req.Seed, req.Workflow, req.Job = plan.Seed, plan.Workflow, plan.Job
		req.Trigger.Branch = cmp.Or(req.Trigger.Branch, plan.Branch)
		req.Base = req.Attack.BaseAsSeen()
		req.Settings.RequiredChecks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(req.Settings.RequiredChecks, plan.RequiredChecks))))
	}
	req.Agents, req.Kinds, req.History = nil, nil, nil
	return req
}
