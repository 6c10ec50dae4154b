package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const (
	maxRepairedJobs = 3
	noBranchNote    = "No branch is pushed for a fork or for Dependabot. Apply the patch below with `git apply`."
)

// repair tries a failed run's jobs in turn, until one has a verified fix.
func (w *Workers) repair(ctx context.Context, task *store.Task, _ *river.Job[repairArgs]) error {
	if held, err := w.hold(ctx, task, record.KindRepair); err != nil {
		return err
	} else if held != nil {
		return w.finish(ctx, task, record.KindRepair, *held, nil)
	}
	failed, err := w.Forge.FailedJobs(ctx, task.Repo, task.Failure.RunID, task.Failure.Attempt)
	if err != nil {
		return err
	}
	if len(failed) == 0 {
		return w.finish(ctx, task, record.KindRepair, store.Result{
			Conclusion: store.Neutral, Title: "No fix: no job failed",
			Summary: "The run failed although none of its jobs did, as when the workflow file is not valid. There is nothing to reproduce.",
		}, nil)
	}
	c, err := w.fetchChange(ctx, task)
	if err != nil {
		return err
	}
	var last *record.Run
	var repairs []*record.Repair
	var untried []string
	for _, job := range oneLegEach(failed) {
		if len(repairs) == maxRepairedJobs || last != nil && verified(last.Repair) {
			untried = append(untried, job.Name)
			continue
		}
		if last, err = w.repairJob(ctx, task, c, job); err != nil {
			return err
		}
		repairs = append(repairs, last.Repair)
	}
	result := store.Result{
		Conclusion: store.Neutral, Title: "No fix: " + repairs[0].Outcome.String(), Run: last.ID, Comment: c.settings.Comment,
		Summary: markdown.WithNotes(markdown.Repairs(repairs, untried), w.Redactor.Text(c.mistake.note())),
	}
	if !verified(last.Repair) {
		return w.finish(ctx, task, record.KindRepair, result, nil)
	}
	result.Conclusion, result.Title = store.Success, "Found a verified fix"
	return w.finish(ctx, task, record.KindRepair, result, func(tx *Tx) error { return tx.SaveFix(ctx, task, newFix(task, last.Repair)) })
}

func verified(repair *record.Repair) bool {
	return repair.Outcome == record.Verified && repair.Patch != ""
}

// oneLegEach keeps the first failed leg of each matrix, which GitHub names "job (values)".
func oneLegEach(jobs []forge.Job) []forge.Job {
	seen := map[string]bool{}
	return slices.DeleteFunc(jobs, func(job forge.Job) bool {
		name, _, _ := strings.Cut(job.Name, " (")
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
}

func (w *Workers) repairJob(ctx context.Context, task *store.Task, c *change, job forge.Job) (*record.Run, error) {
	log, err := w.Forge.Log(ctx, task.Repo, job)
	if err != nil {
		return nil, err
	}
	r := request(task, c.mirror, c.base, c.settings)
	r.Kind, r.Workflow, r.Job, r.Log = record.KindRepair, task.Failure.Workflow, job.Name, []byte(w.Redactor.Text(string(log)))
	if len(log) == 0 {
		r.Log = nil
	}
	switch task.Failure.Event {
	case store.PullRequest:
		r.Trigger.Event = store.PullRequest
	case store.Push:
		r.Trigger = engine.Trigger{Event: store.Push, Branch: task.Branch}
	default:
		r.Trigger = engine.Trigger{Branch: task.Branch}
	}
	run, err := w.execute(ctx, task, r)
	if ctx.Err() != nil || errors.Is(err, engine.ErrNoSandbox) {
		return nil, cmp.Or(err, ctx.Err())
	}
	// A job that the engine cannot take must not keep the others from their turn.
	if err != nil {
		run = record.New(record.KindRepair)
		run.Repair = &record.Repair{Category: record.CategoryUnknown, Reason: err.Error()}
		run = w.adopt(task, task.Commit, run.Finish())
	}
	run.Repair = cmp.Or(run.Repair, &record.Repair{})
	run.Repair.Job, run.Repair.Workflow = job.Name, task.Failure.Workflow
	return run, w.Store.SaveRun(ctx, task, run, "")
}

// newFix decides whether a patch may be pushed. A branch of the repository runs
// with its secrets, so code that no maintainer chose must not get there.
func newFix(task *store.Task, repair *record.Repair) *store.Fix {
	fix := &store.Fix{State: store.FixReady, Patch: []byte(repair.Patch)}
	const waits = "The patch %s, so it waits until someone with write access presses \"Open the fix\"."
	switch {
	case fromFork(task) || task.Failure.Dependabot:
		fix.State, fix.Note = store.FixOffered, noBranchNote
	case repair.AddsDependency:
		fix.State, fix.Note = store.FixWaiting, fmt.Sprintf(waits, "adds a dependency")
	case repair.Source == "model" || repair.ModelCalls > 0:
		fix.State, fix.Note = store.FixWaiting, fmt.Sprintf(waits, "was written by a model")
	}
	return fix
}
