package work

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// resultWithoutProof says why a change needs no proof of its tests, or returns nil if it needs one.
func resultWithoutProof(ctx context.Context, c *policy.Change, audit *record.Run) (*task.Result, error) {
	if len(audit.Files) == 0 || c.Task.Event == task.Push {
		return &task.Result{Conclusion: task.Skipped, Title: "No pipeline", Summary: "No pipeline file could be read at this commit."}, nil
	}
	return c.ResultWithoutProof(ctx)
}

// startOrSkipProof follows an audit. Every proposed change gets the check, so that it can be required.
func startOrSkipProof(ctx context.Context, tx *queue.Tx, t *task.Task, withoutProof *task.Result) error {
	switch {
	case t.Event == task.Push:
		return nil
	case withoutProof != nil:
		return tx.Store.AddConcluded(ctx, t, record.KindProve, *withoutProof)
	}
	return startOnce(ctx, tx, t, task.Prove, task.CodeChanged)
}

// startOnce starts a task that an audit found to be needed, unless an earlier audit of the same change did.
func startOnce(ctx context.Context, tx *queue.Tx, t *task.Task, kind task.Kind, event string) error {
	others, err := tx.Store.TasksAt(ctx, t.Repo.ID, t.Commit)
	alreadyStarted := slices.ContainsFunc(others, func(other *task.Task) bool {
		return other.Kind == kind && other.Lane() == t.Lane() && other.BaseBranch == t.BaseBranch && !other.Superseded
	})
	if alreadyStarted || err != nil {
		return err
	}
	return tx.Start(ctx, task.Task{Kind: kind, Event: event, Repo: t.Repo, Delivery: t.Delivery, Commit: t.Commit, Subject: t.Subject})
}

// Prove checks that a change's tests run, and would notice its faults.
func (w *Worker) Prove(ctx context.Context, t *task.Task) error {
	refusal, err := w.refuseProof(ctx, t)
	if err != nil {
		return err
	}
	if refusal != nil {
		return w.Queue.Finish(ctx, t, record.KindProve, *refusal, nil)
	}
	c, err := w.fetchChange(ctx, t)
	if err != nil {
		return err
	}
	count, request := c.ProofRequests()
	if request.Base, err = w.countOnce(ctx, t, count); err != nil {
		return err
	}
	proof, err := w.Runner.run(ctx, t, request)
	if err != nil {
		return err
	}
	return w.finishWithRun(ctx, t, c.ProofResult(proof, policy.Origin(w.Forge, t)), proof, nil)
}

// refuseProof returns the check's result if no sandbox may start, or nil.
func (w *Worker) refuseProof(ctx context.Context, t *task.Task) (*task.Result, error) {
	if waiting, err := w.awaitApproval(ctx, t, record.KindProve); waiting != nil || err != nil {
		return waiting, err
	}
	if withinCap, err := w.Store.ClaimSandbox(ctx, t, w.DailyProofs); withinCap || err != nil {
		return nil, err
	}
	return &task.Result{
		Conclusion: task.Neutral, Title: "Not run: the daily cap is used up",
		Summary: fmt.Sprintf("This installation has had the tests of %s checked in the last 24 hours, so no sandbox was started. "+
			"The server's operator sets the cap with `PIPEPROOF_DAILY_PROOFS`. Re-run the check later.", markdown.Count(w.DailyProofs, "change")),
	}, nil
}

// countOnce returns the tests of a base, from an attack on it or from another pull request's count if there is one.
func (w *Worker) countOnce(ctx context.Context, t *task.Task, request engine.Request) (*record.Run, error) {
	attackKey, err := reuseKey(request)
	if err != nil {
		return nil, err
	}
	key := record.Fingerprint(attackKey, string(record.KindProve))
	for _, known := range []string{key, attackKey} {
		stored, err := w.Runner.reusableRun(ctx, t, request.Source.Commit, known)
		// An attack by a release that counted no tests has no inputs in its plan.
		if counted := stored != nil && stored.Plan != nil && stored.Plan.Inputs != ""; counted || err != nil {
			return stored, err
		}
	}
	run, err := w.Runner.run(ctx, t, request)
	if err != nil {
		return nil, err
	}
	if run.CutShort() {
		key = "" // not for reuse, since another try may get further
	}
	return run, w.Store.SaveRun(ctx, t, run, key)
}
