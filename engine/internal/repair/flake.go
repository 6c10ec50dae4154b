package repair

import (
	"context"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	minReruns = 5
	// A step that takes longer than this has only its failed tests rerun.
	quickStep = 2 * time.Second
	// rarestFlake bounds what a test's history can ask the reruns to look for.
	rarestFlake = 0.01
)

// runsFor is the number of runs that would show a flake of some rate with some confidence.
func runsFor(confidence, rate float64) int {
	return int(math.Ceil(math.Log1p(-confidence) / math.Log1p(-rate)))
}

// atOnce is the number of sandboxes that one repair runs side by side.
func atOnce() int { return min(runtime.NumCPU(), 4) }

// A rerun's failure is nil when it passed. It is discarded, and not counted, when it did not run or failed for another reason.
type rerun struct {
	failure   *record.Triage
	discarded bool
}

type reruns struct {
	runs, failures int
	byTest         map[string]int
}

func (t *reruns) add(run rerun) {
	if run.discarded {
		return
	}
	t.runs++
	if run.failure != nil {
		t.failures++
		for _, test := range run.failure.Tests {
			t.byTest[test]++
		}
	}
}

func (t *reruns) flake(against float64) *record.Flake {
	flake := &record.Flake{Tally: record.NewTally(t.runs, t.failures), Against: against}
	if !flake.Mixed() {
		flake.Confidence = math.Floor((1-math.Pow(1-against, float64(t.runs)))*1000) / 1000
	}
	for _, test := range slices.Sorted(maps.Keys(t.byTest))[:min(len(t.byTest), maxNarrowed)] {
		flake.Tests = append(flake.Tests, record.TestTally{Test: test, Tally: record.NewTally(t.runs, t.byTest[test])})
	}
	return flake
}

// repeat adds reruns to a first run until they give the confidence that the settings ask for, or time is up.
func (r *repairer) repeat(ctx context.Context, first rerun, against float64, until time.Time, once func(context.Context) (rerun, error)) (*reruns, error) {
	tally := &reruns{byTest: map[string]int{}}
	tally.add(first)
	wanted := max(minReruns, min(runsFor(r.Settings.FlakeConfidence, against)-1, r.Settings.MaxReruns))
	r.Workspace.Progress(fmt.Sprintf("running it up to %d more times, to tell a flake from a fault", wanted))
	runs := make([]rerun, wanted)
	group, ctx := safely.NewGroup(ctx, atOnce())
	for i := range runs {
		group.Go(func() (err error) {
			if outOfTime := i >= minReruns && time.Now().After(until); outOfTime {
				runs[i].discarded = true
				return nil
			}
			runs[i], err = once(ctx)
			return err
		})
	}
	err := group.Wait()
	for _, run := range runs {
		tally.add(run)
	}
	return tally, err
}

// rarestRate is the rate of the rarest flake to look for. The history of a test that has flaked before may lower it.
func (r *repairer) rarestRate(tests []string, failing bool) float64 {
	rate := r.Settings.FlakeRate
	for _, known := range record.FlakeHistory(r.History) {
		if !slices.Contains(tests, known.Test) {
			continue
		}
		r.limit("`%s` has flaked before: it failed %d of %d runs.", known.Test, known.Failures, known.Runs)
		other := known.Low
		if failing {
			other = 1 - known.High
		}
		rate = min(rate, max(other, rarestFlake))
	}
	return rate
}

// ruleOutFlake reruns a reproduced failure, and ends the repair if it is a flake.
func (r *repairer) ruleOutFlake(ctx context.Context) (bool, error) {
	red, step := r.red, r.red.FailedStep()
	if isDeterministic(red.category()) {
		return false, nil
	}
	if earlier := r.sameRun(); earlier != nil && earlier.Flake != nil && red == r.first {
		r.result.Flake = earlier.Flake
		r.limit("The reruns are those of an earlier repair of this commit.")
		return false, nil
	}
	once := func(ctx context.Context) (rerun, error) {
		result, err := r.Workspace.Resume(ctx, red.Result, step, runner.Options{Tree: red.tree, Steps: step + 1, Offline: isUntrusted(r.chain)})
		if err != nil || result.Green() {
			return rerun{}, err
		}
		again := r.newAttempt(result, red.tree, nil)
		return rerun{&again.failure, !again.failsOnItsOwn()}, nil
	}
	alone := func(ctx context.Context) (rerun, error) { return r.rerunCall(ctx, red, failedTests) }
	first, err := alone(ctx)
	if err != nil {
		return false, err
	}
	passesAlone := !first.discarded && first.failure == nil
	if !first.discarded && !passesAlone && red.Steps[step].Duration > quickStep {
		once = alone
	}
	against := r.rarestRate(red.failure.Tests, true)
	tally, err := r.repeat(ctx, rerun{failure: &red.failure}, against, r.allowance(rerunShare), once)
	if err != nil {
		return false, err
	}
	byOrder := false
	if passesAlone && tally.failures == tally.runs {
		if byOrder, err = r.dependsOnOrder(ctx, tally); err != nil {
			return false, err
		}
	}
	r.result.Flake = tally.flake(against)
	r.result.Flake.OrderDependent = byOrder
	return r.concludeFlake(), r.nameFlakyTests(ctx, red)
}

// dependsOnOrder adds runs of the failed tests alone to a tally, once one such run has passed.
func (r *repairer) dependsOnOrder(ctx context.Context, tally *reruns) (bool, error) {
	// If all the tests pass on a second run too, the order is not the cause: the failed ones needed what the first run left behind.
	if all, err := r.rerunCall(ctx, r.red, allTests); err != nil || all.failure == nil {
		return false, err
	}
	tally.add(rerun{})
	failures := tally.failures
	for range minReruns - 1 {
		run, err := r.rerunCall(ctx, r.red, failedTests)
		if err != nil {
			return false, err
		}
		tally.add(run)
	}
	return tally.failures == failures, nil
}

// selection says which tests a rerun takes.
type selection int

const (
	allTests selection = iota
	failedTests
)

// rerunCall runs the test runner again in a sandbox of its own.
func (r *repairer) rerunCall(ctx context.Context, red *attempt, tests selection) (rerun, error) {
	run := rerun{discarded: true}
	if call := testCallOf(red); call == nil || call.only(red.failure.Tests) == nil {
		return run, nil
	}
	err := r.atFailure(ctx, red, online, func(job *pausedJob) error {
		call := testCallOf(job.attempt)
		if call == nil {
			return nil
		}
		command := watch.Command{Argv: call.Argv, Timeout: patience(red.Steps[red.FailedStep()].Duration) + time.Minute}
		if tests == failedTests {
			command.Argv = call.only(red.failure.Tests)
		}
		exit, err := call.Again(ctx, job.m, command)
		if failure := testlog.Of(exit.Output); err == nil && exit.Code != 0 {
			run = rerun{&failure, !testlog.Same(failure, red.failure)}
		} else if err == nil {
			ranTests, err := r.runsTests(ctx, job, call.Call, command, exit.Output)
			run.discarded = !ranTests
			return err
		}
		return ctx.Err()
	})
	return run, err
}

// patience is how long to wait for something that took this long before.
func patience(took time.Duration) time.Duration { return 3*took + 8*time.Second }

// lookForFlake reruns the tests of the jobs that passed, and ends the repair if they fail.
func (r *repairer) lookForFlake(ctx context.Context) (bool, error) {
	var reported record.Triage
	if len(r.Reported) > 0 {
		reported = r.Reported[0]
	}
	until, against := r.allowance(rerunShare), r.rarestRate(reported.Tests, false)
	for i, green := range r.seen {
		step := green.firstTestStep(reported.FailedStep)
		otherLeg := slices.ContainsFunc(r.seen[:i], func(a *attempt) bool { return a.Leg.Job == green.Leg.Job && a.Green() })
		if !green.Green() || step < 0 || otherLeg || isDeterministic(reported.Category) {
			continue
		}
		failed := make(chan *attempt, 1)
		tally, err := r.repeat(ctx, rerun{}, against, until, func(ctx context.Context) (rerun, error) {
			result, err := r.Workspace.Resume(ctx, green.Result, step, runner.Options{})
			if err != nil || result.Green() {
				return rerun{}, err
			}
			again := r.newAttempt(result, green.tree, green.calls)
			matchesLog := len(r.Reported) == 0 || slices.ContainsFunc(r.Reported, func(f record.Triage) bool { return testlog.Same(f, again.failure) })
			if !again.failsOnItsOwn() || !matchesLog {
				return rerun{discarded: true}, nil
			}
			select {
			case failed <- again:
			default:
			}
			return rerun{failure: &again.failure}, nil
		})
		if err != nil {
			return false, err
		}
		if r.result.Flake == nil || tally.failures > 0 || tally.runs < r.result.Flake.Runs {
			r.result.Flake = tally.flake(against)
		}
		if tally.failures > 0 {
			r.describe(<-failed)
			return r.concludeFlake(), r.nameFlakyTests(ctx, green)
		}
	}
	return r.result.Flake != nil && r.concludeFlake(), nil
}

// firstTestStep is the step with this header, or the first that may be a test, or -1.
func (a *attempt) firstTestStep(header string) int {
	plain := -1
	for i, step := range a.Steps {
		if header != "" && strings.Contains(step.Log, "##[group]Run "+header+"\n") {
			return i
		}
	}
	for i, step := range a.Steps {
		kinds := map[ecosystem.Kind]bool{}
		for _, call := range a.stepCalls(i) {
			if check, ok := call.Check(); ok {
				kinds[check.Kind] = true
			}
		}
		if kinds[ecosystem.Test] {
			return i
		} else if plain < 0 && len(kinds) == 0 && step.Step != nil && step.Step.Run != nil && step.Conclusion == record.JobSuccess && len(step.Requests) == 0 {
			plain = i
		}
	}
	return plain
}

func (r *repairer) concludeFlake() bool {
	flake := r.result.Flake
	switch {
	case flake.OrderDependent:
		r.end(record.Flaky, "the failure depends on the order of the tests: it showed in all %d runs after the others, and in none of %d runs alone",
			flake.Failures, flake.Runs-flake.Failures)
		r.result.Advice = "Find the state that an earlier test leaves behind, and reset it. `pipeproof attack --agent reorder` looks for such pairs."
	case flake.Mixed():
		r.end(record.Flaky, "%s", flake.Summary())
		r.result.Advice = "Run the job again, and look in the test for what depends on chance, time or order."
	case flake.Confidence < r.Settings.FlakeConfidence:
		r.limit("The reruns stopped at %d runs, short of the %.0f%% confidence that the settings ask for.", flake.Runs, 100*r.Settings.FlakeConfidence)
	}
	return flake.Mixed()
}
