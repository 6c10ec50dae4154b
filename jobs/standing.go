package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

// surveyArgs ask for a repository's first audit. It posts nothing and needs no
// sandbox, so a whole organisation has its scores long before its first attacks.
type surveyArgs struct {
	Repo forge.Repo `json:"repository"`
}

func (surveyArgs) Kind() string { return "survey" }
func (surveyArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueAudit, MaxAttempts: 5, Priority: unhurried}
}

// Survey enqueues a repository's first audit.
func (tx *Tx) Survey(ctx context.Context, repo forge.Repo) error {
	return tx.enqueue(ctx, surveyArgs{repo})
}

func (w *Workers) survey(ctx context.Context, job *river.Job[surveyArgs]) error {
	// The task is never stored, so any real one replaces what it finds.
	task := &store.Task{Repo: job.Args.Repo, Event: store.Push}
	if installed, err := w.Store.HasRepo(ctx, task.Repo.ID); !installed {
		return err
	}
	if known, err := w.Store.Standing(ctx, task.Repo.ID); known != nil || err != nil {
		return err
	}
	err := w.firstAudit(w.Log.WithContext(ctx), task)
	if later := w.postpone(ctx, job.JobRow, err); later != nil {
		return later
	}
	switch {
	case err == nil:
		return nil
	case forge.Permanent(err) || job.Attempt >= job.MaxAttempts:
		return w.Store.SaveStanding(ctx, task, &store.Standing{Time: time.Now().UTC(), Note: "Not audited: " + w.explain(err)})
	}
	return errors.New(w.explain(err))
}

func (w *Workers) firstAudit(ctx context.Context, task *store.Task) (err error) {
	task.Branch, task.Commit, err = w.Forge.DefaultHead(ctx, task.Repo)
	if errors.Is(err, forge.ErrNotFound) && task.Branch != "" {
		return forge.Refusal("it has no commits")
	} else if err != nil {
		return err
	}
	task.Repo.DefaultBranch = task.Branch
	c, err := w.fetchChange(ctx, task)
	if err != nil {
		return err
	}
	_, run, err := w.auditBoth(ctx, task, c)
	if err != nil {
		return err
	}
	if err := w.Store.SaveRun(ctx, task, run, ""); err != nil {
		return err
	}
	return w.saveStanding(ctx, task, run.ID, "")
}

// updateStanding follows the default branch. Until a commit has its own attack,
// what the last one proved still stands.
func (p *publication) updateStanding(ctx context.Context) error {
	audit := p.checks.Result(record.KindAudit)
	if p.task.Event != store.Push || audit == nil || audit.Run == "" {
		return nil
	}
	known, err := p.Store.Standing(ctx, p.task.Repo.ID)
	if err != nil {
		return err
	}
	if known == nil {
		known = &store.Standing{Commit: p.task.Commit}
	}
	attackRun := known.AttackRun
	if attack := p.checks.Result(record.KindAttack); attack != nil && attack.Run != "" {
		attackRun = attack.Run
	}
	// A re-run may be of any old commit.
	if known.AuditRun == audit.Run && known.AttackRun == attackRun || p.task.Rerun && known.Commit != p.task.Commit {
		return nil
	}
	return p.saveStanding(ctx, p.task, audit.Run, attackRun)
}

func (w *Workers) saveStanding(ctx context.Context, task *store.Task, auditRun, attackRun string) error {
	run, err := w.everything(ctx, auditRun, attackRun)
	if err != nil {
		return err
	}
	standing := &store.Standing{Commit: task.Commit, Time: run.Started, AuditRun: auditRun}
	if len(run.Files)+len(run.Skipped) == 0 {
		standing.Note = "No pipeline"
		return w.Store.SaveStanding(ctx, task, standing)
	}
	standing.Score, standing.AttackRun, standing.Findings, standing.Skipped = run.Score, attackRun, run.Findings, run.Skipped
	past, err := w.Store.History(ctx, task.Repo.ID, []string{task.Lane()}, historyPerLane, attackRun)
	if err != nil {
		return err
	}
	var attacks []*record.Run
	for _, attack := range past {
		if attacks = append(attacks, attack.Run); attack.Run.ID == attackRun {
			standing.JobsNotRun = slices.DeleteFunc(attack.Run.Jobs, func(job record.Job) bool { return job.Conclusion == record.JobSuccess })
		}
	}
	standing.Fitness = record.Evolution(attacks)
	return w.Store.SaveStanding(ctx, task, standing)
}
