package repair

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A testCount is the number of tests that passed or failed in a run, by its runners' own reports.
type testCount struct {
	ran int
	// isWhole is set if every runner's report was read.
	isWhole bool
}

// countTests counts once for each attempt, since that may run its tests again.
func (r *repairer) countTests(ctx context.Context, a *attempt) (testCount, error) {
	if a.counted != nil {
		return *a.counted, nil
	}
	sawAllCalls := a.watcher != nil && a.watcher.Missed == ""
	// What hung or ran out of memory would only do so again.
	if !sawAllCalls || a.category() == record.CategoryTimeout || a.category() == record.CategoryResource {
		return testCount{}, nil
	}
	limited, cancel := context.WithDeadlineCause(ctx, r.allowance(countShare), errOutOfTime)
	defer cancel()
	// Only the number matters here, so the declared tests are not looked for.
	reports, err := a.watcher.Count(limited, r.Workspace, a.Result, a.countedCalls(), nil)
	isLate := ctx.Err() == nil && errors.Is(context.Cause(limited), errOutOfTime)
	if err != nil && !isLate {
		return testCount{}, err
	}
	a.counted = &testCount{isWhole: err == nil}
	for _, report := range reports {
		a.counted.ran += report.Ran
		a.counted.isWhole = a.counted.isWhole && report.Missed == ""
	}
	return *a.counted, nil
}

// A comparison is the numbers of tests that ran without a patch and with it.
type comparison struct {
	before, after int
	// isUnknown is set where the patched job is believed to run its tests, and does not say how many.
	isUnknown bool
}

func (c comparison) areFewer() bool { return c.after < c.before && !c.isUnknown }

// compareTests goes by the runners' reports. Where one cannot be read, it goes by the totals that the logs show.
func (r *repairer) compareTests(ctx context.Context, unpatched, patched *attempt, byModel bool) (comparison, error) {
	before, err := r.countTests(ctx, unpatched)
	if err != nil {
		return comparison{}, err
	}
	logged := comparison{before: unpatched.loggedTests(), after: patched.loggedTests()}
	if before.ran == 0 && logged.after >= logged.before {
		return logged, nil
	}
	after, err := r.countTests(ctx, patched)
	reported := comparison{before: before.ran, after: after.ran}
	// A part of the count without the patch is enough to show a loss.
	isSettled := reported.areFewer() || before.isWhole && before.ran > 0
	if err != nil || after.isWhole && isSettled {
		return reported, err
	}
	if logged.before == 0 && before.isWhole {
		logged.before = before.ran
	}
	// A quiet runner counts its tests only when one fails. A model could have silenced
	// the runner, so its patch gets this excuse only when a report shows that tests ran.
	printedNoCount := logged.after == 0 && logged.before > 0 && !testlog.Summarise(patched.Log()).None
	reportShowsTests := after.ran > 0 && !reported.areFewer()
	logged.isUnknown = printedNoCount && (!byModel || reportShowsTests)
	return logged, nil
}

// unpatchedRun returns the run that a patched tree's tests are compared with. The failing job may
// have stopped before its tests, so where the patch touches one it is run on past its failure.
func (r *repairer) unpatchedRun(ctx context.Context, patched *worktree.Tree) (*attempt, error) {
	red, step := r.first, r.first.FailedStep()
	changes, err := red.tree.Changes(ctx, patched)
	touchesTests := slices.ContainsFunc(changes, func(c worktree.Change) bool { return ecosystem.HoldsExpectations(c.Name) })
	if err != nil || !touchesTests || step == len(red.Leg.Steps)-1 {
		return red, err
	}
	if r.pastFailure == nil {
		r.Workspace.Progress("counting the tests that run without the patch")
		r.pastFailure, err = r.runLeg(ctx, red.Leg, runner.Options{Tree: red.tree, KeepGoing: true}, watched)
	}
	return r.pastFailure, err
}

// countedSteps leaves out the steps after a failure, some of which run only because of it.
func (a *attempt) countedSteps() int {
	if failed := a.FailedStep(); failed >= 0 {
		return failed + 1
	}
	return len(a.Steps)
}

func (a *attempt) countedCalls() []*watch.Call {
	steps := a.countedSteps()
	return slices.DeleteFunc(slices.Clone(a.calls), func(call *watch.Call) bool { return call.Step >= steps })
}

func (a *attempt) loggedTests() (ran int) {
	for _, step := range a.Steps[:a.countedSteps()] {
		ran += testlog.Ran(step.Log)
	}
	return ran
}

// runsTests reports whether a command that has passed ran any test. One whose filter matches nothing passes too,
// and must not go into a flake's tally. The report is asked for once, since the same words pick the same tests.
func (r *repairer) runsTests(ctx context.Context, job *pausedJob, call *watch.Call, command watch.Command, output string) (bool, error) {
	words := strings.Join(command.Argv, "\x00")
	if runs, isKnown := r.commandRunsTests.Load(words); isKnown {
		return runs == true, nil
	}
	report, err := testcount.Rerun(ctx, job.m, call, command, nil)
	if err != nil || report.Missed != "" {
		return testlog.Ran(output) > 0, err
	}
	r.commandRunsTests.Store(words, report.Ran > 0)
	return report.Ran > 0, nil
}
