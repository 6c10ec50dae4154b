package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/search"
	"github.com/pipeproof/pipeproof/engine/verify"
)

const (
	defaultSolveBudget = 10 * time.Minute
	defaultWorkers     = 2
)

// Solve has model workers edit the request's Task until its verifiers accept, and says
// how that went in the run's Search. It changes no file of the source.
func (e *Engine) Solve(ctx context.Context, req Request) (*record.Run, error) {
	task := req.Task
	specs, err := verify.ParseSpecs(task.Verifiers...)
	if err != nil {
		return nil, err
	} else if (task.Target != nil || task.Minimise) && !specs.Has("score", "rdkit") {
		return nil, errors.New("a target or a direction needs a verifier that gives a score, such as score:COMMAND")
	}
	budget := req.Limits
	budget.Time = cmp.Or(req.Budget, budget.Time, time.Duration(task.Minutes)*time.Minute, defaultSolveBudget)
	// A job runs with the tools that it sets up, as it does in CI.
	req.UserTools = req.UserTools && !specs.Has("job")
	return e.withSession(ctx, record.KindSolve, req, func(s *session) error {
		files, name := s.workspace.Files, path.Clean(task.Path)
		editable, err := search.Select(files, name, task.Editable...)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) {
			return fmt.Errorf("the repository has no %s, or git ignores it", name)
		} else if err != nil {
			return err
		}
		box := &checkSandbox{session: s, folder: task.Folder, budget: budget.Time, limit: time.Duration(task.CheckSeconds) * time.Second}
		verifier, err := specs.Open(box, files, name)
		if err != nil {
			return err
		}
		m, err := e.models(ctx, req, s.run)
		if err != nil {
			return err
		}
		s.run.Search, err = search.Run(ctx,
			search.Task{Files: files, Editable: editable, Goal: task.Goal, Verifier: verifier, Target: task.Target, Minimise: task.Minimise, Rubric: specs.Rubric()},
			search.Options{Model: m.fix, Advisor: m.advisor, Workers: cmp.Or(task.Workers, defaultWorkers), Budget: budget, Progress: s.workspace.Progress})
		if err != nil {
			return err
		}
		return hideKeys(s.run.Search, m.settings.Secrets())
	})
}
