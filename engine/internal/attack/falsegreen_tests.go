package attack

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxFailingTests bounds the tests that are made to fail in one leg. Each costs a run of the tests.
const maxFailingTests = 6

// reports counts the tests, unless that was done with the control run.
func (t *target) reports(ctx context.Context) ([]testcount.Report, error) {
	if t.Reports != nil {
		return t.Reports, nil
	}
	return t.campaign.baseline.Count(ctx, t.Control)
}

// passedTests returns the declared tests that passed in a report, and that nothing in their source excuses.
func (t *target) passedTests(report testcount.Report) []testcount.Test {
	passed := map[testID]bool{}
	for _, result := range report.Results {
		passed[testID{result.File, result.Name}] = result.Outcome == record.TestPassed
	}
	return filter(t.campaign.baseline.Tests(), func(test testcount.Test) bool { return passed[idOf(test)] && test.Mark.Kind == testcount.Unmarked })
}

// testsToFail picks a test of each module that a call ran, since a build tool may overlook the result of one.
func (t *target) testsToFail(reports []testcount.Report, call *watch.Call) (faults []*failingTestFault) {
	for _, report := range reports {
		if report.Call != call && !report.Call.DescendsFrom(call) {
			continue
		}
		modules := map[string]bool{}
		for _, test := range t.passedTests(report) {
			if module := t.campaign.moduleOf(test.File); !modules[module] {
				fault := t.newFailingTest(report, test)
				if modules[module] = fault.files[test.File] != t.campaign.text(test.File); modules[module] {
					faults = append(faults, fault)
				}
			}
		}
	}
	return faults
}

func (t *target) testExperiments() (experiments []experiment) {
	var faults []*failingTestFault
	for _, report := range t.Reports {
		faults = append(faults, t.testsToFail([]testcount.Report{report}, report.Call)...)
		if t.ranNothing(report) || len(failedIn(report)) > 0 {
			step := report.Call.Step
			experiments = append(experiments, t.experiment(emptyRun, step, fmt.Sprintf("none: what step %q prints", t.Leg.Steps[step].Title()),
				func(ctx context.Context, _ string) (observation, error) { return t.judgeReport(ctx, report) }))
		}
	}
	folders := map[string]bool{}
	for _, fault := range sample(t.campaign, faults, maxFailingTests) {
		folder := path.Dir(fault.test.File) + "/"
		name := "a test in " + folder + " fails"
		if folders[folder] {
			name += fmt.Sprintf(" under `%s`", fault.report.Call)
		}
		folders[folder] = true
		experiments = append(experiments, t.experiment(failingTest, fault.report.Call.Step, name,
			func(ctx context.Context, _ string) (observation, error) {
				return t.failTest(ctx, fault.report, fault.test)
			}))
	}
	return experiments
}

// A failingTestFault is a test that passed in the control run, made to fail for one run.
type failingTestFault struct {
	report  testcount.Report
	test    testcount.Test
	files   map[string]string
	watcher *watch.Watcher
	// fired is set once the test's runner has been seen to fail.
	fired bool
}

func (t *target) newFailingTest(report testcount.Report, test testcount.Test) *failingTestFault {
	return &failingTestFault{report: report, test: test, files: t.campaign.failing([]testcount.Test{test}), watcher: &watch.Watcher{}}
}

// hooks look for the proof that the test failed. They must come after the watcher's.
func (f *failingTestFault) hooks() runner.Hooks {
	return runner.Hooks{After: func(ctx context.Context, m *runner.Machine, step int, result *runner.StepResult) error {
		if step != f.report.Call.Step {
			return nil
		}
		calls := filter(f.watcher.Calls, func(call *watch.Call) bool { return call.Step == step })
		exitedRed := slices.ContainsFunc(calls, func(call *watch.Call) bool { return call.Code > 0 && slices.Equal(call.Argv, f.report.Call.Argv) })
		if f.fired = result.Failed || exitedRed && f.report.Call.Code == 0; f.fired {
			return nil
		}
		// A runner can be told to exit with 0 whatever happens. Then only its report shows the failure.
		reports, err := testcount.Read(ctx, m, calls, testcount.InFile(f.test.File, f.files[f.test.File]))
		f.fired = slices.ContainsFunc(reports, func(report testcount.Report) bool { return slices.Contains(failedIn(report), f.test.Name) })
		return err
	}}
}

func failedIn(report testcount.Report) (names []string) {
	for _, result := range report.Results {
		if result.Outcome == record.TestFailed {
			names = append(names, result.Name)
		}
	}
	return names
}

func (t *target) failTest(ctx context.Context, report testcount.Report, test testcount.Test) (observation, error) {
	fault := t.newFailingTest(report, test)
	result, err := t.RunChanged(ctx, fault.files, fault.watcher, fault.hooks())
	if err != nil {
		return observation{}, err
	}
	stoppedByItsForm := result.FailedStep() >= 0 && !t.FailsWhenRun(result)
	if stoppedByItsForm || result.Green() && !fault.fired {
		seen := inconclusive("`%s` in %s was made to fail, and was not seen to run", test.Name, test.File)
		seen.log = result.Log()
		return seen, nil
	}
	return t.notices(result, baseline.Check{Call: report.Call, Kind: ecosystem.Test}, fmt.Sprintf("`%s` in %s was made to fail", test.Name, test.File)), nil
}

// confirmWithTests makes a few of a command's tests fail. One that the job overlooks is enough.
func (t *target) confirmWithTests(ctx context.Context, test baseline.Check) (seen observation, err error) {
	reports, err := t.reports(ctx)
	for _, fault := range sample(t.campaign, t.testsToFail(reports, test.Call), 3) {
		if err == nil && seen.verdict != record.Broke {
			seen, err = t.failTest(ctx, fault.report, fault.test)
		}
	}
	return seen, err
}

// runsNoneOnPurpose matches a command that only builds tests, or runs benchmarks.
var runsNoneOnPurpose = lazy.Regexp(`-bench|-fuzz|--no-run|--doc\b|-run[= ]['"]?\^?\$|skipTests|test\.skip|\s-c\b|install|package|--collect-only`)

// ranNothing holds for a whole report with no test in it, in a job that ran none otherwise.
func (t *target) ranNothing(report testcount.Report) bool {
	mayHaveRunTests := func(other testcount.Report) bool { return other.Missed != "" || len(other.Results) > 0 }
	return !slices.ContainsFunc(t.Reports, mayHaveRunTests) && !runsNoneOnPurpose().MatchString(strings.Join(report.Call.Tool(), " "))
}

// judgeReport judges a green step whose runner says that no test ran, or that some failed.
func (t *target) judgeReport(ctx context.Context, report testcount.Report) (observation, error) {
	test := baseline.Check{Call: report.Call, Kind: ecosystem.Test}
	if failed := failedIn(report); len(failed) > 0 {
		// A job may expect a failure, or try again. So it must also be seen to ignore one.
		seen, err := t.failCall(ctx, test)
		if seen.verdict != record.Broke {
			return notApplicable, err
		}
		seen.finding.rule, seen.finding.message = maskedExitCode, fmt.Sprintf("The job is green although tests fail in the sandbox: %s.", quoteFew(failed))
		return broke(seen.finding, "with no fault, %s failed and the job stayed green", quoteFew(failed)), err
	}
	again, err := t.campaign.baseline.Count(ctx, t.Control)
	if slices.ContainsFunc(again, func(other testcount.Report) bool { return len(other.Results) > 0 }) {
		return inconclusive("tests ran when it was run again"), err
	}
	f := finding{
		severity: record.Low, at: test.At, message: fmt.Sprintf("`%s` runs no test, and the job is green.", test),
		advice: "Point the command at the tests, and have it fail when it finds none.",
	}
	isLost := func(declared testcount.Test) bool {
		language := ecosystem.OfSource(declared.File)
		return declared.Mark.Kind == testcount.Unmarked && cmp.Or(test.Language(), language) == language
	}
	c := t.campaign
	everyJobRan := !slices.ContainsFunc(c.run.Experiments, func(e record.Experiment) bool { return e.Fault == record.ControlFault })
	if everyJobRan && !c.anyTestRan() && slices.ContainsFunc(c.unrun(), isLost) {
		f.severity = record.High
	}
	seen := broke(f, "with no fault, the runner reported no test run and the job stayed green")
	seen.log = t.Log()
	return seen, err
}
