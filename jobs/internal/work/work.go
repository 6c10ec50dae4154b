// Package work does what each kind of task is for, in a file for each kind. It never writes to
// GitHub: it stores a result and enqueues its publishing, so a failed write repeats no sandbox work.
package work

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// SandboxTimeout bounds one job of sandbox work.
const SandboxTimeout = time.Hour

// maxSkippedPushes is how far back a push looks for a commit whose checks were not cancelled.
const maxSkippedPushes = 50

// Worker is the App's [task.Worker].
type Worker struct {
	Store    *store.Store
	Queue    *queue.Queue
	Forge    *forge.Forge
	Runner   *Runner
	Redactor *record.Redactor
	// DailyAttacks is how many commits of one installation are attacked in any 24 hours.
	DailyAttacks int
	// DailyProofs is how many have their tests checked.
	DailyProofs int
	Waits       timescale.Factor
}

var _ task.Worker = (*Worker)(nil)

func (w *Worker) fetchChange(ctx context.Context, t *task.Task) (*policy.Change, error) {
	if t.Event != task.Push {
		return policy.FetchProposal(ctx, w.Forge, t)
	}
	earlier, err := w.lastJudged(ctx, t)
	if err != nil {
		return nil, err
	}
	return policy.FetchPush(ctx, w.Forge, t, earlier)
}

// lastJudged returns the commit to compare a push with. It passes over the pushes
// whose work was cancelled, so that what they changed is still audited and attacked.
func (w *Worker) lastJudged(ctx context.Context, t *task.Task) (string, error) {
	isEarlierPush := func(other *task.Task) bool { return other.Event == task.Push && !other.Scheduled && other.ID < t.ID }
	base := t.Before
	for range maxSkippedPushes {
		earlier, err := w.Store.TasksAt(ctx, t.Repo.ID, base)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(earlier, isEarlierPush)
		if i < 0 || !earlier[i].Superseded {
			break
		}
		base = earlier[i].Before
	}
	return base, nil
}

// awaitApproval returns the result of a check that must wait for a maintainer, or nil if its work may run.
func (w *Worker) awaitApproval(ctx context.Context, t *task.Task, check record.Kind) (*task.Result, error) {
	if trusted, err := w.isTrusted(ctx, t); trusted || err != nil {
		return nil, err
	}
	return &task.Result{
		Conclusion: task.CheckOf(check).IfUnapproved, Title: "Waiting for a maintainer", Button: task.RunButton,
		Summary: "This pull request comes from a fork, and its author has no write access, so none of its code has been run. " +
			"Someone with write access can press **Run in the sandbox** above. That approves this commit only: a new push waits again.",
	}, nil
}

// isTrusted reports whether a task's code may run in a sandbox. An approval is of one commit in one pull request.
func (w *Worker) isTrusted(ctx context.Context, t *task.Task) (bool, error) {
	if !t.IsFromFork() {
		return true, nil
	}
	others, err := w.Store.TasksAt(ctx, t.Repo.ID, t.Commit)
	if err != nil {
		return false, err
	}
	approved := slices.ContainsFunc(others, func(other *task.Task) bool { return other.ApprovedBy != "" && other.Lane() == t.Lane() })
	if approved || t.Author == "" {
		return approved, nil
	}
	return w.Forge.CanWrite(ctx, t.Repo, t.Author)
}

// newFix applies the repository's fix policy to a patch.
func (w *Worker) newFix(ctx context.Context, c *policy.Change, patch policy.Patch) (*task.Fix, error) {
	rejected, err := w.Store.RejectedPatches(ctx, c.Task.Repo.ID)
	return c.NewFix(patch, rejected), err
}

// finishWithRun concludes a check, and stores its record and its fix, which may be nil.
func (w *Worker) finishWithRun(ctx context.Context, t *task.Task, result task.Result, run *record.Run, fix *task.Fix) error {
	return w.Queue.Finish(ctx, t, run.Kind, result, func(tx *queue.Tx) error {
		if err := tx.Store.SaveRun(ctx, t, run, ""); err != nil || fix == nil {
			return err
		}
		return tx.Store.SaveFix(ctx, t, fix)
	})
}

// explain words an error for people who read a check.
func (w *Worker) explain(err error) string { return w.Redactor.Text(forge.Explain(err)) }

// isInfrastructureFailure reports whether sandbox work failed for want of a machine
// or a service. It is then the job that failed, and not the repository's code.
func isInfrastructureFailure(err error) bool {
	gitHubFailed := forge.IsRateLimited(err) || forge.IsTransient(err)
	executorFailed := errors.Is(err, executor.ErrUnavailable) || errors.Is(err, executor.ErrBrokenAnswer)
	return gitHubFailed || executorFailed || store.IsUnreachable(err) || errors.Is(err, engine.ErrNoSandbox)
}
