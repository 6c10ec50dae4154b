package jobs

import (
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Evolution needs five tries to retire a kind of fault, and three to promote a variant.
const historyPerLane = 20

// baseHistory holds nothing that a pull request's code made, since other pull
// requests reuse the attack on a base.
func (w *Workers) baseHistory(ctx context.Context, task *store.Task) ([]*record.Run, error) {
	return w.history(ctx, task, "", store.BranchLane(task.Repo.DefaultBranch))
}

// headHistory adds the lane's own attacks, and the one on the base.
func (w *Workers) headHistory(ctx context.Context, task *store.Task, baseRun string) ([]*record.Run, error) {
	return w.history(ctx, task, baseRun, store.BranchLane(task.Repo.DefaultBranch), task.Lane())
}

// history clears the Inputs of each job whose results must not be reused. Its
// experiments still count towards fitness.
func (w *Workers) history(ctx context.Context, task *store.Task, baseRun string, lanes ...string) ([]*record.Run, error) {
	past, err := w.Store.History(ctx, task.Repo.ID, lanes, historyPerLane, baseRun)
	var runs []*record.Run
	for _, attack := range past {
		for i, job := range attack.Run.Jobs {
			if afresh(task) && attack.Run.ID != baseRun || attack.Event != task.Event && partlySkipped(job) {
				attack.Run.Jobs[i].Inputs = ""
			}
		}
		runs = append(runs, attack.Run)
	}
	return runs, err
}

// afresh reports whether a task is there to see what changed outside the repository.
func afresh(task *store.Task) bool { return task.Rerun || task.Scheduled }

// partlySkipped reports whether a job might do more on another event.
func partlySkipped(job record.Job) bool {
	return job.Conclusion == record.JobSkipped || slices.ContainsFunc(job.Steps, func(s record.Step) bool { return s.Conclusion == record.JobSkipped })
}
