package attack

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The timing agent's faults are hiccups that a job must survive, apart from a hang, which a timeout must end.
var (
	slowStart   = &kind{name: "slow-start", agent: record.Timing, rule: "fixed-wait", variants: []string{"3", "8"}}
	squeezedCPU = &kind{name: "squeezed-cpu", agent: record.Timing, rule: "speed-dependent-test", variants: []string{"0.25", "0.1"}}
	hungStep    = &kind{name: "hung-step", agent: record.Timing, rule: "missing-timeout"}
	otherZone   = &kind{name: "other-zone", agent: record.Timing, rule: clockDependentTest}
	otherDate   = &kind{name: "other-date", agent: record.Timing, rule: clockDependentTest, variants: []string{"+400d", "+33d", "+3700d"}}
)

const (
	clockDependentTest = "clock-dependent-test"
	// A squeeze multiplies a step's time, so a long step would use up the budget.
	longestToSqueeze = 20 * time.Second
)

// zones lie so far apart that at any hour one of them has another date than UTC.
var zones = [][2]string{{"Pacific/Kiritimati", "+1400"}, {"Pacific/Pago_Pago", "-1100"}}

func timing(t *target) []experiment {
	experiments := slices.Concat(t.slowStarts(), t.hang(), t.browserExperiments(slowBackend))
	steps := t.TestSteps()
	if len(steps) == 0 {
		return experiments
	}
	first, last := steps[0], steps[len(steps)-1]
	for _, zone := range zones {
		experiments = append(experiments, t.experiment(otherZone, first, "the time zone is "+zone[0],
			func(ctx context.Context, _ string) (observation, error) { return t.changeZone(ctx, first, last, zone) }))
	}
	experiments = append(experiments, t.experiment(otherDate, first, "the date is later",
		func(ctx context.Context, shift string) (observation, error) {
			return t.changeDate(ctx, first, last, shift)
		}))
	squeeze := t.experiment(squeezedCPU, first, "the processor is shared",
		func(ctx context.Context, share string) (observation, error) {
			return t.squeeze(ctx, first, last, share)
		})
	if squeeze.cost > longestToSqueeze {
		squeeze.try = func(context.Context, string) (observation, error) {
			return inconclusive("its tests take too long to be run several times slower"), nil
		}
	}
	squeeze.cost *= 4
	return append(experiments, squeeze)
}

func (t *target) clockFinding(message string) finding {
	return finding{
		severity: record.Low, at: t.Tests()[0].At, message: message,
		advice: "Give the code under test a fixed clock and zone, or set `TZ` for the step.",
	}
}

func (t *target) changeZone(ctx context.Context, first, last int, zone [2]string) (observation, error) {
	pinned, offset := false, ""
	hooks := runner.Join(withEnv(first, func(env map[string]string) {
		pinned = pinned || env["TZ"] != ""
		if !pinned {
			env["TZ"] = zone[0]
		}
	}), during([]int{first}, func(ctx context.Context, m *runner.Machine, _ int) {
		offset, _ = m.Shell(ctx, nil, `TZ=$1 date +%z`, zone[0]) // no answer means that it did not fire
	}, nil))
	result, err := t.resume(ctx, first, runner.Options{Hooks: hooks, Steps: last + 1})
	switch {
	case err != nil || pinned:
		return notApplicable, err
	case strings.TrimSpace(offset) != zone[1]:
		return inconclusive("the sandbox does not know that zone; install tzdata"), nil
	}
	return t.testsSurvive(result, first, "the tests ran in "+zone[0], t.clockFinding("A test depends on the time zone.")), nil
}

// findFaketime prints the library's path, once it is seen to move the clock.
const findFaketime = `for library in /usr/lib/*/faketime/libfaketime.so.1 /usr/lib*/faketime/libfaketime.so.1 /usr/local/lib/faketime/libfaketime.so.1; do
  if [ -f "$library" ] && [ "$(LD_PRELOAD=$library FAKETIME=$1 date +%F)" != "$(date +%F)" ]; then printf %s "$library"; break; fi
done`

func (t *target) changeDate(ctx context.Context, first, last int, shift string) (observation, error) {
	usesLibc := func(test baseline.Check) bool {
		return test.Language() == nil || !test.Language().Language.BypassesLibc
	}
	language := t.Tests()[0].Language()
	if !slices.ContainsFunc(t.Tests(), usesLibc) {
		return inconclusive("%s reads the clock from the kernel, where it cannot be moved", language.Name), nil
	}
	library := ""
	hooks := runner.Join(during([]int{first}, func(ctx context.Context, m *runner.Machine, _ int) {
		library, _ = m.Shell(ctx, nil, findFaketime, shift) // no answer means that it did not fire
	}, nil), withEnv(first, func(env map[string]string) {
		if library == "" {
			return
		}
		env["FAKETIME"], env["FAKETIME_DONT_FAKE_MONOTONIC"], env["NO_FAKE_STAT"], env["FAKETIME_DISABLE_SHM"] = shift, "1", "1", "1"
		if language != nil && language.Language.Preload != nil {
			maps.Copy(env, language.Language.Preload(library))
		} else {
			env["LD_PRELOAD"] = library
		}
	}))
	// Some programs hang with the library loaded, and must not use up the campaign's budget.
	patience := map[int]time.Duration{last: 20*time.Second + 5*t.Steps[last].Duration}
	result, err := t.resume(ctx, first, runner.Options{Hooks: hooks, Steps: last + 1, Patience: patience})
	if err != nil || library == "" {
		return inconclusive("the clock could not be moved; install libfaketime"), err
	}
	return t.testsSurvive(result, first, "the tests ran with the clock at "+shift, t.clockFinding("A test depends on today's date.")), nil
}

func (t *target) squeeze(ctx context.Context, first, last int, share string) (observation, error) {
	cpus, _ := strconv.ParseFloat(share, 64)
	cores := ""
	// The sandbox also keeps a capped job to fewer cores, which works where there are no cgroups.
	count := during([]int{first}, func(ctx context.Context, m *runner.Machine, _ int) {
		cores, _ = m.Shell(ctx, nil, "nproc") // no answer means that it did not fire
	}, nil)
	result, err := t.resume(ctx, first, runner.Options{CPUs: cpus, Steps: last + 1, Hooks: count})
	if err != nil {
		return observation{}, err
	}
	fired := "the tests had one core"
	if slices.ContainsFunc(result.Steps, func(s runner.StepResult) bool { return s.Throttled && s.Step.Index >= t.Leg.Steps[first].Index }) {
		fired = fmt.Sprintf("the tests had %s of a core", share)
	} else if cores != "1\n" || runtime.NumCPU() == 1 {
		return inconclusive("the cap on the processor never held the tests back"), nil
	}
	return t.testsSurvive(result, first, fired, finding{
		severity: record.Low, at: t.Tests()[0].At, message: "A test fails on a slow machine.",
		advice: "Wait for the condition instead of for a length of time, or give the deadline more room.",
	}), nil
}

// hang makes a step wait for ever. Nobody sits through the timeout: after a
// moment the runner ends the step, and says which timeout would have.
func (t *target) hang() []experiment {
	step := slices.IndexFunc(t.Steps, func(s runner.StepResult) bool {
		return s.Step != nil && s.Step.Run != nil && s.Conclusion == record.JobSuccess
	})
	if len(t.Checks) > 0 {
		step = t.Checks[len(t.Checks)-1].Step
	}
	// GitLab ends every job after the project's own timeout.
	if step < 0 || t.Leg.Job.Workflow.Platform == pipeline.GitLab || strings.Contains(t.Leg.Steps[step].Run.Text(), "timeout ") {
		return nil
	}
	isReported := slices.ContainsFunc(slices.Concat(t.campaign.run.Findings, t.campaign.run.Suppressed), func(f record.Finding) bool {
		return f.Rule == hungStep.rule && f.Job == t.Leg.Job.ID && f.File == t.Leg.Job.File.Path
	})
	if isReported && !t.campaign.namesKind(hungStep) {
		return nil
	}
	e := t.experiment(hungStep, step, fmt.Sprintf("step \"%s\" hangs", t.Leg.Steps[step].Title()), func(ctx context.Context, _ string) (observation, error) {
		var wire tripwire
		hang := runner.Hooks{Script: func(_ context.Context, _ *runner.Machine, at int, script *runner.Script) error {
			if at == step {
				script.Text = ": >" + tripwireFile + "; sleep 86400"
			}
			return nil
		}}
		moment := map[int]time.Duration{step: 500 * time.Millisecond}
		result, err := t.resume(ctx, step, runner.Options{Hooks: runner.Join(hang, wire.hooks()), Steps: step + 1, Patience: moment})
		switch {
		case err != nil || !wire.tripped || !result.Steps[step].TimedOut:
			return inconclusive("the step could not be made to hang"), err
		case result.Steps[step].Timeout > 0:
			return held("the step hung, and its timeout of %s would end it", result.Steps[step].Timeout), nil
		}
		return broke(finding{
			severity: record.Low, at: t.Leg.Job.Pos, message: fmt.Sprintf("If `%s` hangs, it holds a runner for six hours.", t.Leg.Job.ID),
			advice: "Set `timeout-minutes` on the job.",
		}, "the step hung, with nothing to end it but GitHub's limit of 360 minutes"), nil
	})
	e.cost = 0
	return []experiment{e}
}
