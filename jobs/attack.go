package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/riverqueue/river"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const groupWait = 5 // times the pace

// attackShortcut returns the attack's result if it needs no sandbox, or nil.
func (w *Workers) attackShortcut(ctx context.Context, task *store.Task, c *change, audit *record.Run) (*store.Result, error) {
	if len(audit.Files) == 0 {
		return &store.Result{Conclusion: store.Skipped, Title: "No pipeline to attack", Summary: "No pipeline file could be read at this commit."}, nil
	}
	if task.Event == store.MergeGroup {
		if result, err := w.groupResult(ctx, task, c.mirror, c.base); result != nil || err != nil && !errors.Is(err, errStillAttacking) {
			return result, err
		}
	}
	if c.base == "" {
		return nil, nil
	}
	if affected, err := engine.AffectsJobs(ctx, c.mirror.Dir, c.base, c.head); affected || err != nil {
		return nil, err
	}
	result := &store.Result{Conclusion: store.Skipped, Title: "No job's inputs changed", Summary: "This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}
	// What was proved of the base still holds, and must stay in the SARIF.
	_, earlier, err := w.newestResult(ctx, task.Repo, c.base, record.KindAttack, func(t *store.Task) bool { return t.Event == store.Push })
	if earlier != nil {
		result.Run = earlier.Run
	}
	return result, err
}

// newestResult finds the newest matching task on a commit, and its result of one
// kind. Either may be nil.
func (w *Workers) newestResult(ctx context.Context, repo forge.Repo, commit string, kind record.Kind, match func(*store.Task) bool) (*store.Task, *store.Result, error) {
	tasks, err := w.Store.TasksAt(ctx, repo.ID, commit)
	i := slices.IndexFunc(tasks, match)
	if i < 0 {
		return nil, nil, err
	}
	checks, err := w.Store.Checks(ctx, tasks[i])
	return tasks[i], checks.Result(kind), err
}

// attack compares the attacks on a commit and its base.
func (w *Workers) attack(ctx context.Context, task *store.Task, job *river.Job[attackArgs]) error {
	commits := slices.DeleteFunc([]string{task.Commit, job.Args.Base}, func(commit string) bool { return commit == "" })
	mirror, err := w.Forge.Fetch(ctx, task.Repo, commits...)
	if err != nil {
		return err
	}
	if task.Event == store.MergeGroup {
		switch result, err := w.groupResult(ctx, task, mirror, job.Args.Base); {
		case errors.Is(err, errStillAttacking):
			return river.JobSnooze(groupWait * w.Pace)
		case err != nil:
			return err
		case result != nil:
			return w.finish(ctx, task, record.KindAttack, *result, nil)
		}
	}
	result, err := w.attackBoth(ctx, task, request(task, mirror, job.Args.Base, job.Args.Settings))
	if err != nil {
		return err
	}
	if err := w.judgeAttack(ctx, task, result, job.Args.Settings); err != nil {
		return err
	}
	return w.finish(ctx, task, record.KindAttack, *result, nil)
}

// request describes a task's commit to the engine. Its caches are the lane's own.
func request(task *store.Task, mirror forge.Mirror, base string, settings config.Repo) engine.Request {
	return engine.Request{
		Kind:       record.KindAttack,
		Source:     engine.Source{Dir: mirror.Dir, Commit: task.Commit},
		Repository: task.Repo.FullName(),
		CacheScope: CacheScope(task.Repo, task.Lane()),
		Settings:   settings,
		Trigger:    engine.Trigger{Event: task.Event, Branch: task.Branch, BaseBranch: task.BaseBranch, BaseCommit: base, Number: task.Pull},
	}
}

// CacheScope names the build caches of one lane of one repository.
func CacheScope(repo forge.Repo, lane string) string {
	return fmt.Sprintf("%s#%d/%s", repo.FullName(), repo.ID, lane)
}

// attackBoth returns a result that so far only names its records.
func (w *Workers) attackBoth(ctx context.Context, task *store.Task, head engine.Request) (*store.Result, error) {
	run, err := w.attackOnce(ctx, task, head)
	if err != nil {
		return nil, err
	}
	result := &store.Result{Run: run.ID}
	if head.Trigger.BaseCommit == "" || gotNowhere(run) {
		return result, nil
	}
	// The base gets the same event, or jobs that only one side runs would look
	// new. It writes the base branch's caches, so it hears nothing of the head.
	base := head
	base.Source.Commit = head.Trigger.BaseCommit
	if task.BaseBranch != "" {
		base.Trigger.Branch, base.CacheScope = task.BaseBranch, CacheScope(task.Repo, store.BranchLane(task.BaseBranch))
	}
	if run, err = w.attackOnce(ctx, task, base); err != nil {
		return nil, err
	}
	result.BaseRun = run.ID
	return result, nil
}

// attackOnce reuses a like attack on the same commit, unless a person asked again.
func (w *Workers) attackOnce(ctx context.Context, task *store.Task, request engine.Request) (*record.Run, error) {
	settings, err := json.Marshal(request.Settings)
	if err != nil {
		return nil, err
	}
	commit, key := request.Source.Commit, record.Fingerprint(request.CacheScope, request.Trigger.Event, string(settings))
	if !task.Rerun {
		if run, err := w.Store.ReusableRun(ctx, task.Repo.ID, commit, key); run != nil || err != nil {
			return run, err
		}
	}
	run, err := w.execute(ctx, task, request)
	if err != nil {
		return nil, err
	}
	if run.Score != nil && run.Score.Partial || gotNowhere(run) {
		key = "" // another try may get further
	}
	return run, w.Store.SaveRun(ctx, task.Repo.ID, run, key)
}

func (w *Workers) execute(ctx context.Context, task *store.Task, request engine.Request) (*record.Run, error) {
	run, err := w.Engine.Execute(ctx, request)
	if err != nil {
		return nil, err
	}
	// A run that was cut short says "inconclusive", which must not be stored as its verdict.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	zerolog.Ctx(ctx).Info().Str("run", run.ID).Msgf("Finished the %s of %s", request.Kind, markdown.Short(request.Source.Commit))
	return w.adopt(task, request.Source.Commit, run), nil
}

// gotNowhere reports whether an attack had experiments and settled none, as when
// its jobs are red. There is then nothing to compare.
func gotNowhere(run *record.Run) bool { return len(run.Experiments) > 0 && !conclusive(run) }

func conclusive(run *record.Run) bool {
	return slices.ContainsFunc(run.Experiments, func(e record.Experiment) bool { return e.Verdict != record.Inconclusive })
}

// judgeAttack fills in a result. Static findings are the audit's to fail on.
func (w *Workers) judgeAttack(ctx context.Context, task *store.Task, result *store.Result, settings config.Repo) error {
	checks, err := w.Store.Checks(ctx, task)
	if err != nil {
		return err
	}
	compared, err := w.comparison(ctx, checks.Result(record.KindAudit), result)
	if err != nil {
		return err
	}
	compared.Findings, compared.Fixed = proved(compared.Findings), proved(compared.Fixed)
	result.Summary = markdown.Attack(compared, w.origin(task))
	result.Annotations = annotations(compared.Findings, nil)
	switch passed, reason := compared.Gate(settings.FailBelow); {
	case !conclusive(compared):
		result.Conclusion, result.Title = store.Neutral, markdown.Tally(compared.Experiments)
	case passed:
		result.Conclusion, result.Title = store.Success, markdown.Tally(compared.Experiments)
	default:
		result.Conclusion, result.Title = store.Failure, capitalised(reason)
	}
	return nil
}

func proved(findings []record.Finding) []record.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f record.Finding) bool { return f.Evidence != record.Proved })
}

// comparison sets everything known of a task's commit against its base. attack may be nil.
func (w *Workers) comparison(ctx context.Context, audit, attack *store.Result) (*record.Run, error) {
	if attack == nil || attack.Conclusion == store.Skipped {
		attack = &store.Result{}
	}
	head, err := w.everything(ctx, audit.Run, attack.Run)
	if err != nil || audit.BaseRun == "" {
		return head, err
	}
	base, err := w.everything(ctx, audit.BaseRun, attack.BaseRun)
	if err != nil {
		return nil, err
	}
	return engine.Compare(base, head), nil
}

// everything joins an audit, which alone has the online rules, with what an
// attack proved. A proved finding takes the place of its static twin.
func (w *Workers) everything(ctx context.Context, auditID, attackID string) (*record.Run, error) {
	run, err := w.Store.Run(ctx, auditID)
	if err != nil || attackID == "" {
		return run, err
	}
	attack, err := w.Store.Run(ctx, attackID)
	if err != nil {
		return nil, err
	}
	proofs := proved(attack.Findings)
	run.Findings = append(slices.DeleteFunc(run.Findings, func(f record.Finding) bool {
		return slices.ContainsFunc(proofs, func(p record.Finding) bool {
			return p.Fingerprint == f.Fingerprint || p.Rule == f.Rule && p.File == f.File && p.Line == f.Line
		})
	}), proofs...)
	record.SortFindings(run.Findings)
	run.Kind, run.Experiments = record.KindAttack, attack.Experiments
	run.Score = record.ScoreOf(run.Findings, run.Experiments)
	run.Score.Partial = run.Score.Partial || attack.Score != nil && attack.Score.Partial
	return run, nil
}
