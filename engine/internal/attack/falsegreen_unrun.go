package attack

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// unrunTests is about tests that are in the tree and in no job's report. Its name is the one that it was released with.
var unrunTests = &kind{name: "untested-folder", agent: record.FalseGreen, rule: "test-never-runs"}

// A cause is why some tests do not run, as far as the count shows.
type cause struct {
	// says is why, and names the group.
	says     string
	rule     string
	severity record.Severity
	advice   string
}

const addToCommand = "Add them to a test command, or mark them as tests that run only on request."

var (
	wholeFolder = cause{"no job runs any test in their folder", "untested-folder", record.Medium, addToCommand}
	wholeFile   = cause{"no job loads their file", "", record.Medium, "Give the file a name and a place that the test command finds."}
	filteredOut = cause{"a filter leaves them out", "", record.Medium, "Look for a filter in the test command or its settings, or a name that is used twice."}
	switchedOff = cause{"their source switches them off", "", record.Low, "Mend them and switch them on, or delete them."}
	justAdded   = cause{"this change adds them", "", record.Medium, addToCommand}
)

// unrun returns the declared tests that are meant to run with every change, and that no job reported as run.
func (c *campaign) unrun() []testcount.Test {
	didRun := reportedIn(c.run, ran)
	wasSkipped := reportedIn(c.run, func(test record.TestResult) bool { return !ran(test) })
	return filter(c.baseline.Tests(), func(test testcount.Test) bool {
		// A test that its runner skips for a reason outside its own source depends on the machine or on a request.
		isUnmarked := test.Mark.Kind == testcount.Unmarked && !wasSkipped[idOf(test)]
		isMeantToRun := isUnmarked || test.Mark.Kind == testcount.Disabled
		return isMeantToRun && !didRun[idOf(test)] && !sideFolders().MatchString(path.Dir(test.File))
	})
}

func (c *campaign) unrunExperiments(lost []lostTest) (experiments []experiment) {
	type group struct {
		cause
		language string
	}
	var order []group
	groups := map[group]suspects{}
	isLost := map[testID]bool{}
	for _, test := range lost {
		isLost[idOf(test.Test)] = true
	}
	causeOf := c.causes(c.change != nil)
	for _, test := range c.unrun() {
		key := group{causeOf(test), ecosystem.LanguageOf(test.File)}
		if wasThereBefore := c.proving && !c.edits().added[idOf(test)]; isLost[idOf(test)] || wasThereBefore {
			continue
		}
		if groups[key] == nil {
			order = append(order, key)
		}
		groups[key] = append(groups[key], suspect{Test: test})
	}
	for _, key := range order {
		left := groups[key]
		e := c.wholeExperiment(unrunTests, fmt.Sprintf("%s tests fail that no job reports, where %s", key.language, key.says),
			func(ctx context.Context) (seen observation, err error) {
				seen, left, err = c.failUnrun(ctx, left, key.cause)
				return seen, err
			})
		e.againstBase = key.cause == justAdded || c.proving
		experiments = append(experiments, e)
	}
	return experiments
}

// causes can set the tests that a change adds apart from the others.
func (c *campaign) causes(addedApart bool) func(testcount.Test) cause {
	reported := map[string]bool{}
	for test := range reportedIn(c.run, func(record.TestResult) bool { return true }) {
		reported[test.file], reported[path.Dir(test.file)+"/"] = true, true
	}
	return func(test testcount.Test) cause {
		switch {
		case test.Mark.Kind == testcount.Disabled:
			return switchedOff
		case addedApart && c.edits().added[idOf(test)]:
			return justAdded
		case reported[test.File]:
			return filteredOut
		case reported[path.Dir(test.File)+"/"]:
			return wholeFile
		}
		return wholeFolder
	}
}

// failUnrun also returns the suspects that are left, so that the repeat starts from those.
func (c *campaign) failUnrun(ctx context.Context, all suspects, why cause) (observation, suspects, error) {
	heeded := []baseline.DoubtKind{baseline.Unseen, baseline.OnRequest, baseline.AfterMerge}
	// A job that could not run already rules out a finding, and the count says that the others would stay green. So a run would show nothing.
	standing := c.doubt(baseline.Verdict{Doubts: c.baseline.StandingDoubts()}, false, heeded...)
	if standing != "" && c.anyTestRan() && c.countIsWhole() && !c.proving {
		return inconclusive("no job that ran reports %s, but %s", all, standing), all, nil
	}
	left, verdict, err := c.tryFailing(ctx, all, baseline.Change{Starts: c.baseline.Starts})
	switch doubt := c.doubt(verdict, false, heeded...); {
	case err != nil || len(left) == 0:
		seen := noticed(all, verdict)
		// No report has them, but the job that went red has shown that they run.
		seen.tests = filter(all, func(s suspect) bool { return verdict.Blocker != nil && isNamedIn(verdict.Blocker.Log(), s.Name) })
		return seen, left, err
	case verdict.Tolerated != nil:
		return notApplicable, left, nil
	case doubt != "":
		return inconclusive("%s made to fail and every job stayed green, but %s", were(left), doubt), left, nil
	}
	first := left[0]
	f := finding{
		rule: why.rule, severity: why.severity, at: c.place(first.File, first.Line), advice: why.advice,
		group: why.says + ecosystem.LanguageOf(first.File), message: fmt.Sprintf("No job runs %s.", left),
	}
	if why == switchedOff {
		f.at, f.message = c.place(first.File, first.Mark.Line), fmt.Sprintf("A skip or an expected failure lets %s fail with every job green.", left)
	} else if !c.anyTestRan() && slices.ContainsFunc(c.targets, func(t *target) bool { return t.Opened[first.File] != nil }) {
		f.message = fmt.Sprintf("%s can fail, and every job stays green.", left)
	}
	seen := broke(f, "%s made to fail, and every job stayed green", were(left))
	if why == justAdded {
		seen.finding.message = fmt.Sprintf("No job runs %s, which this change adds: %s.", left, c.causes(false)(first.Test).says)
		seen.weigh = func(ctx context.Context, f *finding) error { return c.weighUnrun(ctx, left, f) }
	}
	return seen, left, nil
}

// weighUnrun runs tests that no job runs, with the command of a job that tests their language. It is high if they fail twice.
func (c *campaign) weighUnrun(ctx context.Context, tests suspects, f *finding) error {
	b := c.benchFor(tests[0].File)
	if b == nil || b.runner.OfFiles == nil {
		return nil
	}
	return b.open(ctx, func(s *benchSession) error {
		failing := tests
		for try := 0; try < 2 && len(failing) > 0; try++ {
			exit, err := s.run(ctx, b.argvFor(tests.files()), b.patience())
			if err != nil {
				return err
			}
			failure := testlog.Of(exit.Output)
			isTestsOwn := exit.Code != 0 && failure.Category == record.CategoryTest
			failing = filter(failing, func(test suspect) bool { return isTestsOwn && isNamedIn(strings.Join(failure.Tests, "\n"), test.Name) })
		}
		if len(failing) > 0 {
			f.severity, f.message = record.High, f.message+fmt.Sprintf(" When run anyway, this fails: %s.", failing)
		}
		return nil
	})
}
