package attack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// falseGreen makes each test command of a job fail. That is a defect, so the job must go red.
func falseGreen(t *target) []experiment {
	var experiments []experiment
	for _, call := range testCalls(t.calls) {
		experiments = append(experiments, experiment{
			agent: record.FalseGreen, target: t, fault: fmt.Sprintf("`%s` fails", call),
			try: func(ctx context.Context) (observation, error) { return t.failTests(ctx, call) },
		})
	}
	return experiments
}

// taskRunners only start other programs, so a test runner beneath one is the better target.
var taskRunners = strings.Fields("npm pnpm yarn bun make gmake just task tox nox hatch sh bash")

// testCalls picks, for each test command of the job, the runner that does the
// work. What that runner calls in turn belongs to the tests.
func testCalls(calls []*watch.Call) []*watch.Call {
	var chosen []*watch.Call
	for _, call := range calls {
		if check, ok := call.Check(); !ok || check.Kind != tool.Test {
			continue
		}
		above := slices.IndexFunc(chosen, func(other *watch.Call) bool { return descends(call, other) })
		switch {
		case above >= 0 && onlyLaunches(chosen[above]):
			chosen[above] = call
		case above < 0 && !slices.ContainsFunc(chosen, func(other *watch.Call) bool { return slices.Equal(call.Argv, other.Argv) }):
			chosen = append(chosen, call)
		}
	}
	return chosen
}

func onlyLaunches(call *watch.Call) bool {
	program := call.Tool()[0]
	return slices.Contains(taskRunners, tool.Program(program)) || strings.HasSuffix(program, ".sh") ||
		strings.Contains(program, "/") && languageOf(call) == nil
}

func descends(call, ancestor *watch.Call) bool {
	return call.Parent != nil && (call.Parent == ancestor || descends(call.Parent, ancestor))
}

// failTests makes a test command exit with 1. A job that stays green may still
// judge by what the tests print, or run them again, so a test that really fails
// has the last word wherever one can be added.
func (t *target) failTests(ctx context.Context, call *watch.Call) (observation, error) {
	watcher := &watch.Watcher{Fail: call}
	result, err := t.workspace.Resume(ctx, t.Result, call.Step, runner.Options{Hooks: watcher.Hooks()})
	switch {
	case err != nil:
		return observation{}, err
	case !watcher.Failed:
		return observation{reason: "the command was not called again with the same words, so the fault did not fire"}, nil
	}
	seen := t.judgeDefect(result, call, fmt.Sprintf("`%s` exited with 1", call))
	if seen.verdict != record.Broke {
		return seen, nil
	}
	for _, site := range t.sitesFor(call) {
		planted := &planting{site: site, steps: stepsOf(testCalls(t.calls))}
		result, err := t.workspace.Resume(ctx, t.Result, planted.steps[0], runner.Options{Hooks: planted.hooks()})
		if err != nil {
			return observation{}, err
		}
		if slices.Contains(planted.firedIn, call.Step) {
			if seen = t.judgeDefect(result, call, "a failing test added to "+site.file+" ran"); seen.verdict == record.Broke {
				break
			}
		}
	}
	return seen, nil
}

func stepsOf(calls []*watch.Call) []int {
	var steps []int
	for _, call := range calls {
		steps = append(steps, call.Step)
	}
	slices.Sort(steps)
	return slices.Compact(steps)
}

// judgeDefect says whether a job noticed a defect that is known to have fired.
func (t *target) judgeDefect(result *runner.Result, call *watch.Call, fired string) observation {
	switch {
	case result.FailedStep() >= 0:
		return observation{verdict: record.Held, reason: fired + ", and the job went red"}
	case !result.Green():
		return observation{reason: result.Reason}
	case t.Leg.MayFail:
		return observation{verdict: record.Held, reason: fired + " and the job stayed green, but it is allowed to fail anyway"}
	case !result.SameOutputs(t.Result) && len(t.Leg.Job.Dependents()) > 0:
		return observation{reason: fired + " and the job stayed green, but its outputs changed, and a later job may act on them"}
	}
	step, at := t.Leg.Steps[call.Step], call.At
	advice := "Let the command's exit code reach the step: drop `|| true` and `set +e`, and use `shell: bash` or `set -o pipefail` with a pipe."
	if result.Steps[call.Step].Failed {
		at, advice = step.ContinueOnError.Pos, "Remove `continue-on-error`, or fail the job in a later step that reads this one's outcome."
	} else if call.Parent != nil {
		advice = fmt.Sprintf("`%s` runs behind `%s`, which must pass its exit code on. %s", call, outermost(call), advice)
	}
	return observation{
		verdict: record.Broke, reason: fired + ", and the job stayed green", step: step,
		finding: record.Finding{
			Rule: "masked-exit-code", Severity: record.High, File: at.File.Path, Line: at.Line, Column: at.Column, Source: at.File.Line(at.Line),
			Message: fmt.Sprintf("the job stays green when `%s` fails", call), Advice: advice,
		},
	}
}

func outermost(call *watch.Call) *watch.Call {
	for call.Parent != nil {
		call = call.Parent
	}
	return call
}
