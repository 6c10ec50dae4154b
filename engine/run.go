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
		plan := runner.Plan{Job: req.Job, Options: func(leg *runner.Leg) runner.Options { return e.watching(s, leg.Name) }}
		for _, workflow := range s.workflows {
			results, err := s.workspace.RunWorkflow(ctx, workflow, plan)
			for _, result := range results {
				s.run.Jobs = append(s.run.Jobs, result.Record())
			}
			if err != nil {
				return err
			}
		}
		if req.Job != "" && len(s.run.Jobs) == 0 {
			return s.noSuchJob(req.Job)
		}
		return nil
	})
}

// watching reports a job's steps and output as they come.
func (e *Engine) watching(s *session, job string) runner.Options {
	options := runner.Options{StepStarts: func(step string) { s.workspace.Progress(job + ": " + step) }}
	if e.options.Output != nil {
		options.Output = func(line string) { e.options.Output(job, line) }
	}
	return options
}
