package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

var errOutOfTime = errors.New("the stage's time is up")

// keepGreen runs the other jobs with a patch, and returns one that it turns red.
func (r *repairer) keepGreen(ctx context.Context, p *proof, tree *worktree.Tree) (*attempt, error) {
	limited, cancel := context.WithDeadlineCause(ctx, r.allowance(otherJobShare), errOutOfTime)
	defer cancel()
	broken, err := r.runOthers(limited, p, tree)
	if err != nil && ctx.Err() == nil && errors.Is(context.Cause(limited), errOutOfTime) {
		p.limits, err = append(p.limits, "There was no time to run every other job with the patch."), nil
	}
	unseen := slices.DeleteFunc(slices.Clone(r.GreenJobs), func(job string) bool { return slices.Contains(p.stayedGreen, job) })
	if len(unseen) > 0 {
		p.limits = append(p.limits, fmt.Sprintf("These jobs passed in CI, and were not seen to pass with the patch: %s.", strings.Join(unseen, ", ")))
	}
	return broken, err
}

func (r *repairer) runOthers(ctx context.Context, p *proof, tree *worktree.Tree) (*attempt, error) {
	var unrun []string
	for _, workflow := range r.Workflows {
		for _, job := range r.otherJobs(workflow) {
			runs, err := r.unpatched(ctx, workflow, job)
			if err != nil {
				return nil, err
			}
			for _, before := range runs {
				if name := before.Leg.Name; !before.Green() && !before.failsOnItsOwn() && before.Conclusion != record.JobSkipped {
					unrun = append(unrun, name)
				}
				if !before.Green() || before.Leg.MayFail || slices.Contains(p.stayedGreen, before.Leg.Name) {
					continue
				}
				after, err := r.runPatched(ctx, before.Leg, tree, isUntrusted(p.chain), 1)
				if err != nil {
					return nil, err
				}
				var tests comparison
				if after.Green() {
					if tests, err = r.compareTests(ctx, before, after, isUntrusted(p.chain)); err != nil {
						return nil, err
					}
				}
				if !after.Green() || tests.areFewer() {
					r.lastRejection = fmt.Sprintf("the patch from %s breaks %s, which passes without it", names(p.chain, " and "), before.Leg.Name)
					return after, nil
				}
				p.stayedGreen = append(p.stayedGreen, before.Leg.Name)
			}
		}
	}
	if len(unrun) > 0 && r.GreenJobs == nil {
		p.limits = append(p.limits, fmt.Sprintf("These jobs cannot run in the sandbox, with the patch or without: %s.", strings.Join(unrun, ", ")))
	}
	return nil, nil
}

// otherJobs names the jobs or legs that may have been green. The failed job's other legs come last, as they say least.
func (r *repairer) otherJobs(workflow *pipeline.Workflow) (jobs []string) {
	failed := r.first.Leg.Caller
	if r.GreenJobs != nil {
		return r.GreenJobs
	}
	for _, job := range workflow.Jobs {
		waitedForFailed := workflow == failed.Workflow && slices.Contains(job.Needs, failed.ID)
		if job != failed && !waitedForFailed {
			jobs = append(jobs, job.ID)
		}
	}
	hasOtherLegs := failed.Strategy.Matrix != nil || failed.Uses != nil
	if workflow == failed.Workflow && hasOtherLegs {
		jobs = append(jobs, failed.ID)
	}
	return jobs
}

// unpatched returns the runs of a job's legs on the code as it came. It makes those that no earlier stage has.
func (r *repairer) unpatched(ctx context.Context, workflow *pipeline.Workflow, job string) (runs []*attempt, err error) {
	known := func(leg *runner.Leg) int {
		return slices.IndexFunc(r.seen, func(a *attempt) bool { return a.Leg.Name == leg.Name && a.Leg.Job == leg.Job })
	}
	ofJob := func(leg *runner.Leg) bool { return leg.Caller.ID == job || leg.Name == job }
	wanted := func(leg *runner.Leg) bool {
		return ofJob(leg) && leg.Name != r.first.Leg.Name && leg.Job.Uses == nil
	}
	watchers := map[*runner.Leg]*testcount.Watcher{}
	_, err = r.Workspace.RunWorkflow(ctx, workflow, runner.Plan{
		Job: job, SkipUnusedNeeds: true,
		Instead: func(_ context.Context, leg *runner.Leg) (*runner.Result, error) {
			if !ofJob(leg) {
				return nil, nil
			}
			if i := known(leg); i >= 0 {
				return r.seen[i].Result, nil
			}
			return r.runOfAlikeLeg(leg), nil
		},
		Options: func(leg *runner.Leg) runner.Options {
			watchers[leg] = &testcount.Watcher{}
			return runner.Options{Snapshots: true, Hooks: watchers[leg].Hooks()}
		},
		Done: func(result *runner.Result) bool {
			isNew := known(result.Leg) < 0
			if isNew && result.Borrowed {
				r.limit("Of the other legs that differ only in a version or a system, one was run for all.")
				return false
			}
			if isNew {
				r.seen = append(r.seen, r.watchedAttempt(result, r.first.tree, cmp.Or(watchers[result.Leg], &testcount.Watcher{})))
			}
			if wanted(result.Leg) {
				runs = append(runs, r.seen[known(result.Leg)])
			}
			return false
		},
	})
	return runs, err
}

// runOfAlikeLeg returns the run of a leg that behaves as one does, or nil. The failed leg stands for none, since it says nothing of a green one.
func (r *repairer) runOfAlikeLeg(leg *runner.Leg) *runner.Result {
	key := leg.Outline().Key
	for _, a := range r.seen {
		if a != r.first && len(a.Steps) > 0 && a.Leg.Outline().Key == key {
			return a.Result
		}
	}
	return nil
}
