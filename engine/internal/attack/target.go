package attack

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A target is a leg whose control run was green.
type target struct {
	*baseline.Control
	campaign *campaign
	// onBaseCode is a proof's run with the change's tests and the base's code.
	onBaseCode shared[*runner.Result]
}

// experiment makes an experiment that starts at a step.
func (t *target) experiment(k *kind, step int, fault string, try func(context.Context, string) (observation, error)) experiment {
	var cost time.Duration
	for _, s := range t.Steps[step:] {
		cost += s.Duration
	}
	return experiment{kind: k, job: t.Leg.Job, caller: t.Leg.Caller, fault: fault, cost: cost, try: try}
}

// resume runs the job again from a step.
func (t *target) resume(ctx context.Context, step int, options runner.Options) (*runner.Result, error) {
	return t.campaign.Workspace.Resume(ctx, t.Result, step, options)
}

// survives judges a hiccup that is known to have fired in a run from a step on: the job must stay green.
func (t *target) survives(result *runner.Result, step int, fired string, f finding) observation {
	switch {
	case result.Green():
		return held("%s, and the job stayed green", fired)
	case result.FailedStep() < 0 || result.Cause == runner.CauseCap:
		return inconclusive("%s", result.Reason)
	case t.Leg.MayFail:
		return held("%s and the job went red, but it is allowed to fail", fired)
	}
	seen := broke(f, "%s, and the job went red at step \"%s\"", fired, result.Steps[result.FailedStep()].Name)
	seen.log = result.Log()
	seen.recheck = func(ctx context.Context) (bool, error) {
		again, err := t.resume(ctx, step, runner.Options{Steps: result.FailedStep() + 1})
		return err == nil && again.Green(), err
	}
	return seen
}

// testsSurvive is survives for a fault that is aimed at tests. A red job counts only if a test failed.
func (t *target) testsSurvive(result *runner.Result, step int, fired string, f finding) observation {
	seen := t.survives(result, step, fired, f)
	if seen.verdict != record.Broke {
		return seen
	}
	tests, failed := failedTests(result)
	if !failed {
		return inconclusive("%s, but its log names no failing test", seen.reason)
	}
	if len(tests) > 0 {
		seen.finding.message += fmt.Sprintf(" It failed: %s.", quoteFew(tests))
	}
	return seen
}

func failedTests(result *runner.Result) (names []string, failed bool) {
	if result.FailedStep() < 0 {
		return nil, false
	}
	log := result.Steps[result.FailedStep()].Log
	failure, _ := testlog.Triage(strings.NewReader(log)) // reading a string cannot fail
	return failure.Tests, failure.Category == record.CategoryTest || testlog.Summarise(log).Failure != ""
}

// quoteFew lists up to three names as code.
func quoteFew(names []string) string {
	text := "`" + strings.Join(names[:min(len(names), 3)], "`, `") + "`"
	if len(names) > 3 {
		text += fmt.Sprintf(" and %d more", len(names)-3)
	}
	return text
}

// during returns hooks that call before and after around the given steps. Either may be nil.
func during(steps []int, before, after func(context.Context, *runner.Machine, int)) runner.Hooks {
	call := func(ctx context.Context, m *runner.Machine, step int, hook func(context.Context, *runner.Machine, int)) error {
		if hook != nil && slices.Contains(steps, step) {
			hook(ctx, m, step)
		}
		return context.Cause(ctx)
	}
	return runner.Hooks{
		Before: func(ctx context.Context, m *runner.Machine, step int) error { return call(ctx, m, step, before) },
		After: func(ctx context.Context, m *runner.Machine, step int, _ *runner.StepResult) error {
			return call(ctx, m, step, after)
		},
	}
}

// withEnv returns hooks that let change set the variables of each script from a step on.
func withEnv(from int, change func(env map[string]string)) runner.Hooks {
	return runner.Hooks{Script: func(_ context.Context, _ *runner.Machine, step int, script *runner.Script) error {
		if step >= from {
			change(script.Env)
		}
		return nil
	}}
}

// A tripwire is a file that an injected fault creates, to prove that it fired.
type tripwire struct{ tripped bool }

const tripwireFile = "/tmp/.pipeproof-fired"

func (w *tripwire) hooks() runner.Hooks {
	return runner.Hooks{After: func(ctx context.Context, m *runner.Machine, _ int, _ *runner.StepResult) error {
		_, err := m.ReadFile(ctx, tripwireFile)
		w.tripped = w.tripped || err == nil
		return nil
	}}
}

// closeness is the length of the longest path in the command, or its folder, that holds the file.
func (t *target) closeness(call baseline.Check, file string) (best int) {
	file = path.Join(t.campaign.Workspace.Dir(), file)
	for _, arg := range append([]string{"."}, call.Tool()[1:]...) {
		for _, named := range []string{strings.TrimSuffix(arg, "..."), strings.ReplaceAll(arg, ".", "/")} {
			named = path.Join(call.Dir, named)
			if strings.HasPrefix(file, named) {
				best = max(best, len(named))
			}
		}
	}
	return best
}
