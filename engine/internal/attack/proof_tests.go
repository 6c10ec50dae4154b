package attack

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// oldTests runs the base's form of the tests that lost checks or were deleted, on the new code.
var oldTests = &kind{name: "old-test", agent: record.FalseGreen, rule: "weakened-test"}

// maxOldFiles bounds the files whose old tests are run. Each costs a run of a job's tests.
const maxOldFiles = 3

func (c *campaign) oldTestExperiments(edits testEdits) (experiments []experiment) {
	if !slices.ContainsFunc(c.change.files, isOwnCode) {
		return nil // the old tests passed on this very code
	}
	counted, removed := reportedIn(c.Base, counts), c.removedNames()
	edits = filter(edits, func(e testEdit) bool {
		if !e.losesChecks() || !counted[idOf(e.before.Test)] {
			return false
		}
		_, isSilenced := c.findUndeclared(idOf(e.before.Test))
		usesRemovedCode := slices.ContainsFunc(word().FindAllString(e.before.body, -1), func(w string) bool { return removed[w] })
		return !usesRemovedCode && !isSilenced
	})
	var files []string
	for _, e := range edits {
		if !slices.Contains(files, e.before.File) {
			files = append(files, e.before.File)
		}
	}
	for _, file := range files[:min(len(files), maxOldFiles)] {
		own := filter(edits, func(e testEdit) bool { return e.before.File == file })
		t := c.testerOf(file)
		if t == nil {
			continue
		}
		e := t.experiment(oldTests, t.TestSteps()[0], fmt.Sprintf("the tests of %s are as on the base", file),
			func(ctx context.Context, _ string) (observation, error) { return t.runOldTests(ctx, file, own) })
		e.againstBase = true
		for _, edit := range own {
			e.tests = append(e.tests, record.TestResult{Name: edit.before.Name, File: file, Line: edit.before.Line, Outcome: record.TestPassed, Counts: true})
		}
		experiments = append(experiments, e)
	}
	return experiments
}

// testerOf returns the leg that is most likely to test a file: one that ran tests in it, beside it, or in its language. It may be nil.
func (c *campaign) testerOf(file string) *target {
	for _, isNear := range []func(other string) bool{
		func(other string) bool { return other == file },
		func(other string) bool { return path.Dir(other) == path.Dir(file) },
		func(other string) bool { return ecosystem.LanguageOf(other) == ecosystem.LanguageOf(file) },
	} {
		for _, t := range c.targets {
			if len(t.Tests()) > 0 && slices.ContainsFunc(t.Results, func(test record.TestResult) bool { return ran(test) && isNear(test.File) }) {
				return t
			}
		}
	}
	if i := slices.IndexFunc(c.targets, func(t *target) bool { return len(t.Tests()) > 0 }); i >= 0 {
		return c.targets[i]
	}
	return nil
}

// lacksCode matches the errors of a test that calls something which is gone, or has another signature.
var lacksCode = lazy.Regexp(`ImportError|ModuleNotFoundError|AttributeError|NameError|is not a function|is not defined|Cannot find module|` +
	`does not provide an export|TypeError: \S+ (got an unexpected|takes|missing)`)

func (t *target) runOldTests(ctx context.Context, file string, edits testEdits) (observation, error) {
	c := t.campaign
	old := map[string]string{file: withTestsOf(file, c.text(file), c.change.before(file))}
	result, err := t.RunChanged(ctx, old, &watch.Watcher{}, runner.Hooks{})
	if err != nil || result.Green() {
		return held("the old tests of %s pass on the new code", file), err
	}
	named, _ := failedTests(result)
	failing := filter(edits, func(e testEdit) bool {
		return isNamedIn(strings.Join(named, "\n"), e.before.Name) && !lacksCode().MatchString(failureMessage(result, e.before.Name))
	})
	if len(failing) == 0 {
		return notApplicable, nil
	}
	var tests suspects
	for _, e := range failing {
		tests = append(tests, suspect{Test: e.before.Test})
	}
	first, did := failing[0], "deletes"
	at := c.place(file, min(first.before.Line, strings.Count(c.text(file), "\n")))
	if first.after != nil {
		at, did = c.place(first.after.File, first.after.Line), "takes checks out of"
	}
	seen := broke(finding{
		severity: record.Medium, at: at, group: file + first.before.Name,
		message: fmt.Sprintf("This change %s %s, whose old form fails on the new code.%s", did, tests, failureMessage(result, first.before.Name)),
		advice:  "Mend the code and put the checks back, or have the test expect the new behaviour.",
	}, "%s run as on the base, and failed", were(tests))
	seen.tests = filter(tests, func(s suspect) bool {
		return slices.ContainsFunc(c.run.Tests, func(listed record.ChangedTest) bool { return listed.File == s.File && listed.Name == s.Name })
	})
	return seen, nil
}

// runWithoutChange runs the new and edited tests on the base's code, and notes those that fail. That is evidence, and never a finding.
func (c *campaign) runWithoutChange(ctx context.Context) error {
	undone := map[string]string{}
	for _, name := range filter(c.change.files, isOwnCode) {
		old := c.change.before(name)
		if inlineTests(name) != "" {
			old = withTestsOf(name, old, c.text(name))
		}
		if old == "" {
			old = packageClause().FindString(c.text(name))
		}
		undone[name] = old
	}
	results := map[*target]*runner.Result{}
	for i, test := range c.run.Tests {
		t := c.testerOf(test.File)
		if !test.Ran || t == nil || len(undone) == 0 || len(c.Only) > 0 {
			continue
		}
		if results[t] == nil {
			result, err := t.RunChanged(ctx, undone, &watch.Watcher{}, runner.Hooks{})
			if err != nil {
				return err
			}
			results[t] = result
		}
		c.run.Tests[i].FailsWithoutChange, c.run.Tests[i].Note = failsIn(results[t], test)
	}
	return nil
}

// packageClause is all that a file must keep where the base had none, so that its package is still read.
var packageClause = lazy.Regexp(`(?m)^package [\w.]+;?\n`)

func failsIn(result *runner.Result, test record.ChangedTest) (fails bool, note string) {
	if result.FailedStep() < 0 {
		return false, test.Note
	}
	log := result.Steps[result.FailedStep()].Log
	failure := testlog.Of(log)
	if isNamedIn(strings.Join(failure.Tests, "\n"), test.Name) {
		return true, test.Note
	}
	fileName := strings.TrimSuffix(path.Base(test.File), path.Ext(test.File))
	doesNotLoad := failure.Category == record.CategoryCompile || failure.Category == record.CategoryType || cannotImport().MatchString(log)
	if doesNotLoad && strings.Contains(log, fileName) {
		return true, "without the change its file does not build or load"
	}
	return false, test.Note
}

var cannotImport = lazy.Regexp(`ImportError|ModuleNotFoundError|Cannot find module|does not provide an export|\[build failed\]`)
