package work

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// Solve runs an entry of the settings' `tasks`, and stores its accepted patch.
func (w *Worker) Solve(ctx context.Context, t *task.Task) error {
	decline := func(title, summary string) error {
		return w.Queue.Finish(ctx, t, record.KindSolve, task.Result{Conclusion: task.Neutral, Title: title, Summary: summary}, nil)
	}
	waiting, err := w.awaitApproval(ctx, t, record.KindSolve)
	if err != nil {
		return err
	}
	if waiting != nil {
		return w.Queue.Finish(ctx, t, record.KindSolve, *waiting, nil)
	}
	c, err := w.fetchChange(ctx, t)
	if err != nil {
		return err
	}
	wanted, known := c.Settings.Tasks[t.Command.Task]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(c.Settings.Tasks)), ", ")
		summary := markdown.Code(t.Command.Task) + " is not among the `tasks` in `" + config.RepoFile + "` of the base branch. " + markdown.Code(names)
		return decline("There is no such task", markdown.WithNotes(summary, w.Redactor.Text(c.Mistake.Note())))
	}
	request := c.Request(record.KindSolve)
	request.Task, request.Trigger = wanted, engine.Trigger{Branch: t.Branch}
	run, err := w.Runner.run(ctx, t, request)
	if ctx.Err() != nil || isInfrastructureFailure(err) {
		return errors.Join(err, ctx.Err())
	}
	if err != nil {
		return decline("The task could not run", markdown.Text(w.explain(err)))
	}
	result := task.Result{Conclusion: task.Success, Run: run.ID, Summary: markdown.Solved(run.Search)}
	var fix *task.Fix
	switch hasTarget := wanted.Target != nil; {
	case !run.Search.Solves(hasTarget):
		result.Conclusion, result.Title = task.Neutral, "Not solved: "+run.Search.Verdict.String()
	case run.Search.Patch == "":
		result.Title = "The task passes as it is"
	default:
		result.Title = "A verified fix, as a patch"
		if fix, err = w.newFix(ctx, c, policy.Patch{Run: run.ID, Diff: run.Search.Patch, ByModel: true}); err != nil {
			return err
		}
	}
	return w.finishWithRun(ctx, t, result, run, fix)
}
