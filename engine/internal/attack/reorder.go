package attack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The reorder agent looks for results that rest on an order which nothing guarantees.
var (
	jobOrder        = &kind{name: "job-order", agent: record.Reorder, rule: "missing-needs"}
	missingArtifact = &kind{name: "missing-artifact", agent: record.Reorder, rule: "unchecked-artifact"}
	missingCache    = &kind{name: "missing-cache", agent: record.Reorder, rule: cacheDependentJob}
	staleCache      = &kind{name: "stale-cache", agent: record.Reorder, rule: cacheDependentJob}
)

const cacheDependentJob = "cache-dependent-job"

func reorder(t *target) []experiment {
	experiments := t.testOrders()
	for _, taken := range t.Fetched {
		if taken.From != t.Leg {
			experiments = append(experiments, t.withhold(taken))
		}
	}
	if step := slices.IndexFunc(t.Leg.Steps, func(step *pipeline.Step) bool { return step.Uses.Name() == "actions/cache" }); step >= 0 {
		warm := &shared[*runner.Result]{}
		experiments = append(experiments, t.experiment(staleCache, step, "its cache is from an earlier commit",
			func(ctx context.Context, _ string) (observation, error) { return t.useStaleCache(ctx, step, warm) }))
	}
	return experiments
}

// withhold hides what one job hands to another: because it has not run yet, or because the item is gone.
func (t *target) withhold(taken runner.Handover) experiment {
	from, job, step := taken.From, t.Leg.Job, min(taken.Step, len(t.Leg.Steps)-1)
	waits := slices.Contains(from.Job.Dependents(), job) || slices.Contains(from.Caller.Dependents(), t.Leg.Caller)
	f := finding{severity: record.Medium, at: t.Leg.Steps[step].Pos}
	k, fault := jobOrder, fmt.Sprintf("it runs before `%s`", from.Job.ID)
	f.message = fmt.Sprintf("`%s` takes `%s` from `%s`, but does not wait for it.", job.ID, taken.Name, from.Job.ID)
	f.advice = fmt.Sprintf("Add `%s` to its `needs`.", from.Job.ID)
	if waits && taken.Cache {
		k, fault = missingCache, fmt.Sprintf("the cache from `%s` was evicted", from.Job.ID)
		f.severity, f.message = record.Low, fmt.Sprintf("`%s` fails without the cache from `%s`, which GitHub may evict at any time.", job.ID, from.Job.ID)
		f.advice = "Hand the files over as an artifact, or make them again on a cache miss."
	} else if waits {
		k, fault = missingArtifact, fmt.Sprintf("the artifact `%s` is missing", taken.Name)
		f.message = fmt.Sprintf("`%s` stays green without the artifact `%s` from `%s`.", job.ID, taken.Name, from.Job.ID)
		f.advice = "Download it by name, or check that the files are there."
	}
	return t.experiment(k, step, fault, func(ctx context.Context, _ string) (observation, error) {
		fired := false
		result, err := t.resume(ctx, step, runner.Options{Withhold: func(h runner.Handover) bool {
			hidden := h.From == from && (k == jobOrder || h.Name == taken.Name)
			fired = fired || hidden
			return hidden
		}})
		// GitLab hands every artifact to every later job, and continue-on-error says that the download may fail.
		isOptional := t.Leg.Job.Workflow.Platform == pipeline.GitLab || t.Leg.Steps[step].ContinueOnError != nil
		switch {
		case err != nil || !fired:
			return inconclusive("the job did not ask for it again, so the fault did not fire"), err
		case k == missingArtifact && result.FailedStep() >= 0:
			return held("the artifact was missing, and the job went red"), nil
		case k == missingArtifact && isOptional:
			return notApplicable, nil
		case result.Green() && !taken.Cache && !t.onlyReportsAfter(step):
			return broke(f, "%s, and the job stayed green without the artifact", strings.Replace(fault, "runs", "ran", 1)), nil
		}
		return t.survives(result, step, strings.Replace(fault, "runs", "ran", 1), f), nil
	})
}

func (t *target) onlyReportsAfter(step int) bool {
	return !slices.ContainsFunc(t.Steps[step+1:], func(s runner.StepResult) bool { return s.Conclusion == record.JobSuccess })
}

// useStaleCache saves the job's cache, and runs the job on it twice: unchanged,
// when it must pass, and on a commit that breaks a test, when it must fail.
func (t *target) useStaleCache(ctx context.Context, step int, warm *shared[*runner.Result]) (observation, error) {
	saved, err := warm.get(func() (*runner.Result, error) { return t.resume(ctx, step, runner.Options{SaveCaches: true}) })
	if err != nil || !saved.Green() {
		return inconclusive("the job was not green a second time"), err
	}
	restored := func(result *runner.Result) bool {
		return slices.ContainsFunc(result.Fetched, func(h runner.Handover) bool { return h.Cache && h.From == t.Leg })
	}
	result, err := t.resume(ctx, step, runner.Options{CachesOf: saved})
	if err != nil || !restored(result) {
		return notApplicable, err
	}
	f := finding{
		severity: record.Medium, at: t.Leg.Steps[step].Pos, message: "The job passes with an empty cache, and fails with its own.",
		advice: "Skip on a cache hit only those steps whose whole result is in the cache.",
	}
	seen := t.survives(result, step, "its own cache was restored", f)
	if seen.verdict != record.Held || len(t.TestSteps()) == 0 {
		return seen, nil
	}
	reports, err := t.reports(ctx)
	i := slices.IndexFunc(reports, func(report testcount.Report) bool { return len(t.passedTests(report)) > 0 })
	if i < 0 {
		return seen, err
	}
	fault := t.newFailingTest(reports[i], t.passedTests(reports[i])[0])
	breakTest := during([]int{step}, func(ctx context.Context, m *runner.Machine, _ int) { baseline.Commit(ctx, m, fault.files) }, nil)
	result, err = t.resume(ctx, step, runner.Options{CachesOf: saved, Hooks: runner.Join(breakTest, fault.watcher.Hooks(), fault.hooks())})
	// A key that holds the commit would not have matched on a real new commit. And if the failing test
	// ran, the cache is not what hid it: the false-green agent reports that.
	keyedByCommit := strings.Contains(t.Leg.Steps[step].With.Get("key").Text(), "github.")
	if err != nil || !result.Green() || !restored(result) || keyedByCommit || fault.fired {
		return seen, err
	}
	f.rule, f.message = "stale-cache-key", "With a cache from an earlier commit, the job misses a failing test."
	f.advice = "Put a hash of everything that the cached result depends on into the key."
	return broke(f, "a test in %s was made to fail, an older cache was restored, and the job stayed green", fault.test.File), nil
}
