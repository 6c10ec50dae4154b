package jobs

import (
	"context"
	"slices"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// startHardening adds a task for the proved findings that an attack's check lists.
func (tx *Tx) startHardening(ctx context.Context, attacked *store.Task, user string) error {
	checks, err := tx.Checks(ctx, attacked)
	if err != nil || !checks.Offer(publish.HardenButton) {
		return err
	}
	attack := checks.Result(record.KindAttack)
	wanted := &store.Hardening{Attack: attack.Run, Event: attacked.Event, AskedBy: user}
	for _, f := range attack.Annotations {
		wanted.Findings = append(wanted.Findings, f.Fingerprint)
	}
	return tx.Start(ctx, store.Task{Repo: attacked.Repo, Event: store.Harden, Commit: attacked.Commit, Subject: store.Subject{
		Branch: attacked.Branch, Pull: attacked.Pull, BaseBranch: attacked.BaseBranch, Fork: attacked.Fork, Author: attacked.Author, Hardening: wanted,
	}})
}

// harden has the engine mend what an attack proved, and stores the verified patch.
func (w *Workers) harden(ctx context.Context, task *store.Task, _ *river.Job[hardenArgs]) error {
	c, err := w.fetchChange(ctx, task)
	if err != nil {
		return err
	}
	r := request(task, c.mirror, c.base, c.settings)
	r.Kind, r.Trigger.Event = record.KindHarden, task.Hardening.Event
	if r.Attack, err = w.Store.Run(ctx, task.Hardening.Attack); err != nil {
		return err
	}
	r.Attack.Findings = slices.DeleteFunc(r.Attack.Findings, func(f record.Finding) bool { return !slices.Contains(task.Hardening.Findings, f.Fingerprint) })
	run, err := w.execute(ctx, task, r)
	if err != nil {
		return err
	}
	result := store.Result{
		Conclusion: store.Neutral, Title: "No fix could be verified", Run: run.ID, Comment: commentNever,
		Summary: markdown.Hardening(run.Hardening, w.origin(task)),
	}
	if run.Hardening.Patch != "" {
		result.Conclusion, result.Title = store.Success, "A verified fix, as a patch"
	}
	return w.finish(ctx, task, record.KindHarden, result, func(tx *Tx) error {
		if err := tx.SaveRun(ctx, task, run, ""); err != nil || run.Hardening.Patch == "" {
			return err
		}
		fix := &store.Fix{State: store.FixReady, Patch: []byte(run.Hardening.Patch), Run: run.ID, ApprovedBy: task.Hardening.AskedBy}
		if task.Fork || byDependabot(task) {
			fix.State, fix.Note = store.FixOffered, noBranchNote
		}
		return tx.SaveFix(ctx, task, fix)
	})
}

// outlivesPushes reports whether a task is still wanted when its branch has moved
// on. A hardening or a solved task on the default branch can be merged all the same.
func outlivesPushes(task *store.Task) bool {
	return (task.Hardening != nil || task.Solves()) && task.Pull == 0
}
