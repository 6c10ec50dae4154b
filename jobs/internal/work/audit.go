package work

import (
	"context"
	"errors"
	"time"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs/args"
	"github.com/pipeproof/pipeproof/jobs/internal/results"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// Audit compares the audits of a commit and its base, and starts the attack, the proof and the siege that the change needs.
func (w *Worker) Audit(ctx context.Context, t *task.Task) error {
	c, err := w.fetchChange(ctx, t)
	if err != nil {
		return err
	}
	base, head, err := w.auditBoth(ctx, c)
	if err != nil {
		return err
	}
	withoutAttack, err := w.resultWithoutAttack(ctx, c, head)
	if err != nil {
		return err
	}
	result, err := c.AuditResult(ctx, base, head, withoutAttack == nil, policy.Origin(w.Forge, t), w.Redactor)
	if err != nil {
		return err
	}
	withoutProof, err := resultWithoutProof(ctx, c, head)
	if err != nil {
		return err
	}
	withoutSiege := w.resultWithoutSiege(ctx, c)
	return w.Queue.Finish(ctx, t, record.KindAudit, result, func(tx *queue.Tx) error {
		if err := startOrSkipProof(ctx, tx, t, withoutProof); err != nil {
			return err
		}
		if err := startOrSkipSiege(ctx, tx, c, withoutSiege); err != nil {
			return err
		}
		if base != nil {
			if err := tx.Store.SaveRun(ctx, t, base, ""); err != nil {
				return err
			}
		}
		if err := tx.Store.SaveRun(ctx, t, head, ""); err != nil {
			return err
		}
		if withoutAttack == nil {
			return tx.Enqueue(ctx, args.Attack{ForTask: args.For(t), Base: c.Base, Settings: c.Settings, Scheduled: t.Scheduled})
		}
		_, err := tx.Store.Conclude(ctx, t, record.KindAttack, *withoutAttack)
		return err
	})
}

// auditBoth returns no base for a change that has none.
func (w *Worker) auditBoth(ctx context.Context, c *policy.Change) (base, head *record.Run, err error) {
	base, head, err = c.Audit(ctx, w.Forge)
	if err != nil {
		return nil, nil, err
	}
	if base != nil {
		w.Runner.labelAndRedact(base, c.Task, c.Base)
	}
	w.Runner.labelAndRedact(head, c.Task, c.Task.Commit)
	return base, head, nil
}

// FirstAudit scores a repository's default branch, unless it has a score or has been removed.
func (w *Worker) FirstAudit(ctx context.Context, repo task.Repo) error {
	if installed, err := w.Store.HasRepo(ctx, repo.ID); !installed {
		return err
	}
	if known, err := w.Store.BranchReport(ctx, repo.ID); known != nil || err != nil {
		return err
	}
	err := w.auditDefaultBranch(ctx, repo)
	// An empty or archived repository is no failure of the App's.
	if forge.IsPermanent(err) {
		return w.GiveUpFirstAudit(ctx, repo, w.explain(err))
	}
	return err
}

func (w *Worker) auditDefaultBranch(ctx context.Context, repo task.Repo) error {
	branch, commit, err := w.Forge.DefaultHead(ctx, repo)
	if errors.Is(err, forge.ErrNotFound) && branch != "" {
		return forge.Refusal("it has no commits")
	}
	if err != nil {
		return err
	}
	repo.DefaultBranch = branch
	// The task is never stored. Its ID is 0, so any real task's report replaces this one.
	t := &task.Task{Kind: task.Audit, Event: task.Push, Repo: repo, Commit: commit, Subject: task.Subject{Branch: branch}}
	c, err := policy.FetchPush(ctx, w.Forge, t, "")
	if err != nil {
		return err
	}
	_, run, err := w.auditBoth(ctx, c)
	if err != nil {
		return err
	}
	if err := w.Store.SaveRun(ctx, t, run, ""); err != nil {
		return err
	}
	return results.SaveBranchReport(ctx, w.Store, t, run.ID, "")
}

// GiveUpFirstAudit has the dashboard say why a repository has no score.
func (w *Worker) GiveUpFirstAudit(ctx context.Context, repo task.Repo, reason string) error {
	return w.Store.SaveBranchReport(ctx, &task.Task{Repo: repo}, &store.BranchReport{Time: time.Now().UTC(), Note: "Not audited: " + reason})
}
