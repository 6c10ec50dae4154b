// Package results joins the stored audits and attacks of a commit into what checks, comments and the dashboard show.
package results

import (
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Combined returns an audit with what an attack proved. attackRun may be "".
func Combined(ctx context.Context, db *store.Store, auditRun, attackRun string) (*record.Run, error) {
	audit, err := db.Run(ctx, auditRun)
	if err != nil || attackRun == "" {
		return audit, err
	}
	attack, err := db.Run(ctx, attackRun)
	if err != nil {
		return nil, err
	}
	return record.WithProofs(audit, attack), nil
}

// Compared sets all that is known of a task's commit against its base. attack may be nil.
func Compared(ctx context.Context, db *store.Store, audit, attack *task.Result) (*record.Run, error) {
	// A skipped attack may name an earlier commit's run, which says nothing of this change.
	if attack == nil || attack.Conclusion == task.Skipped {
		attack = &task.Result{}
	}
	head, err := Combined(ctx, db, audit.Run, attack.Run)
	if err != nil || audit.BaseRun == "" {
		return head, err
	}
	base, err := Combined(ctx, db, audit.BaseRun, attack.BaseRun)
	if err != nil {
		return nil, err
	}
	return engine.Compare(base, head), nil
}

// SaveBranchReport stores what an audit and an attack say of the default branch. attackRun may be "".
func SaveBranchReport(ctx context.Context, db *store.Store, t *task.Task, auditRun, attackRun string) error {
	run, err := Combined(ctx, db, auditRun, attackRun)
	if err != nil {
		return err
	}
	branch := &store.BranchReport{Commit: t.Commit, Time: run.Started, AuditRun: auditRun}
	if len(run.Files) == 0 && len(run.Skipped) == 0 {
		branch.Note = "No pipeline"
		return db.SaveBranchReport(ctx, t, branch)
	}
	branch.AttackRun, branch.Score = attackRun, run.Score
	branch.Findings, branch.Skipped = run.Findings, run.Skipped
	known, err := db.BranchReport(ctx, t.Repo.ID)
	if err != nil {
		return err
	}
	if known != nil {
		branch.Carried = run.Unjudged(slices.Concat(known.Findings, known.Carried))
	}
	history, err := db.History(ctx, t.Repo.ID, []task.Lane{t.Lane()}, attackRun)
	if err != nil {
		return err
	}
	for _, past := range history {
		if past.ID == attackRun {
			branch.JobsNotRun = slices.DeleteFunc(past.Jobs, func(job record.Job) bool { return job.Conclusion == record.JobSuccess })
		}
	}
	branch.Fitness = record.Evolution(history)
	return db.SaveBranchReport(ctx, t, branch)
}
