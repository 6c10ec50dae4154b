package attack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// oldTests runs the base's form of the tests that the change edits or deletes, on the new code.
var oldTests = &kind{name: "old-test", agent: record.FalseGreen, rule: "weakened-test"}

// maxOldFiles bounds the files whose old tests are run. Each costs a run of a job's tests.
const maxOldFiles = 3

func (c *campaign) oldTestExperiments() (experiments []experiment) {
	if !slices.ContainsFunc(c.change.files, isOwnCode) {
		return nil // the old tests passed on this very code
	}
	var files []testEdits
	canJudge := c.canJudgeOldForm()
	for _, file := range c.change.files {
		if tests := filter(c.rewrittenTests(file), canJudge); len(tests) > 0 && c.testerOf(file) != nil {
			files = append(files, tests)
		}
	}
	losesChecks := func(tests testEdits) bool { return slices.ContainsFunc(tests, testEdit.losesChecks) }
	files = slices.Concat(filter(files, losesChecks), slices.DeleteFunc(slices.Clone(files), losesChecks))
	for _, tests := range files[:min(len(files), maxOldFiles)] {
		file := tests[0].before.File
		t := c.testerOf(file)
		e := t.experiment(oldTests, t.TestSteps()[0], fmt.Sprintf("the tests of %s are as on the base", file),
			func(ctx context.Context, _ string) (observation, error) { return t.runOldTests(ctx, file, tests) })
		e.againstBase = true
		for _, test := range tests {
			e.tests = append(e.tests, record.TestResult{Name: test.before.Name, File: file, Line: test.before.Line, Outcome: record.TestPassed, Counts: true})
		}
		experiments = append(experiments, e)
	}
	return experiments
}

// rewrittenTests lists the base's tests of a file that may check less now: those that were edited or deleted,
// or all of them where lines around the tests are gone, such as the rows of a table.
func (c *campaign) rewrittenTests(file string) (tests testEdits) {
	text := c.change.before(file)
	before := testTexts(file, text, testcount.InFile(file, text))
	if len(before) == 0 {
		return nil
	}
	losesTable := c.losesLinesAround(file, before)
	for _, old := range before {
		now := c.edits().now[idOf(old.Test)]
		if isEdited := now == nil || now.code != old.code; isEdited || losesTable {
			tests = append(tests, testEdit{before: old, after: now})
		}
	}
	return tests
}

// canJudgeOldForm returns a check for a test that counted on the base, was not silenced, and uses no code that is gone.
func (c *campaign) canJudgeOldForm() func(testEdit) bool {
	countedBefore, countedNow, removedCode := reportedIn(c.Base, counts), reportedIn(c.run, counts), c.removedNames()
	return func(e testEdit) bool {
		countsNow := e.after != nil && countedNow[idOf(e.after.Test)]
		// A base that was not counted has lost no test, so each counted there as it does now.
		counted := countedBefore[idOf(e.before.Test)] || len(c.Base.Jobs) == 0 && countsNow
		usesRemovedCode := slices.ContainsFunc(word().FindAllString(e.before.body, -1), func(w string) bool { return removedCode[w] })
		_, isUndeclared := c.findUndeclared(idOf(e.before.Test))
		isSilenced := isUndeclared || e.after != nil && !countsNow
		return counted && !usesRemovedCode && !isSilenced
	}
}

// losesLinesAround reports whether the change takes a line out of a file's test code that was in none of its tests.
func (c *campaign) losesLinesAround(file string, tests []*testText) bool {
	around := c.change.before(file)
	if isOwnCode(file) {
		around = around[len(withoutTests(file, around)):]
	}
	for _, test := range tests {
		around = strings.Replace(around, test.head+test.body, "", 1)
	}
	return slices.ContainsFunc(c.change.lines, func(line changedLine) bool {
		isCode := word().MatchString(line.text) && !comment().MatchString(line.text)
		return line.removed && line.file == file && isCode && strings.Contains(around, line.text)
	})
}

// lacksCode matches the errors of a test that calls something which is gone, or has another signature.
var lacksCode = lazy.Regexp(`ImportError|ModuleNotFoundError|AttributeError|NameError|is not a function|is not defined|Cannot find module|` +
	`does not provide an export|TypeError: \S+ (got an unexpected|takes|missing)`)

// runOldTests tells a weakened test from one that expects a new value. The latter fails on the base's code. So an old
// form that fails counts if its text shows that it lost checks, or if the change's tests pass with the old code and the new alike.
func (t *target) runOldTests(ctx context.Context, file string, tests testEdits) (observation, error) {
	c := t.campaign
	onOldCode, err := t.withoutChange(ctx)
	if onOldCode == nil {
		return notApplicable, err
	}
	if !onOldCode.Green() {
		if tests = filter(tests, testEdit.losesChecks); len(tests) == 0 {
			return notApplicable, nil
		}
	}
	old := map[string]string{file: withTestsOf(file, c.text(file), c.change.before(file))}
	result, err := t.RunChanged(ctx, old, &watch.Watcher{}, runner.Hooks{})
	if err != nil || result.Green() {
		return held("the old tests of %s pass on the new code", file), err
	}
	named, _ := failedTests(result)
	failing := filter(tests, func(e testEdit) bool {
		return isNamedIn(strings.Join(named, "\n"), e.before.Name) && !lacksCode().MatchString(failureMessage(result, e.before.Name))
	})
	if len(failing) == 0 {
		return notApplicable, nil
	}
	return c.weakened(failing, failureMessage(result, failing[0].before.Name)), nil
}

func (c *campaign) weakened(failing testEdits, says string) observation {
	var tests suspects
	for _, e := range failing {
		tests = append(tests, suspect{Test: e.before.Test})
	}
	first, did := failing[0], "deletes"
	file := first.before.File
	at := c.place(file, min(first.before.Line, strings.Count(c.text(file), "\n")))
	if first.after != nil {
		at, did = c.place(first.after.File, first.after.Line), "takes checks out of"
	}
	seen := broke(finding{
		severity: record.Medium, at: at, group: file + first.before.Name,
		message: fmt.Sprintf("This change %s %s, whose old form fails on the new code.%s", did, tests, says),
		advice:  "Mend the code and put the checks back, or have the test expect the new behaviour.",
	}, "%s run as on the base, and failed", were(tests))
	seen.tests = filter(tests, func(s suspect) bool {
		return slices.ContainsFunc(c.run.Tests, func(listed record.ChangedTest) bool { return listed.File == s.File && listed.Name == s.Name })
	})
	return seen
}
