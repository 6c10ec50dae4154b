// Package solve sets a search to work on a task of a repository, with its checks run in the sandbox.
package solve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/search"
	"github.com/pipeproof/pipeproof/engine/verify"
)

const (
	defaultBudget  = 10 * time.Minute
	defaultWorkers = 2
)

// Solver is a task whose settings have been checked.
type Solver struct {
	task   config.Task
	specs  verify.Specs
	budget search.Budget
}

// New checks a task, before anything is started for it.
func New(task config.Task, budget search.Budget) (*Solver, error) {
	specs, err := verify.ParseSpecs(task.Verifiers...)
	if err != nil {
		return nil, err
	}
	needsScore := task.Target != nil || task.Minimise
	if needsScore && !specs.Has("score", "rdkit") {
		return nil, errors.New("a target or a direction needs a verifier that gives a score, such as score:COMMAND")
	}
	budget.Time = cmp.Or(budget.Time, time.Duration(task.Minutes)*time.Minute, defaultBudget)
	return &Solver{task: task, specs: specs, budget: budget}, nil
}

// RunsJob reports whether a verifier is a job of the pipeline.
func (s *Solver) RunsJob() bool { return s.specs.Has("job") }

// Models opens the model that edits, and the advisor, which may be nil.
type Models func() (worker, advisor llm.Model, err error)

// Run searches. workflows are those whose jobs a verifier may name.
func (s *Solver) Run(ctx context.Context, workspace *runner.Workspace, workflows []*pipeline.Workflow, models Models) (*record.Search, error) {
	task, files, name := s.task, workspace.Files, path.Clean(s.task.Path)
	editable, err := search.Select(files, name, task.Editable...)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid) {
		return nil, fmt.Errorf("the repository has no %s, or git ignores it", name)
	} else if err != nil {
		return nil, err
	}
	verifier, err := s.specs.Open(&checkSandbox{
		workspace: workspace, workflows: workflows, folder: task.Folder,
		budget: s.budget.Time, limit: time.Duration(task.CheckSeconds) * time.Second,
	}, files, name)
	if err != nil {
		return nil, err
	}
	worker, advisor, err := models()
	if err != nil {
		return nil, err
	}
	return search.Run(ctx,
		search.Task{Files: files, Editable: editable, Goal: task.Goal, Verifier: verifier, Target: task.Target, Minimise: task.Minimise, Rubric: s.specs.Rubric()},
		search.Options{Model: worker, Advisor: advisor, Workers: cmp.Or(task.Workers, defaultWorkers), Budget: s.budget, Progress: workspace.Progress})
}
