package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/repair"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/siege"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

const defaultRepairBudget = 30 * time.Minute

// Repair tries to turn a failed job green, and says how that went in the run's
// Repair. It changes no file of the source.
func (e *Engine) Repair(ctx context.Context, req Request) (run *record.Run, err error) {
	if len(req.Log) > 0 {
		if req.Failures, err = TriageAll(bytes.NewReader(req.Log)); err != nil {
			return nil, err
		}
	}
	// With no log to go by, the job itself shows the failure.
	req.Failures = slices.DeleteFunc(slices.Clone(req.Failures), testlog.Expired)
	if declared := repair.Declare(req.Failures); declared != nil {
		return e.withProject(ctx, record.KindRepair, req, func(run *record.Run, _ runner.Project) error {
			run.Repair, declared.Job = declared, cmp.Or(req.Job, declared.Job)
			return nil
		})
	}
	if req.Trigger.Event != "pull_request" || req.Trigger.BaseCommit == "" {
		return e.repair(ctx, req)
	}
	_, err = e.withProject(ctx, record.KindRepair, req, func(_ *record.Run, project runner.Project) (err error) {
		run, err = e.repairMerge(ctx, req, project)
		return err
	})
	return run, err
}

// repairMerge works on a pull request's merge, as CI did, and gives a patch for its head where it can.
func (e *Engine) repairMerge(ctx context.Context, req Request, project runner.Project) (*record.Run, error) {
	head := project.Tree
	base, err := head.At(ctx, req.Trigger.BaseCommit)
	if err != nil {
		return nil, fmt.Errorf("the base, %q, is not in the repository", req.Trigger.BaseCommit)
	}
	req.Trigger.BaseCommit = base.Commit
	merge, err := head.MergeInto(ctx, base.Commit)
	conflicts := errors.Is(err, worktree.ErrConflict)
	if conflicts {
		merge = head
	} else if err != nil {
		return nil, err
	}
	run, err := e.repair(ctx, req.on(project, merge.Commit))
	if err != nil {
		return nil, err
	}
	result := run.Repair
	run.Commit = head.Commit
	if err := placeInHead(ctx, result.Suspects, merge, head); err != nil {
		return nil, err
	}
	switch {
	case conflicts:
		result.Limits = append(result.Limits, "The pull request does not merge into its base without conflicts, so its head was tested.")
	case merge != head && result.Patch != "":
		result.Limits = append(result.Limits, "The patch was verified on the pull request's merge into its base, which is what CI tests, and not on its head alone.")
		if _, err := head.Apply(ctx, result.Patch); err != nil {
			result.NeedsBase, result.Advice = true, "Merge the base branch in first: the patch changes lines that only the merge has."
		}
	}
	return run, ctx.Err()
}

// placeInHead gives lines of a merge the numbers that they have in the head, which is the commit that links lead to.
func placeInHead(ctx context.Context, suspects []record.Suspect, merge, head *worktree.Tree) error {
	for i := range suspects {
		line, found, err := merge.LineIn(ctx, head, suspects[i].File, suspects[i].Line)
		if err != nil {
			return err
		}
		suspects[i].Line, suspects[i].InMergeOnly = line, !found
	}
	return nil
}

func (e *Engine) repair(ctx context.Context, req Request) (*record.Run, error) {
	return e.withSession(ctx, record.KindRepair, req, func(s *session) (err error) {
		if err := s.needWorkflows(); err != nil {
			return err
		}
		tree := s.workspace.Tree
		task := repair.Task{
			Workspace: s.workspace, Workflows: s.workflows, Job: req.Job, Reported: req.Failures, GreenJobs: req.GreenJobs,
			Patch: req.Patch, Settings: req.Settings.Repair, DiagnoseOnly: req.DiagnoseOnly, Budget: cmp.Or(req.Budget, defaultRepairBudget),
			History: slices.DeleteFunc(slices.Clone(req.History), func(run *record.Run) bool { return run.Repository != s.run.Repository }),
		}
		// A first commit has no parent, and a shallow clone may lack the commit. Then nothing is compared.
		task.LastGreen, err = tree.At(ctx, cmp.Or(req.LastGreen, req.Trigger.BaseCommit, tree.Commit+"^"))
		namedByUser := req.LastGreen != "" && req.Source.Commit == ""
		if err != nil && namedByUser {
			return fmt.Errorf("the last green commit, %q, is not in the repository", req.LastGreen)
		}
		var keys []string
		if !req.NoModel {
			task.Models = func(ctx context.Context) (repair.Models, error) {
				m, err := e.models(ctx, req, s.run)
				if err != nil {
					return repair.Models{}, err
				}
				keys = m.settings.Secrets()
				return repair.Models{Fix: m.fix, Analysis: m.analysis, Advisor: m.advisor}, nil
			}
		}
		if task.Agent, err = e.codingAgent(ctx, req, s.run); err != nil {
			return err
		}
		s.run.Repair, s.run.Search, err = repair.Run(ctx, task)
		if errors.Is(err, repair.ErrNoSuchJob) {
			return s.noSuchJob(req.Job)
		}
		if err != nil {
			return err
		}
		s.run.Repair.ModelCalls = s.run.Usage.Calls
		return hideKeys(s.run.Search, keys)
	})
}

// codingAgent returns the request's agent, or else the host's, or nil. It may ask the first of the models that repair.
func (e *Engine) codingAgent(ctx context.Context, req Request, run *record.Run) (*repair.Agent, error) {
	agent := &repair.Agent{Command: req.Agent.Command, Dir: req.Agent.Dir, Mounts: req.Agent.Mounts}
	if agent.Command == "" && !req.NoModel {
		agent = &repair.Agent{Command: e.options.Host.AgentCommand, Mounts: e.options.Host.AgentMounts}
	}
	if agent.Command == "" {
		return nil, nil
	}
	m, err := e.models(ctx, req, run)
	if req.NoModel || errors.Is(err, ErrNoModel) {
		return agent, nil // a program may need none
	} else if err != nil {
		return nil, err
	}
	chain := m.settings.Fix
	if m.settings.MinTrust > 0 {
		chain, _ = siege.Trusted(chain, m.settings.MinTrust, e.options.Host.DataDir) // with none left, the gateway says that no model is set
	}
	if len(chain) > 0 {
		agent.Model, agent.Meter = &chain[0], m.meter
	}
	return agent, nil
}

// ApplyPatch changes the files in dir as a repair's patch says: all of them, or none.
func ApplyPatch(ctx context.Context, dir, patch string) error {
	return worktree.ApplyToFolder(ctx, dir, patch)
}

// Triage explains a failed job's log, or a JUnit report. It needs no sandbox, and little memory for a log of any size.
func Triage(log io.Reader) (record.Triage, error) { return testlog.Triage(log) }

// TriageAll explains each step that failed in a log, the likeliest cause of the job's failure first.
func TriageAll(log io.Reader) ([]record.Triage, error) { return testlog.Failures(log) }
