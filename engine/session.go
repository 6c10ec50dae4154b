package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

// A session is one request made ready: its code, the workflows that it chose, and the record so far.
type session struct {
	run       *record.Run
	workspace *runner.Workspace
	workflows []*pipeline.Workflow
	// others are the workflows that do not check changes, unless the request named one.
	others []*pipeline.Workflow
}

// withProject reads a request's code for work that may need no sandbox, and frees all that it took.
func (e *Engine) withProject(ctx context.Context, kind record.Kind, req Request, work func(*record.Run, runner.Project) error) (*record.Run, error) {
	scratch, err := sandbox.NewScratch(filepath.Join(e.options.Host.CacheDir, "runs"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoSandbox, err)
	}
	defer scratch.Close()
	gitDir := filepath.Join(scratch.Dir, "git")
	if err := os.Mkdir(gitDir, 0o700); err != nil {
		return nil, err
	}
	tree, err := worktree.Open(ctx, req.Source.Dir, req.Source.Commit, gitDir)
	if err != nil {
		return nil, err
	}
	files, err := tree.Git().Tree(ctx, tree.Commit)
	if err != nil {
		return nil, err
	}
	defer files.Close()

	run := record.New(kind)
	folder, _ := filepath.Abs(req.Source.Dir) // opening the tree has shown that this works
	run.Repository, run.Commit = cmp.Or(req.Repository, tree.Origin, "local/"+filepath.Base(folder)), tree.Commit
	project := runner.Project{
		Tree: tree, Files: files, Repository: run.Repository, CacheScope: cmp.Or(req.CacheScope, folder),
		Settings: req.Settings, Trigger: runner.Trigger(req.Trigger), Event: req.Event, AsOf: req.AsOf, UserTools: req.UserTools || req.Command != "",
		Scratch: scratch.Dir, Progress: e.progress(ctx, run),
	}
	if err := safely.Call(func() error { return work(run, project) }); err != nil {
		return nil, interrupted(ctx, run, err)
	}
	return run.Finish(), req.noteCircumstances(run)
}

// withSession prepares a request for the sandbox, and does the work.
func (e *Engine) withSession(ctx context.Context, kind record.Kind, req Request, work func(*session) error) (*record.Run, error) {
	req.Trigger.Event = cmp.Or(req.Trigger.Event, req.Settings.Event.Name)
	return e.withProject(ctx, kind, req, func(run *record.Run, project runner.Project) error {
		s := &session{run: run}
		if err := s.choose(req, pipeline.Load(project.Files)); err != nil {
			return err
		}
		r, err := e.start(ctx)
		if err != nil {
			return err
		}
		for _, gap := range r.Backend.Gaps() {
			project.Progress(fmt.Sprintf("the %s cap is not fully enforced here: %s", gap.Cap, gap.Reason))
		}
		if s.workspace, err = r.Open(ctx, project); err != nil {
			return err
		}
		err = safely.Call(func() error { return work(s) })
		for _, result := range s.workspace.Interrupted() {
			run.Jobs = append(run.Jobs, result.Record())
		}
		return errors.Join(err, s.workspace.Close())
	})
}

// on returns the request aimed at a commit of a project that is open, in the same circumstances.
func (req Request) on(project runner.Project, commit string) Request {
	req.Source, req.Repository, req.CacheScope = Source{Dir: project.Tree.Git().Dir, Commit: commit}, project.Repository, project.CacheScope
	req.Trigger.Branch = cmp.Or(req.Trigger.Branch, project.Tree.Branch)
	return req
}

// choose picks the workflows that a request names, or else those that check changes.
func (s *session) choose(req Request, repo *pipeline.Repository) error {
	if req.Command != "" {
		workflow, err := runner.CommandWorkflow(req.Command)
		s.workflows = []*pipeline.Workflow{workflow}
		return err
	}
	// A file is chosen by its name, or by default when the request names none.
	isChosen := func(file string, byDefault bool) bool {
		if req.Workflow == "" {
			return byDefault
		}
		wanted := path.Clean(filepath.ToSlash(req.Workflow))
		return strings.HasSuffix("/"+file, "/"+wanted) || strings.HasSuffix(wanted, "/"+file)
	}
	var all []string
	for _, workflow := range repo.Workflows {
		all = append(all, workflow.File.Path)
		hasJob := req.Job != "" && workflow.Job(req.Job) != nil
		byDefault := hasJob || runner.Starts(req.Trigger.Event, workflow)
		if isChosen(workflow.File.Path, byDefault) {
			s.workflows = append(s.workflows, workflow)
		} else if req.Workflow == "" && req.Job == "" {
			s.others = append(s.others, workflow)
		}
	}
	// A workflow that lacks the job would only be searched for a leg of that name.
	if withJob := slices.DeleteFunc(slices.Clone(s.workflows), func(w *pipeline.Workflow) bool { return w.Job(req.Job) == nil }); len(withJob) > 0 {
		s.workflows = withJob
	}
	for _, problem := range repo.Errors {
		isPipeline := path.Dir(problem.Path) == pipeline.WorkflowDir || strings.Contains(problem.Path, "gitlab")
		if isChosen(problem.Path, isPipeline) {
			s.run.Skipped = append(s.run.Skipped, record.Skipped{File: problem.Path, Line: problem.Line, Reason: problem.Reason})
		}
	}
	if req.Workflow != "" && len(s.workflows)+len(s.run.Skipped) == 0 {
		return fmt.Errorf("there is no workflow %s; the repository has: %s", req.Workflow, cmp.Or(strings.Join(all, ", "), "none"))
	}
	return nil
}

// needWorkflows is the error of work that has nothing to run.
func (s *session) needWorkflows() error {
	switch {
	case len(s.workflows) > 0:
		return nil
	case len(s.run.Skipped) > 0:
		problem := s.run.Skipped[0]
		return fmt.Errorf("%s:%d: %s", problem.File, problem.Line, problem.Reason)
	default:
		return errors.New("no workflow runs on a push or a pull request here; name a workflow, or give a command")
	}
}

func (s *session) noSuchJob(job string) error { return runner.NoSuchJob(s.workflows, job) }
