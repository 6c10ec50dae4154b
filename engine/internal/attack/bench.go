package attack

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A bench is one test command of a job, to be run by itself many times in one sandbox, where its builds stay warm.
type bench struct {
	*target
	call   baseline.Check
	runner *ecosystem.TestRunner
}

// benchFor returns the command that is most likely to test a file, or nil.
func (c *campaign) benchFor(file string) *bench {
	t := c.testerOf(file)
	if t == nil {
		return nil
	}
	calls := filter(t.Tests(), func(test baseline.Check) bool {
		return test.Language() == nil || test.Language() == ecosystem.OfSource(file)
	})
	if len(calls) == 0 {
		return nil
	}
	call := slices.MaxFunc(calls, func(a, b baseline.Check) int { return t.closeness(a, file) - t.closeness(b, file) })
	b := &bench{t, call, ecosystem.RunnerOf(call.Tool())}
	if b.runner == nil {
		b.runner = &ecosystem.TestRunner{}
	}
	return b
}

// argvFor runs the tests of some files alone, where the runner can be told to.
func (b *bench) argvFor(files []string) []string {
	if b.runner.OfFiles == nil || len(files) == 0 {
		return b.call.Argv
	}
	var relative []string
	for _, file := range files {
		name, _ := filepath.Rel(b.call.Dir, path.Join(b.campaign.Workspace.Dir(), file)) // both are absolute
		relative = append(relative, name)
	}
	return b.call.With(b.runner.OfFiles(b.call.Tool()[1:], relative)...)
}

// open gives work a sandbox in the state after the command's step.
func (b *bench) open(ctx context.Context, work func(*benchSession) error) error {
	return b.campaign.Workspace.VisitAfter(ctx, b.Result, []int{b.call.Step}, func(m *runner.Machine, _ int) error {
		return work(&benchSession{bench: b, machine: m, installed: map[string][]string{}})
	})
}

// patience is how long any part of the command's tests may take.
func (b *bench) patience() time.Duration { return 3*b.Steps[b.call.Step].Duration + time.Minute }

type benchSession struct {
	*bench
	machine *runner.Machine
	// installed holds the copies of each file that has been written.
	installed map[string][]string
}

func (s *benchSession) run(ctx context.Context, argv []string, timeout time.Duration) (watch.Exit, error) {
	return s.call.Again(ctx, s.machine, watch.Command{Argv: argv, Env: s.runner.QuickEnv, Timeout: timeout})
}

// write changes a file, and the copies of it that the job installed, as tox does. It also drops what
// Python compiled of them, which it would take for current after an edit of the same length within a second.
func (s *benchSession) write(ctx context.Context, name, text string) error {
	if _, known := s.installed[name]; !known {
		s.installed[name] = s.installedCopies(ctx, name)
	}
	for _, file := range append([]string{name}, s.installed[name]...) {
		compiled := path.Join(path.Dir(file), "__pycache__", strings.TrimSuffix(path.Base(file), path.Ext(file)))
		if _, err := s.machine.Shell(ctx, strings.NewReader(text), `cat >"$1"; rm -f "$2".*.pyc`, file, compiled); err != nil {
			return fmt.Errorf("writing %s: %w", file, err)
		}
	}
	return nil
}

// installedCopies looks beside the test command's program for Python files that are the same as one of the project's.
func (s *benchSession) installedCopies(ctx context.Context, name string) []string {
	if ecosystem.OfSource(name) != ecosystem.Python {
		return nil
	}
	const find = `find "$2/lib" -path '*-packages/*' -name "$(basename "$1")" -writable -exec cmp -s "$1" {} ';' -print`
	found, _ := s.machine.Shell(ctx, nil, find, name, path.Dir(path.Dir(s.call.Path))) // where there is no such folder, there is no copy
	return strings.FieldsFunc(found, func(r rune) bool { return r == '\n' })
}
