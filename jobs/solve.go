package jobs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

type solveArgs struct{ forTask }

func (solveArgs) Kind() string { return "solve" }
func (solveArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueSandbox, MaxAttempts: 3}
}

// solve runs a task from the settings, and stores its accepted patch.
func (w *Workers) solve(ctx context.Context, task *store.Task, _ *river.Job[solveArgs]) error {
	decline := func(title string, notes ...string) error {
		return w.finish(ctx, task, record.KindSolve, store.Result{Conclusion: store.Neutral, Title: title, Summary: markdown.WithNotes(notes[0], notes[1:]...)}, nil)
	}
	if held, err := w.hold(ctx, task, record.KindSolve); err != nil {
		return err
	} else if held != nil {
		return w.finish(ctx, task, record.KindSolve, *held, nil)
	}
	c, err := w.fetchChange(ctx, task)
	if err != nil {
		return err
	}
	r, name := request(task, c.mirror, c.base, c.settings), task.Command.Task
	wanted, known := c.settings.Tasks[name]
	if !known {
		names := strings.Join(slices.Sorted(maps.Keys(c.settings.Tasks)), ", ")
		return decline("There is no such task", markdown.Code(name)+" is not among the `tasks` in `"+config.RepoFile+"` of the base branch. "+markdown.Code(names),
			w.Redactor.Text(c.mistake.note()))
	}
	r.Kind, r.Task, r.Trigger = record.KindSolve, wanted, engine.Trigger{Branch: task.Branch}
	run, err := w.execute(ctx, task, r)
	if ctx.Err() != nil || notTheRequestsFault(err) {
		return errors.Join(err, ctx.Err())
	} else if err != nil {
		return decline("The task could not run", markdown.Text(w.explain(err)))
	}
	result := store.Result{
		Conclusion: store.Neutral, Title: "Not solved: " + run.Search.Verdict.String(), Run: run.ID, Comment: commentNever, Summary: markdown.Solved(run.Search),
	}
	var fix *store.Fix
	if run.Search.Solves(wanted.Target != nil) {
		if result.Conclusion, result.Title = store.Success, "The task passes as it is"; run.Search.Patch != "" {
			result.Title = "A verified fix, as a patch"
			if fix, err = w.newFix(ctx, task, run, c.settings.Fixes); err != nil {
				return err
			}
		}
	}
	return w.finish(ctx, task, record.KindSolve, result, func(tx *Tx) error {
		if err := tx.SaveRun(ctx, task, run, ""); err != nil || fix == nil {
			return err
		}
		return tx.SaveFix(ctx, task, fix)
	})
}
