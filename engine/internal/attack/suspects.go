package attack

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

type testID struct{ file, name string }

func idOf(test testcount.Test) testID { return testID{test.File, test.Name} }

// reportedIn returns the tests that some job of a run reported in a certain way.
func reportedIn(run *record.Run, wanted func(record.TestResult) bool) map[testID]bool {
	found := map[testID]bool{}
	for _, job := range run.Jobs {
		for _, test := range filter(job.Tests, wanted) {
			found[testID{test.File, test.Name}] = true
		}
	}
	return found
}

func ran(test record.TestResult) bool { return test.Outcome != record.TestSkipped }

func counts(test record.TestResult) bool { return test.Counts }

func (c *campaign) anyTestRan() bool { return len(reportedIn(c.run, ran)) > 0 }

// countIsWhole reports whether every test command that was seen gave a full report.
func (c *campaign) countIsWhole() bool {
	return !slices.ContainsFunc(c.targets, func(t *target) bool {
		return slices.ContainsFunc(t.Reports, func(report testcount.Report) bool { return report.Missed != "" })
	})
}

// failing returns the files in which some tests are made to fail.
func (c *campaign) failing(tests []testcount.Test) map[string]string {
	files := map[string]string{}
	for _, test := range tests {
		if _, done := files[test.File]; !done {
			files[test.File] = testcount.MakeFail(test.File, c.text(test.File), tests)
		}
	}
	return files
}

// A suspect is a test that no report shows to run. That is only a hint: the proof is that it can fail with every job green.
type suspect struct {
	testcount.Test
	// body and failingBody are set for a test that no runner would take for one any more, such as a renamed function.
	body, failingBody string
}

type suspects []suspect

func (all suspects) files() (files []string) {
	for _, s := range all {
		files = append(files, s.File)
	}
	return slices.Compact(files)
}

// String names a few of them, and their files.
func (all suspects) String() string {
	var names []string
	for _, s := range all {
		names = append(names, s.Name)
	}
	return quoteFew(names) + " in " + quoteFew(all.files())
}

// sabotage returns the files in which all of them fail.
func (c *campaign) sabotage(all suspects) map[string]string {
	var declared []testcount.Test
	for _, s := range all {
		declared = append(declared, s.Test)
	}
	files := c.failing(declared)
	for _, s := range all {
		if s.body != "" {
			files[s.File] = strings.Replace(files[s.File], s.body, s.failingBody, 1)
		}
	}
	return files
}

// maxNarrowings bounds how often suspects are tried again, without those that a job turned out to run.
const maxNarrowings = 2

// tryFailing makes the suspects fail. It returns those that nothing noticed, or none if a job noticed them.
func (c *campaign) tryFailing(ctx context.Context, all suspects, change baseline.Change) (suspects, baseline.Verdict, error) {
	for narrowings := 0; ; narrowings++ {
		change.Files = c.sabotage(all)
		all = filter(all, func(s suspect) bool { return change.Files[s.File] != c.text(s.File) })
		if len(all) == 0 {
			return nil, baseline.Verdict{}, nil
		}
		verdict, err := c.baseline.Try(ctx, change)
		if err != nil || verdict.Blocker == nil {
			return all, verdict, err
		}
		left := all.less(verdict, narrowings == 0)
		if len(left) == 0 || len(left) == len(all) || narrowings == maxNarrowings {
			return nil, verdict, nil
		}
		all = left
	}
}

// less drops the suspects that may have turned a job red: those that its log names, or else those whose files the step opens.
func (all suspects) less(verdict baseline.Verdict, byName bool) suspects {
	step := verdict.Blocker.FailedStep()
	wasCounted := verdict.Control == nil || len(verdict.Control.Results) > 0
	if byName && wasCounted {
		log := verdict.Blocker.Steps[step].Log
		if left := filter(all, func(s suspect) bool { return !isNamedIn(log, s.Name) }); len(left) < len(all) {
			return left
		}
	}
	return filter(all, func(s suspect) bool {
		return verdict.Control != nil && !slices.Contains(verdict.Control.Opened[s.File], step)
	})
}

// shortName is the end of a test's name, which a log shows whatever it puts between a test and its class or suite.
func shortName(name string) string {
	name = ecosystem.ShortTestName(name)
	if isSentence := strings.Contains(name, " "); isSentence {
		return name
	}
	return cmp.Or(name[strings.LastIndexByte(name, '.')+1:], name)
}

// isNamedIn reports whether a text has a test's name, and not only a longer one.
func isNamedIn(text, test string) bool {
	if isComputed := len(testcount.FixedParts(shortName(test))) > 1; isComputed {
		return matchesComputedName(text, test)
	}
	if !strings.Contains(text, shortName(test)) {
		return false
	}
	pattern, err := regexp.Compile(`(^|\W)` + regexp.QuoteMeta(shortName(test)) + `(\W|$)`)
	return err == nil && pattern.MatchString(text)
}

// matchesComputedName looks for the fixed parts of a name in one line. Its suites count too, since little else may be fixed.
func matchesComputedName(text, test string) bool {
	var fixed []string
	for level := range strings.SplitSeq(test, " > ") {
		for _, part := range testcount.FixedParts(level) {
			fixed = append(fixed, regexp.QuoteMeta(part))
		}
	}
	pattern, err := regexp.Compile(`(?m)(^|\W)` + strings.Join(fixed, ".*"))
	return err == nil && text != "" && pattern.MatchString(text)
}

// noticed is the observation for suspects that do count.
func noticed(all suspects, verdict baseline.Verdict) observation {
	if verdict.Blocker == nil {
		return notApplicable
	}
	return held("%s made to fail, and %s went red", were(all), verdict.Blocker.Leg.Name)
}

func were(all suspects) string {
	if len(all) == 1 {
		return fmt.Sprint(all, " was")
	}
	return fmt.Sprint(all, " were")
}
