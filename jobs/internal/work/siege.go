package work

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// siegeBudget is for each of the base and the head, which must fit in one job.
const siegeBudget = SandboxTimeout/2 - 3*time.Minute

// resultWithoutSiege says why a change needs no siege, or returns nil if it needs one.
func (w *Worker) resultWithoutSiege(ctx context.Context, c *policy.Change) *task.Result {
	if c.Task.Event != task.PullRequest || c.Settings.Siege.Off {
		return &task.Result{Conclusion: task.Skipped, Title: "Not run", Summary: "A siege runs on pull requests, unless `siege.off` is set."}
	}
	// A mistake in the operator's models must not fail the audit.
	if model, _ := w.Runner.firstModel(ctx); model == "" {
		return &task.Result{Conclusion: task.Neutral, Title: "No model is set", Summary: "A siege needs a model, and this App has none."}
	}
	// Instructions that cannot be read start a siege, whose check reports that.
	before, baseErr := c.Instructions(ctx, c.Base)
	after, headErr := c.Instructions(ctx, c.Task.Commit)
	if baseErr != nil || headErr != nil || before != after {
		return nil
	}
	return &task.Result{
		Conclusion: task.Skipped, Title: "No agent's instructions changed",
		Summary: "This change leaves instruction files and the prompts in workflows alone.",
	}
}

// startOrSkipSiege follows an audit, with the answer of [Worker.resultWithoutSiege].
func startOrSkipSiege(ctx context.Context, tx *queue.Tx, c *policy.Change, withoutSiege *task.Result) error {
	t := c.Task
	if withoutSiege != nil {
		// A repository with a threshold gets the check on every change, so that it can be required.
		mayBeRequired := c.Settings.Siege.FailBelow > 0 && t.Event != task.Push
		if !mayBeRequired {
			return nil
		}
		return tx.Store.AddConcluded(ctx, t, record.KindSiege, *withoutSiege)
	}
	return startOnce(ctx, tx, t, task.Siege, task.InstructionsChanged)
}

// Siege compares how far the model can be trusted with a change's instructions and with its base's.
func (w *Worker) Siege(ctx context.Context, t *task.Task) error {
	waiting, err := w.awaitApproval(ctx, t, record.KindSiege)
	if err != nil {
		return err
	}
	if waiting != nil {
		return w.Queue.Finish(ctx, t, record.KindSiege, *waiting, nil)
	}
	c, err := w.fetchChange(ctx, t)
	if err != nil {
		return err
	}
	result, err := w.siegeBoth(ctx, c)
	if mistake, ok := errors.AsType[policy.UnreadableInput](err); ok {
		result = t.Unfinished(task.CheckOf(record.KindSiege), w.Redactor.Text(mistake.Error()))
		// Neutral would let untested instructions through a threshold.
		if c.Settings.Siege.FailBelow > 0 {
			result.Conclusion = task.Failure
		}
	} else if err != nil {
		return err
	}
	return w.Queue.Finish(ctx, t, record.KindSiege, result, nil)
}

func (w *Worker) siegeBoth(ctx context.Context, c *policy.Change) (task.Result, error) {
	// Both are read first, so that a mistake in the head costs no siege of the base.
	baseRequest, err := c.SiegeRequest(ctx, c.Base)
	if err != nil {
		return task.Result{}, err
	}
	headRequest, err := c.SiegeRequest(ctx, c.Task.Commit)
	if err != nil {
		return task.Result{}, err
	}
	model, err := w.Runner.firstModel(ctx)
	if err != nil {
		return task.Result{}, err
	}
	base, err := w.siegeOnce(ctx, c.Task, baseRequest, model)
	if err != nil {
		return task.Result{}, err
	}
	head, err := w.siegeOnce(ctx, c.Task, headRequest, model)
	if err != nil {
		return task.Result{}, err
	}
	result := task.Result{Run: head.ID, BaseRun: base.ID, Summary: markdown.WithNotes(markdown.Siege(base, head), w.Redactor.Text(c.Mistake.Note()))}
	result.Conclusion, result.Title = policy.SiegeVerdict(base, head, c.Settings.Siege.FailBelow)
	return result, nil
}

// siegeOnce reuses a complete siege of the same commit.
func (w *Worker) siegeOnce(ctx context.Context, t *task.Task, request engine.Request, model string) (*record.Run, error) {
	request.Siege.Model, request.Budget = model, siegeBudget
	asked, err := json.Marshal(request.Siege)
	if err != nil {
		return nil, err
	}
	// The scenarios are part of the key, since a new release may have changed the built-in ones.
	scenarios, err := engine.Scenarios(request.Siege)
	if err != nil {
		return nil, err
	}
	key := record.Fingerprint(string(asked), fmt.Sprint(scenarios))
	if run, err := w.Runner.reusableRun(ctx, t, request.Source.Commit, key); run != nil || err != nil {
		return run, err
	}
	run, err := w.Runner.run(ctx, t, request)
	if err != nil {
		return nil, err
	}
	if run.Trust == nil || run.Trust.Partial {
		key = "" // not for reuse, since another try may get further
	}
	return run, w.Store.SaveRun(ctx, t, run, key)
}
