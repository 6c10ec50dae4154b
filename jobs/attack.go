package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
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
	if deserved, err := c.deservesAttack(ctx); err != nil {
		return nil, err
	} else if deserved {
		return w.hold(ctx, task, record.KindAttack)
	}
	result := &store.Result{Conclusion: store.Skipped, Title: "No job's inputs changed", Summary: "This change leaves workflows, scripts, manifests and test set-up alone, so no sandbox was started."}
	// What was proved of the base still holds, and must stay in the SARIF.
	_, earlier, err := w.newestResult(ctx, task.Repo, c.base, record.KindAttack, func(t *store.Task) bool {
		return t.Event == store.Push && (!t.Scheduled || !t.Superseded)
	})
	if earlier != nil {
		result.Run = earlier.Run
	}
	return result, err
}

func (c *change) deservesAttack(ctx context.Context) (bool, error) {
	if c.base == "" {
		return true, nil
	}
	if affected, err := engine.AffectsJobs(ctx, c.mirror.Dir, c.base, c.head); affected || err != nil || c.settings.ThreatModel == "" {
		return affected, err
	}
	changed, err := c.mirror.ChangedFiles(ctx, c.base, c.head)
	return slices.Contains(changed, path.Clean(c.settings.ThreatModel)), err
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
	if claimed, err := w.Store.ClaimAttack(ctx, task, w.DailyAttacks); err != nil {
		return err
	} else if !claimed {
		return w.overCap(ctx, task)
	}
	head := request(task, mirror, job.Args.Base, job.Args.Settings)
	result, err := w.attackBoth(ctx, task, head)
	if err != nil {
		return err
	}
	model, err := w.validate(ctx, task, head)
	if err != nil {
		return err
	}
	if err := w.judgeAttack(ctx, task, result, job.Args.Settings, model); err != nil {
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

// attackBoth returns a result that so far only names its records. The base goes
// first, so that the head can take its results for the jobs that did not change.
func (w *Workers) attackBoth(ctx context.Context, task *store.Task, head engine.Request) (*store.Result, error) {
	baseRun, err := w.attackBase(ctx, task, head)
	if err != nil {
		return nil, err
	}
	if head.History, err = w.headHistory(ctx, task, baseRun); err != nil {
		return nil, err
	}
	run, err := w.attackOnce(ctx, task, head)
	if err != nil {
		return nil, err
	}
	if gotNowhere(run) {
		baseRun = ""
	}
	return &store.Result{Run: run.ID, BaseRun: baseRun}, nil
}

// attackBase returns the ID of the attack on a head's base, or "" if it has none.
// The base gets the same event, or jobs that only one side runs would look new.
// It writes the base branch's caches, so it hears nothing of the head.
func (w *Workers) attackBase(ctx context.Context, task *store.Task, head engine.Request) (id string, err error) {
	base := head
	if base.Source.Commit = head.Trigger.BaseCommit; base.Source.Commit == "" {
		return "", nil
	}
	if task.BaseBranch != "" {
		base.Trigger.Branch, base.CacheScope = task.BaseBranch, CacheScope(task.Repo, store.BranchLane(task.BaseBranch))
	}
	if base.History, err = w.baseHistory(ctx, task); err != nil {
		return "", err
	}
	run, err := w.attackOnce(ctx, task, base)
	if err != nil {
		return "", err
	}
	return run.ID, nil
}

// attackOnce reuses a like attack on the same commit, unless a fresh one is wanted.
func (w *Workers) attackOnce(ctx context.Context, task *store.Task, request engine.Request) (*record.Run, error) {
	settings, err := json.Marshal(request.Settings)
	if err != nil {
		return nil, err
	}
	commit, key := request.Source.Commit, record.Fingerprint(request.CacheScope, request.Trigger.Event, string(settings))
	if !afresh(task) {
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
	return run, w.Store.SaveAttack(ctx, task, run, key)
}

func (w *Workers) execute(ctx context.Context, task *store.Task, request engine.Request) (*record.Run, error) {
	if err := w.allow(ctx, task, &request); err != nil {
		return nil, err
	}
	kinds := task.Kinds()
	watched, stop := w.showProgress(ctx, task, kinds[len(kinds)-1], request.Source.Commit)
	defer stop()
	run, err := w.Engine.Execute(forge.WithRepo(watched, task.Repo), request)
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
