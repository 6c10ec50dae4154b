package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/solve"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Solve has model workers edit the request's Task until its verifiers accept, and says
// how that went in the run's Search. It changes no file of the source.
func (e *Engine) Solve(ctx context.Context, req Request) (*record.Run, error) {
	budget := req.Limits
	budget.Time = cmp.Or(req.Budget, budget.Time)
	solver, err := solve.New(req.Task, budget)
	if err != nil {
		return nil, err
	}
	// A job runs with the tools that it sets up, as it does in CI.
	req.UserTools = req.UserTools && !solver.RunsJob()
	return e.withSession(ctx, record.KindSolve, req, func(s *session) (err error) {
		var keys []string
		s.run.Search, err = solver.Run(ctx, s.workspace, slices.Concat(s.workflows, s.others), func() (worker, advisor llm.Model, err error) {
			m, err := e.models(ctx, req, s.run)
			if err != nil {
				return nil, nil, err
			}
			keys = m.settings.Secrets()
			return m.fix, m.advisor, nil
		})
		if err != nil {
			return err
		}
		return hideKeys(s.run.Search, keys)
	})
}
