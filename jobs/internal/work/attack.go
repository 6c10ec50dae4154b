package work

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/internal/results"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// resultWithoutAttack returns the attack check's result if it needs no sandbox, or nil.
func (w *Worker) resultWithoutAttack(ctx context.Context, c *policy.Change, audit *record.Run) (*task.Result, error) {
	t := c.Task
	if len(audit.Files) == 0 {
		return &task.Result{Conclusion: task.Skipped, Title: "No pipeline to attack", Summary: "No pipeline file could be read at this commit."}, nil
	}
	reused, err := w.groupResult(ctx, c)
	if err != nil && !errors.Is(err, errStillAttacking) {
		return nil, err
	}
	if reused != nil {
		return reused, nil
	}
	last, err := w.Store.LastAttack(ctx, t.Repo.ID, task.BranchLane(t.Repo.DefaultBranch))
	if err != nil {
		return nil, err
	}
	needed, err := c.NeedsAttack(ctx, last)
	if err != nil {
		return nil, err
	}
	if needed {
		return w.awaitApproval(ctx, t, record.KindAttack)
	}
	result := &task.Result{
		Conclusion: task.Skipped, Title: "No job's inputs changed",
		Summary: "This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started.",
	}
	// What was proved of the base still holds, and must stay in the SARIF.
	_, earlier, err := w.newestAttack(ctx, t.Repo, c.Base, func(other *task.Task) bool {
		cancelledByPush := other.Scheduled && other.Superseded
		return other.Event == task.Push && !cancelledByPush
	})
	if earlier != nil {
		result.Run = earlier.Run
	}
	return result, err
}

// newestAttack finds the newest matching task on a commit, and its attack's result. Either may be nil.
func (w *Worker) newestAttack(ctx context.Context, repo task.Repo, commit string, match func(*task.Task) bool) (*task.Task, *task.Result, error) {
	tasks, err := w.Store.TasksAt(ctx, repo.ID, commit)
	i := slices.IndexFunc(tasks, match)
	if i < 0 {
		return nil, nil, err
	}
	checks, err := w.Store.Checks(ctx, tasks[i])
	return tasks[i], checks.Result(record.KindAttack), err
}

// Attack compares the attacks on a commit and its base, which is "" if it has none.
func (w *Worker) Attack(ctx context.Context, t *task.Task, base string, settings config.Repo) error {
	commits := slices.DeleteFunc([]string{t.Commit, base}, func(commit string) bool { return commit == "" })
	mirror, err := w.Forge.Fetch(ctx, t.Repo, commits...)
	if err != nil {
		return err
	}
	c := &policy.Change{Task: t, Mirror: mirror, Base: base, Settings: settings}
	switch reused, err := w.groupResult(ctx, c); {
	case errors.Is(err, errStillAttacking):
		return river.JobSnooze(w.Waits.Of(groupPoll))
	case err != nil:
		return err
	case reused != nil:
		return w.Queue.Finish(ctx, t, record.KindAttack, *reused, nil)
	}
	withinCap, err := w.Store.ClaimSandbox(ctx, t, w.DailyAttacks)
	if err != nil {
		return err
	}
	if !withinCap {
		return w.finishOverCap(ctx, t)
	}
	result, err := w.attackResult(ctx, c)
	if err != nil {
		return err
	}
	return w.Queue.Finish(ctx, t, record.KindAttack, result, nil)
}

func (w *Worker) attackResult(ctx context.Context, c *policy.Change) (task.Result, error) {
	baseRun, headRun, err := w.attackBoth(ctx, c)
	if err != nil {
		return task.Result{}, err
	}
	threats, err := w.validateThreats(ctx, c)
	if err != nil {
		return task.Result{}, err
	}
	checks, err := w.Store.Checks(ctx, c.Task)
	if err != nil {
		return task.Result{}, err
	}
	compared, err := results.Compared(ctx, w.Store, checks.Result(record.KindAudit), &task.Result{Run: headRun, BaseRun: baseRun})
	if err != nil {
		return task.Result{}, err
	}
	result := c.AttackResult(compared, threats, policy.Origin(w.Forge, c.Task))
	result.Run, result.BaseRun = headRun, baseRun
	return result, nil
}

// attackBoth returns the IDs of the runs to compare. The base goes first, so that
// the head can take its results for the jobs that did not change.
func (w *Worker) attackBoth(ctx context.Context, c *policy.Change) (baseRun, headRun string, err error) {
	t := c.Task
	defaultBranch := task.BranchLane(t.Repo.DefaultBranch)
	request := c.Request(record.KindAttack)
	if c.Base != "" {
		// Other pull requests reuse the attack on a base, so its history has nothing that a pull request's code made.
		base, err := w.attackOnce(ctx, t, c.BaseAttack(), "", defaultBranch)
		if err != nil {
			return "", "", err
		}
		baseRun, request.Base = base.ID, base
	}
	head, err := w.attackOnce(ctx, t, request, baseRun, defaultBranch, t.Lane())
	if err != nil {
		return "", "", err
	}
	if policy.SettledNothing(head) {
		return "", head.ID, nil
	}
	return baseRun, head.ID, nil
}

// attackOnce reuses a like attack on the same commit. A new attack builds on baseRun and on the history of the lanes.
func (w *Worker) attackOnce(ctx context.Context, t *task.Task, request engine.Request, baseRun string, lanes ...task.Lane) (*record.Run, error) {
	key, err := reuseKey(request)
	if err != nil {
		return nil, err
	}
	// An attack that was set against another base answers another question, but serves as a base itself.
	stored, err := w.Runner.reusableRun(ctx, t, request.Source.Commit, key)
	fits := stored != nil && (request.Base == nil || stored.Plan != nil && stored.Plan.BaseCommit == request.Base.Commit)
	if fits || err != nil {
		return stored, err
	}
	if request.History, err = w.history(ctx, t, baseRun, lanes); err != nil {
		return nil, err
	}
	run, err := w.Runner.run(ctx, t, request)
	if err != nil {
		return nil, err
	}
	if run.CutShort() || policy.SettledNothing(run) {
		key = "" // not for reuse, since another try may get further
	}
	return run, w.Store.SaveAttack(ctx, t, run, key)
}

// reuseKey is the same for requests on one commit that would see the same.
func reuseKey(request engine.Request) (string, error) {
	settings, err := json.Marshal(request.Settings)
	return record.Fingerprint(request.CacheScope, request.Trigger.Event, string(settings)), err
}

// history returns earlier attacks, marked where a job's results must not be reused.
func (w *Worker) history(ctx context.Context, t *task.Task, baseRun string, lanes []task.Lane) ([]*record.Run, error) {
	history, err := w.Store.History(ctx, t.Repo.ID, lanes, baseRun)
	for _, past := range history {
		// The attack on the base was made for this task, so it is fresh enough.
		tooOld := t.WantsFreshRuns() && past.ID != baseRun
		past.ForbidReuse(func(record.Job) bool { return tooOld })
	}
	return history, err
}

// validateThreats runs the threat model, if there is one. If that cannot be run, the attack keeps its result.
func (w *Worker) validateThreats(ctx context.Context, c *policy.Change) (policy.ThreatVerdicts, error) {
	if c.Settings.ThreatModel == "" {
		return policy.ThreatVerdicts{}, nil
	}
	run, err := w.Runner.run(ctx, c.Task, c.Request(record.KindValidate))
	if err != nil {
		return policy.ThreatVerdicts{Problem: "No threat was judged: " + w.explain(err)}, ctx.Err()
	}
	return policy.ThreatVerdicts{Threats: run.Threats}, w.Store.SaveRun(ctx, c.Task, run, "")
}

// finishOverCap concludes an attack that the daily cap leaves no room for.
func (w *Worker) finishOverCap(ctx context.Context, t *task.Task) error {
	result := task.Result{
		Conclusion: task.Neutral, Title: "Not attacked: the daily cap is used up",
		Summary: fmt.Sprintf("This installation has had its %s in the last 24 hours, so no sandbox was started and nothing is known "+
			"about this commit from this check. The server's operator sets the cap with `PIPEPROOF_DAILY_ATTACKS`.", markdown.Count(w.DailyAttacks, "attack")),
	}
	if t.Event != task.Push {
		result.Summary += " Re-run the check later."
		return w.Queue.Finish(ctx, t, record.KindAttack, result, nil)
	}
	result.Summary += " The branch will be attacked once there is room."
	return w.Queue.Finish(ctx, t, record.KindAttack, result, func(tx *queue.Tx) error { return tx.Store.ScheduleAttack(ctx, t.Repo.ID, 0) })
}
