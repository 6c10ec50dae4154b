package runner

import "context"

// afterFailure is the key of the checkpoint after the step that failed a job.
const afterFailure = -1

// Visit gives work a new sandbox in the state that a run's failed step left. It does
// nothing and returns false without that state, as when the step left a process running.
func (w *Workspace) Visit(ctx context.Context, failed *Result, offline bool, work func(*Machine) error) (bool, error) {
	from := failed.checkpoints[afterFailure]
	if from == nil {
		return false, nil
	}
	j := &jobRun{leg: failed.Leg, options: Options{Offline: offline}}
	if err := j.start(ctx, w, from); err != nil {
		return true, err
	}
	defer j.close()
	return true, work(j.Machine)
}
