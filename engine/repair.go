package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/repair"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

const defaultRepairBudget = 30 * time.Minute

// Repair tries to turn a failed job green, and says how that went in the run's
// Repair. It changes no file of the source.
func (e *Engine) Repair(ctx context.Context, req Request) (*record.Run, error) {
	return e.withSession(ctx, record.KindRepair, req, func(s *session) (err error) {
		if err := s.needWorkflows(); err != nil {
			return err
		}
		s.run.Repair, err = repair.Run(ctx, repair.Task{
			Workspace: s.workspace, Workflows: s.workflows, Job: req.Job, Log: req.Log,
			Budget: cmp.Or(req.Budget, defaultRepairBudget),
		})
		if errors.Is(err, repair.ErrNoSuchJob) {
			return s.noSuchJob(req.Job)
		}
		return err
	})
}

// ApplyPatch changes the files in dir as a repair's patch says: all of them, or none.
func ApplyPatch(ctx context.Context, dir, patch string) error {
	return worktree.ApplyToFolder(ctx, dir, patch)
}

// Triage explains a failed job's log. It needs no sandbox.
func Triage(log io.Reader) (record.Triage, error) {
	failure, err := testlog.Triage(log)
	return failure.Triage, err
}
