package work

import (
	"cmp"
	"context"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// Repair tries a failed run's jobs in turn, until one has a verified fix.
func (w *Worker) Repair(ctx context.Context, t *task.Task) error {
	decline := func(conclusion task.Conclusion, title, summary string) error {
		return w.Queue.Finish(ctx, t, record.KindRepair, task.Result{Conclusion: conclusion, Title: title, Summary: summary}, nil)
	}
	if t.Failure == nil {
		return decline(task.Neutral, "Nothing to fix", "No workflow run is known to have failed on this commit. If one has, re-run it, and Pipeproof will see it end.")
	}
	c, err := w.fetchChange(ctx, t)
	if err != nil {
		return err
	}
	maintainerAsked := t.Command != nil
	if !maintainerAsked && !c.Settings.Fixes.Repairs(t.Failure.Workflow) {
		return decline(task.Skipped, "Not a workflow to repair", markdown.Code(t.Failure.Workflow)+" is not among `fixes.workflows` in the settings.")
	}
	waiting, err := w.awaitApproval(ctx, t, record.KindRepair)
	if err != nil {
		return err
	}
	if waiting != nil {
		return w.Queue.Finish(ctx, t, record.KindRepair, *waiting, nil)
	}
	plan, err := c.PlanRepair(ctx, w.Forge, w.Redactor)
	if err != nil {
		return err
	}
	if len(plan.Requests) == 0 {
		return decline(task.Neutral, "No fix: no job failed",
			"The run failed although none of its jobs did, as when the workflow file is not valid. There is nothing to reproduce.")
	}
	return w.runRepairs(ctx, c, plan)
}

func (w *Worker) runRepairs(ctx context.Context, c *policy.Change, plan policy.RepairPlan) error {
	t := c.Task
	fixesToday, err := w.Store.FixesToday(ctx, t)
	if err != nil {
		return err
	}
	history, err := w.Store.PastRepairs(ctx, t)
	if err != nil {
		return err
	}
	whyOnlyDiagnose := c.WhyOnlyDiagnose(fixesToday)
	repairs, err := plan.Run(func(request engine.Request) (*record.Run, error) {
		request.History, request.DiagnoseOnly = history, whyOnlyDiagnose != ""
		return w.repairJob(ctx, t, request)
	})
	if err != nil {
		return err
	}
	result := c.RepairResult(repairs, whyOnlyDiagnose, w.Redactor)
	patch, found := repairs.Patch()
	if !found {
		return w.Queue.Finish(ctx, t, record.KindRepair, result, nil)
	}
	fix, err := w.newFix(ctx, c, patch)
	if err != nil {
		return err
	}
	return w.Queue.Finish(ctx, t, record.KindRepair, result, func(tx *queue.Tx) error { return tx.Store.SaveFix(ctx, t, fix) })
}

func (w *Worker) repairJob(ctx context.Context, t *task.Task, request engine.Request) (*record.Run, error) {
	// A task that is retried does not repeat the jobs that it has finished. A job with a
	// patch is repeated all the same, since the stored record keeps only a patch's UTF-8.
	key := record.Fingerprint(t.Key, request.Job)
	finished, err := w.Store.ReusableRun(ctx, t.Repo.ID, t.Commit, key)
	if err != nil {
		return nil, err
	}
	if finished != nil && finished.Repair.Patch == "" {
		return finished, nil
	}
	run, err := w.Runner.run(ctx, t, request)
	if ctx.Err() != nil || isInfrastructureFailure(err) {
		return nil, cmp.Or(err, ctx.Err())
	}
	// A job that the engine cannot take is inconclusive, and the others still get their turn.
	if err != nil {
		run = record.New(record.KindRepair)
		run.Repair = &record.Repair{Category: record.CategoryUnknown, Reason: err.Error()}
		w.Runner.labelAndRedact(run.Finish(), t, t.Commit)
	}
	run.Repair = cmp.Or(run.Repair, &record.Repair{})
	run.Repair.Job, run.Repair.Workflow = request.Job, request.Workflow
	return run, w.Store.SaveRun(ctx, t, run, key)
}
