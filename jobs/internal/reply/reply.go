// Package reply brings GitHub in line with what is stored of a task: its checks, its comment,
// its SARIF and its fix. It decides what to send, and app/publish sends it.
package reply

import (
	"cmp"
	"context"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs/internal/results"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// Replier publishes tasks, and withdraws their fixes.
type Replier struct {
	Store     *store.Store
	Queue     *queue.Queue
	Forge     *forge.Forge
	Publisher *publish.Publisher
	Redactor  *record.Redactor
	// DashboardURL returns "" while the server's public address is unknown.
	DashboardURL func() string
	Waits        timescale.Factor
}

// Attempt says whether a job that fails will be tried again.
type Attempt struct{ IsLast bool }

// pass is one attempt at publishing a task. It sends only what GitHub lacks, so any number may run.
type pass struct {
	*Replier
	attempt Attempt
	task    *task.Task
	checks  task.Checks
	fix     *task.Fix
	// notes tell the check's readers of replies that GitHub refused.
	notes []string
	// retry is the first failure that another pass may get past.
	retry error
}

// Publish sends GitHub what it lacks of a task.
func (r *Replier) Publish(ctx context.Context, t *task.Task, attempt Attempt) error {
	return r.Store.WithLaneLock(ctx, t, func(ctx context.Context) (err error) {
		// The task may have changed while the lock was awaited.
		p := &pass{Replier: r, attempt: attempt}
		if p.task, err = r.Store.Task(ctx, t.ID); err != nil {
			return err
		}
		if p.checks, err = r.Store.Checks(ctx, t); err != nil {
			return err
		}
		if p.fix, err = r.Store.Fix(ctx, t); err != nil {
			return err
		}
		return p.run(ctx)
	})
}

func (p *pass) run(ctx context.Context) error {
	// Checks that never appeared need no cancelling.
	if p.task.Superseded && !p.task.Announced {
		return p.Store.Settle(ctx, p.task, "")
	}
	if err := p.updateBranchReport(ctx); err != nil {
		return err
	}
	// The check tells what became of the fix, so the fix goes first.
	if err := p.openFix(ctx); err != nil {
		return err
	}
	if !p.task.Superseded {
		p.noteFailure(ctx, "The comment was not posted", p.comment(ctx))
		p.noteFailure(ctx, "The suggestions were not posted", p.suggest(ctx))
		p.noteFailure(ctx, "The SARIF was not uploaded", p.uploadSARIF(ctx))
	}
	refusal := ""
	if err := p.writeChecks(ctx); forge.IsPermanent(err) {
		refusal = p.explain(err)
		zerolog.Ctx(ctx).Error().Msg("GitHub refused the check runs: " + refusal)
	} else if err != nil {
		return err
	}
	if p.retry != nil || !p.checks.AllConcluded() {
		return p.retry
	}
	return p.Store.Settle(ctx, p.task, refusal)
}

// noteFailure keeps one reply's failure from holding up the checks.
func (p *pass) noteFailure(ctx context.Context, what string, err error) {
	switch {
	case forge.IsPermanent(err):
		p.notes = append(p.notes, what+": "+p.explain(err))
		zerolog.Ctx(ctx).Info().Err(err).Msg(what)
	case err != nil:
		p.retry = cmp.Or(p.retry, err)
	}
}

// explain words an error for people who read a check.
func (p *pass) explain(err error) string { return p.Redactor.Text(forge.Explain(err)) }

// isCurrent reports whether the task's commit still heads its lane.
func (p *pass) isCurrent(ctx context.Context) (bool, error) {
	head, err := policy.CurrentHead(ctx, p.Forge, p.task)
	return head == p.task.Commit, err
}

// pageOf returns the dashboard's page of a task, opened at one check or at the newest. It is "" without a dashboard.
func (p *pass) pageOf(t *task.Task, check record.Kind) string {
	root := p.DashboardURL()
	switch {
	case root == "":
		return ""
	case check == "":
		return root + "/tasks/" + t.Key
	}
	return root + "/tasks/" + t.Key + "?check=" + string(check)
}

// updateBranchReport follows the default branch. Until a commit has its own
// attack, what the last attack proved still counts.
func (p *pass) updateBranchReport(ctx context.Context) error {
	audit := p.checks.Result(record.KindAudit)
	if p.task.Event != task.Push || !audit.HasRun() {
		return nil
	}
	known, err := p.Store.BranchReport(ctx, p.task.Repo.ID)
	if err != nil {
		return err
	}
	if known == nil {
		known = &store.BranchReport{Commit: p.task.Commit}
	}
	attackRun := known.AttackRun
	if attack := p.checks.Result(record.KindAttack); attack.HasRun() {
		attackRun = attack.Run
	}
	upToDate := known.AuditRun == audit.Run && known.AttackRun == attackRun
	rerunOfOldCommit := p.task.Rerun && known.Commit != p.task.Commit
	if upToDate || rerunOfOldCommit {
		return nil
	}
	return results.SaveBranchReport(ctx, p.Store, p.task, audit.Run, attackRun)
}
