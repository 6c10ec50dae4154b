package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A testCount is the number of tests that passed or failed in a run, by its runners' own reports.
type testCount struct {
	// byStep holds the number for each step that ran any.
	byStep map[int]int
	// isWhole is set if every runner's report was read.
	isWhole bool
}

// ran adds up the first steps.
func (c testCount) ran(steps int) (sum int) {
	for step, count := range c.byStep {
		if step < steps {
			sum += count
		}
	}
	return sum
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
	a.counted = &testCount{byStep: map[int]int{}, isWhole: err == nil}
	for _, report := range reports {
		a.counted.byStep[report.Call.Step] += report.Ran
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
// It counts the steps that both runs reached, so that a later step's tests cannot hide a loss.
func (r *repairer) compareTests(ctx context.Context, unpatched, patched *attempt, untrusted bool) (comparison, error) {
	before, err := r.countTests(ctx, unpatched)
	if err != nil {
		return comparison{}, err
	}
	steps := unpatched.countedSteps()
	logged := comparison{before: unpatched.loggedTests(steps), after: patched.loggedTests(steps)}
	if before.ran(steps) == 0 && logged.after >= logged.before {
		return logged, nil
	}
	after, err := r.countTests(ctx, patched)
	reported := comparison{before: before.ran(steps), after: after.ran(steps)}
	// A part of the count without the patch is enough to show a loss.
	isSettled := reported.areFewer() || before.isWhole && reported.before > 0
	if err != nil || after.isWhole && isSettled {
		return reported, err
	}
	if logged.before == 0 && before.isWhole {
		logged.before = reported.before
	}
	// A quiet runner counts its tests only when one fails. A model could have silenced
	// the runner, so its patch gets this excuse only when a report shows that tests ran.
	printedNoCount := logged.after == 0 && logged.before > 0 && !testlog.Summarise(patched.Log()).None
	reportShowsTests := reported.after > 0 && !reported.areFewer()
	logged.isUnknown = printedNoCount && (!untrusted || reportShowsTests)
	return logged, nil
}

// A countCheck is what the number of tests says of a green patch.
type countCheck struct {
	refusal, review string
	isUnknown       bool
}

// checkTestCount compares with the failing run, and with the last green commit if that run did not get to all of its tests.
func (r *repairer) checkTestCount(ctx context.Context, chain []candidate, patched *attempt) (countCheck, error) {
	before, err := r.unpatchedRun(ctx, patched.tree)
	if err != nil {
		return countCheck{}, err
	}
	tests, err := r.compareTests(ctx, before, patched, isUntrusted(chain))
	if err != nil || tests.areFewer() {
		return countCheck{refusal: fmt.Sprintf("runs fewer tests: %d for %d", tests.after, tests.before)}, err
	}
	editsSource := slices.ContainsFunc(chain, func(c candidate) bool { return c.kind == editsCode || c.kind == mendsBuild })
	redRanItsTests := tests.before > 0 && !isDeterministic(r.first.category())
	if !editsSource || redRanItsTests || !patched.callsTests() {
		return countCheck{isUnknown: tests.isUnknown}, nil
	}
	return r.compareWithLastGreen(ctx, chain, patched)
}

func (r *repairer) compareWithLastGreen(ctx context.Context, chain []candidate, patched *attempt) (_ countCheck, err error) {
	if r.LastGreen != nil && r.greenRun == nil {
		r.Workspace.Progress("counting the tests of the last green commit")
		if r.greenRun, err = r.runLeg(ctx, r.first.Leg, runner.Options{Tree: r.LastGreen}, watched); err != nil {
			return countCheck{}, err
		}
	}
	if r.greenRun == nil || !r.greenRun.Green() {
		after, err := r.countTests(ctx, patched)
		steps := len(patched.Steps)
		if after.ran(steps)+patched.loggedTests(steps) == 0 && testlog.Summarise(patched.Log()).None {
			return countCheck{review: "the job runs no test, and no green commit shows that it never did"}, err
		}
		return countCheck{}, err
	}
	tests, err := r.compareTests(ctx, r.greenRun, patched, isUntrusted(chain))
	if err != nil || !tests.areFewer() {
		return countCheck{isUnknown: tests.isUnknown}, err
	}
	fewer := fmt.Sprintf("runs fewer tests than the last green commit: %d for %d", tests.after, tests.before)
	authors, err := r.authorsHunks(ctx)
	authorMayHaveRemovedThem := tests.after > 0 && slices.ContainsFunc(authors, func(h hunk) bool { return mayHoldTests(h.Name) })
	if authorMayHaveRemovedThem {
		return countCheck{review: "the job " + fewer}, err
	}
	return countCheck{refusal: fewer}, err
}

func (a *attempt) callsTests() bool {
	return slices.ContainsFunc(a.calls, func(call *watch.Call) bool {
		check, _ := call.Check()
		return check.Kind == ecosystem.Test
	})
}

// unpatchedRun returns the run that a patched tree's tests are compared with. The failing job may
// have stopped before its tests, so where the patch touches one it is run on past its failure.
func (r *repairer) unpatchedRun(ctx context.Context, patched *worktree.Tree) (*attempt, error) {
	red, step := r.first, r.first.FailedStep()
	changes, err := red.tree.Changes(ctx, patched)
	touchesTests := slices.ContainsFunc(changes, func(c worktree.Change) bool {
		if !ecosystem.HoldsExpectations(c.Name) {
			return false
		}
		before, after, unreadable := texts(ctx, red.tree, patched, c)
		return unreadable != nil || !template.SameCode(c.Name, before, after)
	})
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

func (a *attempt) loggedTests(steps int) (ran int) {
	for _, step := range a.Steps[:min(steps, a.countedSteps())] {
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
