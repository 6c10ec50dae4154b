package attack

import (
	"context"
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

// withoutChange runs the leg once with the change's tests and the base's code. It returns nil if the change touches no code.
func (t *target) withoutChange(ctx context.Context) (*runner.Result, error) {
	return t.onBaseCode.get(func() (*runner.Result, error) {
		c, undone := t.campaign, map[string]string{}
		for _, name := range filter(c.change.files, isOwnCode) {
			old := c.change.before(name)
			if inlineTests(name) != "" {
				old = withTestsOf(name, old, c.text(name))
			}
			if old == "" {
				old = packageClause().FindString(c.text(name))
			}
			if old != c.text(name) {
				undone[name] = old
			}
		}
		if len(undone) == 0 {
			return nil, nil
		}
		return t.RunChanged(ctx, undone, &watch.Watcher{}, runner.Hooks{})
	})
}

// noteFailuresWithoutChange notes the new and edited tests that fail on the base's code. That is evidence, and never a finding.
func (c *campaign) noteFailuresWithoutChange(ctx context.Context) error {
	for i, test := range c.run.Tests {
		t := c.testerOf(test.File)
		if !test.Ran || t == nil || len(c.Only) > 0 {
			continue
		}
		result, err := t.withoutChange(ctx)
		if result == nil {
			return err
		}
		c.run.Tests[i].FailsWithoutChange, c.run.Tests[i].Note = failsIn(result, test)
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
