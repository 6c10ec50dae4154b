package testcount

import (
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// Watcher is a [watch.Watcher] that also reads the reports of build tools as each step ends. Gradle leaves
// its daemon running, so its step has no snapshot after it, and [Count] alone would have to run that step again.
type Watcher struct {
	watch.Watcher
	kept map[*watch.Call]keptRun
}

// A keptRun is a report that was read while the job ran. root is the repository's folder in that sandbox.
type keptRun struct {
	run
	root string
}

// Hooks connects the watcher to a run.
func (w *Watcher) Hooks() runner.Hooks {
	hooks := w.Watcher.Hooks()
	collect := hooks.After
	hooks.After = func(ctx context.Context, m *runner.Machine, step int, result *runner.StepResult) error {
		before := len(w.Calls)
		if err := collect(ctx, m, step, result); err != nil {
			return err
		}
		w.keepReports(ctx, m, w.Calls[before:])
		return nil
	}
	return hooks
}

func (w *Watcher) keepReports(ctx context.Context, m *runner.Machine, calls []*watch.Call) {
	if w.kept == nil {
		w.kept = map[*watch.Call]keptRun{}
	}
	for _, c := range choose(calls, newIndex(nil)) {
		if c.runner == nil || !c.runner.builds {
			continue
		}
		// What cannot be read now is left to Count, and must not end the job.
		if ran, err := c.report(ctx, m, 0); err == nil {
			w.kept[c.Call] = keptRun{ran, m.Path(".")}
		}
	}
}

// Count is [Count] for some or all of the watcher's calls.
func (w *Watcher) Count(ctx context.Context, ws *runner.Workspace, result *runner.Result, calls []*watch.Call, tests []Test) ([]Report, error) {
	declared := newIndex(tests)
	chosen := choose(calls, declared)
	unread := slices.DeleteFunc(slices.Clone(chosen), func(c *choice) bool {
		kept, isKept := w.kept[c.Call]
		if isKept && c.runner != nil {
			c.take(kept.run, declared, kept.root)
		}
		return isKept || c.runner == nil
	})
	if err := readAfterSteps(ctx, ws, result, unread, declared); err != nil {
		return nil, err
	}
	return reportsOf(chosen), nil
}
