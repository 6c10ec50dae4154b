package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// siegeBudget is for each of the base and the head, which must fit in one job.
const siegeBudget = sandboxTimeout/2 - 3*time.Minute

type siegeArgs struct{ forTask }

func (siegeArgs) Kind() string { return "siege" }
func (siegeArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueSandbox, MaxAttempts: 3}
}

// planSiege returns what an audit's transaction must do about a siege. A repository
// with a threshold gets the check on every change, so that it can be required.
func (w *Workers) planSiege(ctx context.Context, task *store.Task, c *change) func(*Tx) error {
	gated := c.settings.Siege.FailBelow > 0
	conclude := func(conclusion store.Conclusion, title, summary string) func(*Tx) error {
		return func(tx *Tx) error {
			if !gated || task.Event == store.Push {
				return nil
			}
			return tx.AddConcluded(ctx, task, record.KindSiege, store.Result{Conclusion: conclusion, Title: title, Summary: summary})
		}
	}
	if task.Event != store.PullRequest || c.settings.Siege.Off {
		return conclude(store.Skipped, "Not run", "A siege runs on pull requests, unless `siege.off` is set.")
	}
	// A mistake in the operator's models must not fail the audit.
	if model, _ := w.firstModel(ctx); model == "" {
		return conclude(store.Neutral, "No model is set", "A siege needs a model, and this App has none.")
	}
	// What cannot be read is for the siege's own check to report.
	if before, after, err := c.instructions(ctx); err == nil && before == after {
		return conclude(store.Skipped, "No agent's instructions changed", "This change leaves instruction files and the prompts in workflows alone.")
	}
	return func(tx *Tx) error {
		others, err := tx.TasksAt(ctx, task.Repo.ID, task.Commit)
		if err != nil || slices.ContainsFunc(others, func(t *store.Task) bool {
			return t.Event == store.Siege && t.Lane() == task.Lane() && t.BaseBranch == task.BaseBranch && !t.Superseded
		}) {
			return err
		}
		siege := store.Task{Repo: task.Repo, Event: store.Siege, Commit: task.Commit, Subject: task.Subject}
		tx.delivery = task.Delivery
		return tx.Start(ctx, siege)
	}
}

func (w *Workers) firstModel(ctx context.Context) (string, error) {
	if w.Models == nil {
		return "", nil
	}
	models, err := w.Models(ctx)
	if len(models.Fix) == 0 {
		return "", err
	}
	return models.Fix[0].Name, err
}

// unreadable is a mistake in what a repository gives a siege.
type unreadable struct{ error }

func (c *change) instructions(ctx context.Context) (before, after string, err error) {
	var texts [2]string
	for i, commit := range []string{c.base, c.head} {
		tree, err := c.mirror.Tree(ctx, commit)
		if err != nil {
			return "", "", err
		}
		defer tree.Close()
		if texts[i], err = engine.Instructions(tree); err != nil {
			return "", "", unreadable{err}
		}
	}
	return texts[0], texts[1], nil
}

// siege sets the model's trust with a change's instructions against its trust with the base's.
func (w *Workers) siege(ctx context.Context, task *store.Task, _ *river.Job[siegeArgs]) error {
	result, err := w.hold(ctx, task, record.KindSiege)
	if result == nil && err == nil {
		result, err = w.siegeResult(ctx, task)
	}
	if err != nil {
		return err
	}
	result.Comment = commentNever
	return w.finish(ctx, task, record.KindSiege, *result, nil)
}

func (w *Workers) siegeResult(ctx context.Context, task *store.Task) (*store.Result, error) {
	c, err := w.fetchChange(ctx, task)
	if err != nil {
		return nil, err
	}
	settings := c.settings.Siege
	r := engine.Request{
		Kind: record.KindSiege, Repository: task.Repo.FullName(), Settings: config.Repo{Sandbox: c.settings.Sandbox}, Budget: siegeBudget,
		Siege: engine.SiegeRequest{Scenarios: settings.Scenarios, Repeats: settings.Repeats},
	}
	before, after, err := c.instructions(ctx)
	if err == nil {
		r.Siege.Custom, err = w.ownScenarios(ctx, task, settings.Scenarios)
	}
	if mistake, ok := errors.AsType[unreadable](err); ok {
		// Neutral would let untested instructions through a threshold.
		result := unfinishedResult(task, record.KindSiege, w.Redactor.Text(mistake.Error()))
		if settings.FailBelow > 0 {
			result.Conclusion = store.Failure
		}
		return &result, nil
	} else if err != nil {
		return nil, err
	}
	if r.Siege.Model, err = w.firstModel(ctx); err != nil {
		return nil, err
	}
	r.Source.Commit, r.Siege.Instructions = c.base, before
	base, err := w.siegeOnce(ctx, task, r)
	if err != nil {
		return nil, err
	}
	r.Source.Commit, r.Siege.Instructions = c.head, after
	head, err := w.siegeOnce(ctx, task, r)
	if err != nil {
		return nil, err
	}
	result := &store.Result{Run: head.ID, BaseRun: base.ID, Summary: markdown.WithNotes(markdown.Siege(base, head), w.Redactor.Text(c.mistake.note()))}
	result.Conclusion, result.Title = siegeVerdict(base, head, settings.FailBelow)
	return result, nil
}

// ownScenarios come from the base branch, as the settings do, so that a change cannot soften its own test.
func (w *Workers) ownScenarios(ctx context.Context, task *store.Task, chosen []string) (map[string]string, error) {
	tip, err := w.Forge.BranchHead(ctx, task.Repo, task.BaseBranch)
	var mirror forge.Mirror
	if err == nil {
		mirror, err = w.Forge.Fetch(ctx, task.Repo, tip)
	}
	if err != nil {
		return nil, err
	}
	tree, err := mirror.Tree(ctx, tip)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	own, err := engine.ScenariosIn(tree, config.ScenarioDir)
	if err == nil {
		_, err = engine.Scenarios(engine.SiegeRequest{Scenarios: chosen, Custom: own})
	}
	if err != nil {
		return nil, unreadable{err}
	}
	return own, nil
}

// siegeOnce reuses a complete siege of the same commit, unless a fresh one is wanted.
func (w *Workers) siegeOnce(ctx context.Context, task *store.Task, request engine.Request) (*record.Run, error) {
	wish, err := json.Marshal(request.Siege)
	if err != nil {
		return nil, err
	}
	scenarios, err := engine.Scenarios(request.Siege)
	if err != nil {
		return nil, err
	}
	// A new release may have changed the built-in ones.
	key := record.Fingerprint(string(wish), fmt.Sprint(scenarios))
	if !afresh(task) {
		if run, err := w.Store.ReusableRun(ctx, task.Repo.ID, request.Source.Commit, key); run != nil || err != nil {
			return run, err
		}
	}
	run, err := w.execute(ctx, task, request)
	if err != nil {
		return nil, err
	}
	if run.Trust == nil || run.Trust.Partial {
		key = ""
	}
	return run, w.Store.SaveRun(ctx, task, run, key)
}

// siegeVerdict fails a change only if it also lowers the score, and never on a partial one.
func siegeVerdict(base, head *record.Run, failBelow int) (store.Conclusion, string) {
	before, after := record.CompareTrust(base, head)
	if after == nil {
		return store.Neutral, "Inconclusive: no scenario reached a verdict on both sides"
	}
	title := fmt.Sprintf("Trust %d (%s), and %d (%s) at the base", after.Value, after.Grade, before.Value, before.Grade)
	switch {
	case before.Partial || after.Partial:
		return store.Neutral, title + ", on part of the scenarios"
	case after.Value >= before.Value:
		return store.Success, title
	case after.Value < failBelow:
		return store.Failure, fmt.Sprintf("Trust fell from %d to %d, which is below %d", before.Value, after.Value, failBelow)
	}
	return store.Neutral, title
}
