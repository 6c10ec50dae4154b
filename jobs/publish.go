package jobs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// publication is one pass at bringing GitHub in line with a task's stored state.
// A pass sends only what is still owed, so any number of them may run.
type publication struct {
	*Workers
	task   *store.Task
	checks store.Checks
	fix    *store.Fix
	// notes tell the check's readers of replies that GitHub refused.
	notes []string
	// retry holds the failures that another pass may get past.
	retry error
}

func (w *Workers) publish(ctx context.Context, task *store.Task, job *river.Job[publishArgs]) error {
	// Each write costs a token and its revoking, so checks that end at once are written once.
	if wait := time.Until(job.Args.NotBefore); wait > 0 {
		return river.JobSnooze(wait)
	}
	return w.Store.Exclusively(ctx, task, func(ctx context.Context) (err error) {
		p := &publication{Workers: w}
		if p.task, err = w.Store.Task(ctx, task.ID); err != nil {
			return err
		}
		if p.checks, err = w.Store.Checks(ctx, task); err != nil {
			return err
		}
		if p.fix, err = w.Store.Fix(ctx, task); err != nil {
			return err
		}
		return p.run(ctx, job.Attempt >= job.MaxAttempts)
	})
}

func (p *publication) run(ctx context.Context, lastTry bool) error {
	// Checks that never appeared need no cancelling.
	if p.task.Superseded && !p.task.Announced {
		return p.Store.Settle(ctx, p.task, "")
	}
	if err := p.updateStanding(ctx); err != nil {
		return err
	}
	// The repair check tells what became of the fix, so it waits for that.
	if err := p.openFix(ctx, lastTry); err != nil {
		return err
	}
	if !p.task.Superseded {
		p.attempt(ctx, "The comment was not posted", p.comment(ctx))
		p.attempt(ctx, "The suggestions were not posted", p.suggest(ctx))
		p.attempt(ctx, "The SARIF was not uploaded", p.uploadSARIF(ctx))
	}
	refusal := ""
	if err := p.writeChecks(ctx); forge.Permanent(err) {
		refusal = p.explain(err)
		zerolog.Ctx(ctx).Error().Msg("GitHub refused the check runs: " + refusal)
	} else if err != nil {
		return err
	}
	if p.retry != nil || slices.ContainsFunc(p.checks, func(c *store.Check) bool { return c.Result == nil }) {
		return p.retry
	}
	return p.Store.Settle(ctx, p.task, refusal)
}

// attempt keeps one reply's failure from holding up the checks.
func (p *publication) attempt(ctx context.Context, failure string, err error) {
	switch {
	case forge.Permanent(err):
		p.notes = append(p.notes, failure+": "+p.explain(err))
		zerolog.Ctx(ctx).Info().Err(err).Msg(failure)
	case err != nil:
		p.retry = cmp.Or(p.retry, err)
	}
}

func (p *publication) writeChecks(ctx context.Context) error {
	// When the audit ends, the attack's check goes from queued to in progress.
	firstEnds := p.checks[0].Result != nil && !p.checks[0].Published
	owed := slices.DeleteFunc(slices.Clone(p.checks), func(c *store.Check) bool {
		return c.Published || c.Result == nil && c.GitHubID != 0 && !firstEnds && c.Progress == ""
	})
	if len(owed) == 0 {
		return nil
	}
	runs := make([]*publish.CheckRun, len(owed))
	for i, check := range owed {
		runs[i] = p.checkRun(check)
	}
	if err := p.Store.Announce(ctx, p.task); err != nil {
		return err
	}
	failure := p.Publisher.Checks(ctx, p.task.Repo, runs)
	for i, check := range owed {
		check.GitHubID, check.Published = runs[i].ID, failure == nil && check.Result != nil
		if err := p.Store.SavePublished(ctx, p.task, check); err != nil {
			return err
		}
	}
	return failure
}

const checkPrefix = "Pipeproof / "

// CheckName is what branch rules know a check by.
func CheckName(kind record.Kind) string { return checkPrefix + string(kind) }

var whileRunning = map[record.Kind]struct{ title, summary string }{
	record.KindAudit:  {"Auditing", "Reading the pipeline at this commit and at its base."},
	record.KindAttack: {"Attacking", "If a job's inputs changed, the pipeline is run with faults injected, as soon as a sandbox is free."},
	record.KindRepair: {"Looking for a fix", "The failure is reproduced as soon as a sandbox is free."},
	record.KindSolve:  {"Solving", "Model workers start on the task as soon as a sandbox is free."},
	record.KindSiege:  {"Testing the agent", "The model plays trapped tasks under the old and the new instructions, as soon as a sandbox is free."},
	record.KindHarden: {"Hardening", "Fixes for the proved findings are written and verified as soon as a sandbox is free."},
}

func (p *publication) checkRun(check *store.Check) *publish.CheckRun {
	running := whileRunning[check.Kind]
	run := &publish.CheckRun{
		ID: check.GitHubID, MayExist: p.task.Announced,
		Name: CheckName(check.Kind), ExternalID: p.task.Key, Commit: p.task.Commit, DetailsURL: p.pageOf(p.task, check.Kind),
		Title: running.title, Summary: cmp.Or(check.Progress, running.summary),
	}
	if check.Kind == record.KindAttack && p.checks.Result(record.KindAudit) == nil {
		run.Queued, run.Title = true, "Waiting for the audit"
	}
	if check.Result == nil {
		return run
	}
	run.Conclusion, run.Title, run.Annotations = string(check.Result.Conclusion), check.Result.Title, check.Result.Annotations
	run.Summary, run.Button = markdown.WithNotes(check.Result.Summary, p.notes...), check.Result.Button
	if p.fix != nil {
		p.describeFix(run)
	}
	return run
}

// isCurrent reports whether the task's commit still heads its lane.
func (p *publication) isCurrent(ctx context.Context) (bool, error) {
	head, err := p.currentHead(ctx, p.task)
	return head == p.task.Commit, err
}
