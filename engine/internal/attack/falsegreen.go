package attack

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The false-green agent injects defects. The right outcome of each is a red job, or a red required check.
var (
	failingExit     = &kind{name: "failing-exit", agent: record.FalseGreen, rule: maskedExitCode}
	failingTest     = &kind{name: "failing-test", agent: record.FalseGreen, rule: maskedExitCode}
	compileError    = &kind{name: "compile-error", agent: record.FalseGreen, rule: maskedExitCode}
	formatViolation = &kind{name: "format-violation", agent: record.FalseGreen, rule: maskedExitCode}
	emptyRun        = &kind{name: "empty-run", agent: record.FalseGreen, rule: "no-tests-run"}
	failedJob       = &kind{name: "failed-job", agent: record.FalseGreen, rule: "unsound-gate"}
)

const maskedExitCode = "masked-exit-code"

const (
	// maxChecks bounds the calls that are made to fail in one job, which may loop over hundreds.
	maxChecks = 12
	// maxAlike bounds the test programs of one folder among them. They share a launcher, and each costs a run of them all.
	maxAlike = 2
)

func falseGreen(c *campaign) []experiment {
	var experiments []experiment
	for _, t := range c.targets {
		// A job that is allowed to fail, and that no merge waits for, promises nothing.
		if t.Leg.MayFail && !t.Leg.Caller.Provides(c.Workspace.Settings.RequiredChecks) {
			continue
		}
		experiments = slices.Concat(experiments, t.exitExperiments(), t.testExperiments(), t.sourceExperiments())
	}
	return slices.Concat(experiments, c.wholeExperiments(), c.gateExperiments())
}

func (t *target) exitExperiments() (experiments []experiment) {
	for _, check := range sample(t.campaign, t.differentChecks(), maxChecks) {
		found, _ := check.Check()
		// A test that really fails says more than an exit code does, at the same cost.
		getsFailingTest := t.campaign.wantsKind(failingTest) && len(t.testsToFail(t.Reports, check.Call)) > 0
		isNeedless := getsFailingTest && !t.campaign.namesKind(failingExit)
		if !isNeedless && !ecosystem.ToolNamed(found.Name).OnlyPrints {
			experiments = append(experiments, t.experiment(failingExit, check.Step, fmt.Sprintf("`%s` fails", check),
				func(ctx context.Context, _ string) (observation, error) { return t.failCall(ctx, check) }))
		}
	}
	return experiments
}

func (t *target) differentChecks() []baseline.Check {
	alike := map[string]int{}
	return filter(t.Checks, func(check baseline.Check) bool {
		program := check.Tool()[0]
		isOwnTest := check.Kind == ecosystem.Test && check.Parent != nil && ecosystem.ToolOf(check.Tool()).Ecosystem == nil && strings.Contains(program, "/")
		key := fmt.Sprint(check.Step, check.Dir, path.Dir(program))
		if isOwnTest {
			alike[key]++
		}
		return !isOwnTest || alike[key] <= maxAlike
	})
}

// failCall makes a check exit with 1. A job that stays green may still be sound: it may read
// what the tool prints, or run it again. So where a real defect can be made, its result decides.
func (t *target) failCall(ctx context.Context, c baseline.Check) (observation, error) {
	watcher := &watch.Watcher{Fail: c.Call}
	result, err := t.resume(ctx, c.Step, runner.Options{Hooks: watcher.Hooks()})
	switch {
	case err != nil:
		return observation{}, err
	case !watcher.Failed && !watcher.Passed:
		return inconclusive("the command was not called again with the same words, so the fault did not fire"), nil
	}
	fired := fmt.Sprintf("`%s` exited with 1", c)
	if !watcher.Failed {
		fired = fmt.Sprintf("`%s`, which fails with no fault, was made to pass", c)
	}
	seen := t.notices(result, c, fired)
	if seen.verdict != record.Broke {
		return seen, nil
	}
	var confirmed observation
	if c.Kind == ecosystem.Test {
		confirmed, err = t.confirmWithTests(ctx, c)
	} else {
		confirmed, err = t.spoilSource(ctx, c)
	}
	if err != nil || confirmed.verdict != record.Inconclusive {
		return confirmed, err
	}
	return seen, nil
}

// notices judges a defect that is known to have fired.
func (t *target) notices(result *runner.Result, c baseline.Check, fired string) observation {
	reported := slices.ContainsFunc(t.Leg.Steps[c.Step:], baseline.IsReporter)
	switch {
	case result.FailedStep() >= 0:
		return held("%s, and the job went red", fired)
	case !result.Green():
		return inconclusive("%s", result.Reason)
	case reported && c.Kind == ecosystem.Test:
		return inconclusive("%s and the job stayed green, but a reporting step that was left out may fail it", fired)
	case !result.SameOutputs(t.Result) && len(t.Leg.Job.Dependents()) > 0:
		return inconclusive("%s and the job stayed green, but its outputs changed, and a later job may act on them", fired)
	}
	f := finding{
		severity: record.Medium, at: c.At, message: fmt.Sprintf("The job stays green when `%s` fails.", c),
		advice: "Let the command's exit code reach the step: drop `|| true` and `set +e`, and use `shell: bash` or `set -o pipefail` with a pipe.",
	}
	if c.Kind == ecosystem.Test {
		f.severity = record.High
	}
	if step := t.Leg.Steps[c.Step]; result.Steps[c.Step].Failed && step.ContinueOnError != nil {
		// GitLab's after_script is never meant to decide a job.
		if step.ContinueOnError.Style == pipeline.Derived {
			return notApplicable
		}
		f.at, f.advice = step.ContinueOnError.Pos, "Remove `continue-on-error`, or fail the job in a later step that reads this one's outcome."
	} else if outer := outermost(c.Call); outer.String() != c.String() {
		f.advice = fmt.Sprintf("`%s` runs behind `%s`, which must pass its exit code on. %s", c, outer, f.advice)
	}
	seen := broke(f, "%s, and the job stayed green", fired)
	seen.log = result.Log()
	return seen
}

func outermost(call *watch.Call) *watch.Call {
	for call.Parent != nil {
		call = call.Parent
	}
	return call
}
