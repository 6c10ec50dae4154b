package testcount

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

// Report is what one call of a test runner ran.
type Report struct {
	// Call is the innermost call that is the runner. For a launcher that started none, it is the launcher.
	Call *watch.Call
	// Results have the File, Name and Line of the declared tests. Parameterised cases, subtests and inherited copies
	// are folded into one: failed if any failed, and else passed if any passed. What matches no declared test has Line 0.
	Results []record.TestResult
	// Ran counts the cases that passed or failed, before they were folded.
	Ran int
	// Missed says why the results may be incomplete. It is empty if they are whole, even if there are none.
	Missed string
}

const (
	// A second run may take this many times as long as its whole step did, and spareTime more.
	slowdown  = 3
	spareTime = 2 * time.Minute
	// longestRun bounds a second run whose step's time is not known.
	longestRun = 30 * time.Minute
)

// Count reports on every test runner among a finished job's calls, in their order. It works in sandboxes
// of its own, from the state after each step, so the job must have run with [runner.Options.Snapshots].
func Count(ctx context.Context, w *runner.Workspace, result *runner.Result, calls []*watch.Call, tests []Test) ([]Report, error) {
	return new(Watcher).Count(ctx, w, result, calls, tests)
}

func readAfterSteps(ctx context.Context, w *runner.Workspace, result *runner.Result, chosen []*choice, declared *index) error {
	var steps []int
	for _, c := range chosen {
		steps = append(steps, c.Call.Step)
	}
	return w.VisitAfter(ctx, result, slices.Compact(steps), func(m *runner.Machine, step int) error {
		for _, c := range chosen {
			if c.Call.Step != step {
				continue
			}
			if err := c.read(ctx, m, declared, slowdown*result.Steps[step].Duration+spareTime); err != nil {
				return err
			}
		}
		return nil
	})
}

// Read is [Count] in a live machine, for the calls of a step that has just run. It may run the tests again there.
func Read(ctx context.Context, m *runner.Machine, calls []*watch.Call, tests []Test) ([]Report, error) {
	declared := newIndex(tests)
	chosen := choose(calls, declared)
	for _, c := range chosen {
		if err := c.read(ctx, m, declared, longestRun); err != nil {
			return nil, err
		}
	}
	return reportsOf(chosen), nil
}

// Rerun runs a test runner's call with other words, such as those that pick some tests, and reports on that run.
// Nothing is run, and the report is missed, for a runner that can be counted only from a watched job.
func Rerun(ctx context.Context, m *runner.Machine, call *watch.Call, command watch.Command, tests []Test) (Report, error) {
	changed := *call
	changed.Argv, changed.Code = command.Argv, sandbox.UnknownCode
	c := &choice{Report: Report{Call: &changed}, runner: runnerOf(&changed), launcher: &changed}
	if c.runner == nil || c.runner.readsFirstRun {
		return Report{Call: call, Missed: "it can be counted only as part of a job"}, nil
	}
	err := c.read(ctx, m, newIndex(tests), cmp.Or(command.Timeout, longestRun))
	return c.Report, err
}

func (c *choice) read(ctx context.Context, m *runner.Machine, declared *index, timeout time.Duration) error {
	if c.runner == nil {
		return nil
	}
	ran, err := c.report(ctx, m, timeout)
	if err == nil {
		c.take(ran, declared, m.Path("."))
	}
	return err
}

func (c *choice) report(ctx context.Context, m *runner.Machine, timeout time.Duration) (run, error) {
	r := &reading{choice: c, machine: m, timeout: timeout}
	if err := r.prepare(ctx); err != nil {
		return run{}, err
	}
	return c.runner.read(ctx, r)
}

func (c *choice) take(ran run, declared *index, root string) {
	c.Results, c.Ran, c.Missed = declared.fold(ran.cases, c.runner.match, root), ran.count(), ran.missed
}

func reportsOf(chosen []*choice) (reports []Report) {
	for _, c := range chosen {
		// A build tool is asked whatever its goals are called, but only one that tests is reported.
		if isTestCall(c.Call) || len(c.Results) > 0 || c.runner == nil || !c.runner.builds {
			reports = append(reports, c.Report)
		}
	}
	return reports
}
