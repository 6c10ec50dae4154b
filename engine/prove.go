package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/attack"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

const defaultProofBudget = 5 * time.Minute

// Prove asks of a change whether its tests run, whether it silences or weakens any, and whether a fault in its
// lines would be noticed. The change is what lies between the request's Base and its source.
//
// With no Base it only runs the jobs and counts their tests. That run can then be the Base of others.
func (e *Engine) Prove(ctx context.Context, req Request) (*record.Run, error) {
	return e.prove(ctx, req, nil)
}

func (e *Engine) prove(ctx context.Context, req Request, countBase func(context.Context) (*record.Run, error)) (*record.Run, error) {
	return e.withSession(ctx, record.KindProve, req, func(s *session) error {
		for _, workflow := range s.workflows {
			s.run.Files = append(s.run.Files, workflow.File.Path)
		}
		s.run.Plan = &record.Plan{Seed: req.Seed, Workflow: req.Workflow, Job: req.Job, Branch: s.workspace.Trigger.Branch}
		campaign := attack.Campaign{
			Workspace: s.workspace, Workflows: s.workflows, Others: s.others, Job: req.Job, Seed: req.Seed, Base: req.Base, Only: req.Only,
			CountBase: countBase, Ignored: rules.Ignored, Budget: cmp.Or(req.Budget, time.Duration(req.Settings.Tests.Minutes)*time.Minute, defaultProofBudget),
		}
		return campaign.Prove(ctx, s.run)
	})
}

// ProveChange is [Engine.Prove] for a caller that has only the base's commit. It takes the base's tests from the request's
// History, or else counts them if they matter, and then returns that run too, for the next history.
// A change to prose alone starts no sandbox.
func (e *Engine) ProveChange(ctx context.Context, req Request, baseCommit string) (proof, newBase *record.Run, err error) {
	_, err = e.withProject(ctx, record.KindProve, req, func(run *record.Run, project runner.Project) error {
		changed, err := project.Tree.Git().ChangedFiles(ctx, baseCommit, run.Commit)
		if err != nil || !slices.ContainsFunc(changed, func(name string) bool { return !ecosystem.IsProse(name) }) {
			proof, run.Tests, run.Plan = run, []record.ChangedTest{}, &record.Plan{BaseCommit: baseCommit}
			return err
		}
		onBase := req.on(project, baseCommit)
		onBase.Base = nil
		countBase := func(ctx context.Context) (_ *record.Run, err error) {
			newBase, err = e.Prove(ctx, onBase)
			return newBase, err
		}
		req.Base = countedAt(baseCommit, req.History)
		switch {
		case req.Base != nil:
			countBase = nil
		case slices.ContainsFunc(changed, maySteerJobs):
			if req.Base, err = countBase(ctx); err != nil {
				return err
			}
			countBase = nil
		default:
			req.Base = &record.Run{Commit: baseCommit}
		}
		proof, err = e.prove(ctx, req.on(project, run.Commit), countBase)
		return err
	})
	return proof, newBase, err
}

// maySteerJobs holds for any file but prose and plain code.
func maySteerJobs(name string) bool {
	return !ecosystem.IsProse(name) && (!ecosystem.IsSource(name) || ecosystem.DecidesChecks(name))
}

// countedAt returns the newest run that counted the tests of all jobs at a commit, or nil.
func countedAt(commit string, history []*record.Run) *record.Run {
	for _, run := range slices.Backward(history) {
		isWhole := run.Plan != nil && run.Plan.Workflow+run.Plan.Job == "" && !run.CutShort()
		if run.Commit == commit && isWhole && slices.ContainsFunc(run.Jobs, func(job record.Job) bool { return len(job.Tests) > 0 }) {
			return run
		}
	}
	return nil
}

// AffectsCode reports whether a change to the git repository in dir touches code or tests in a language that a proof covers.
func AffectsCode(ctx context.Context, dir, baseCommit, headCommit string) (bool, error) {
	changed, err := hostgit.Repo{Dir: dir}.ChangedFiles(ctx, baseCommit, headCommit)
	return slices.ContainsFunc(changed, func(name string) bool { return ecosystem.IsSource(name) && !ecosystem.IsVendored(name) }), err
}
