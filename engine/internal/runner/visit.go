package runner

import (
	"context"
	"slices"
	"time"
)

// afterFailure is the key of the checkpoint after the step that failed a job.
const afterFailure = -1

// Visit gives work a new sandbox in the state that a run's failed step left. It does
// nothing and returns false without that state, as when the step left a process running.
func (w *Workspace) Visit(ctx context.Context, failed *Result, options Options, work func(*Machine) error) (bool, error) {
	from := failed.checkpoints[afterFailure]
	if from == nil {
		return false, nil
	}
	return true, w.visit(ctx, failed.Leg, from, options, work)
}

// VisitAfter gives work a sandbox in the state after each of some steps of a finished run, which are in order.
// Steps with no snapshot after them, such as those that left a server running, are run again
// without the run's hooks and faults. Work is not called for a step that this second run does not reach.
func (w *Workspace) VisitAfter(ctx context.Context, result *Result, steps []int, work func(m *Machine, step int) error) error {
	first := result.options
	options := Options{Tree: first.Tree, Offline: first.Offline, KeepGoing: first.KeepGoing, Withhold: first.Withhold, CachesOf: first.CachesOf}
	var unkept []int
	for _, step := range steps {
		from := result.checkpoints[step+1]
		if from == nil {
			unkept = append(unkept, step)
			continue
		}
		if err := w.visit(ctx, result.Leg, from, options, func(m *Machine) error { return work(m, step) }); err != nil {
			return err
		}
	}
	if len(unkept) == 0 {
		return nil
	}
	options.Steps = slices.Max(unkept) + 1
	options.Hooks.After = func(_ context.Context, m *Machine, step int, _ *StepResult) error {
		if !slices.Contains(unkept, step) {
			return nil
		}
		return work(m, step)
	}
	_, err := w.Resume(ctx, result, unkept[0], options)
	return err
}

func (w *Workspace) visit(ctx context.Context, leg *Leg, from *checkpoint, options Options, work func(*Machine) error) error {
	j := &jobRun{leg: leg, options: options}
	if err := j.start(ctx, w, from); err != nil {
		return err
	}
	defer j.close()
	j.stepBegan = from.stepBegan
	return work(j.Machine)
}

// StepBegan is when the latest step began. A file that is older was not written by it.
func (m *Machine) StepBegan() time.Time { return m.stepBegan }
