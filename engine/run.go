package engine

import (
	"context"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Run runs jobs in the sandbox, and records how each ended in the run's Jobs.
func (e *Engine) Run(ctx context.Context, req Request) (*record.Run, error) {
	return e.withSession(ctx, record.KindRun, req, func(s *session) error {
		if err := s.needWorkflows(); err != nil {
			return err
		}
		s.run.Jobs = []record.Job{}
		for _, workflow := range s.workflows {
			results, err := s.workspace.RunWorkflow(ctx, workflow, runner.Plan{Job: req.Job})
			if err != nil {
				return err
			}
			for _, result := range results {
				s.run.Jobs = append(s.run.Jobs, result.Record())
			}
		}
		if req.Job != "" && len(s.run.Jobs) == 0 {
			return s.noSuchJob(req.Job)
		}
		return nil
	})
}
