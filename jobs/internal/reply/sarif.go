package reply

import (
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/jobs/internal/results"
)

// sarifCategory is the same with or without an attack, since GitHub closes an alert only on a later upload to its own category.
const sarifCategory = record.KindAttack

// uploadSARIF waits for the attack, since a later upload would replace this one.
// A merge group gets none: its commit is uploaded when it reaches the branch.
func (p *pass) uploadSARIF(ctx context.Context) error {
	audit, attack := p.checks.Result(record.KindAudit), p.checks.Result(record.KindAttack)
	if !audit.HasRun() || attack == nil || p.task.Event == task.MergeGroup {
		return nil
	}
	attackRun, err := p.attackForSARIF(ctx, attack)
	if err != nil {
		return err
	}
	run, err := results.Combined(ctx, p.Store, audit.Run, attackRun)
	if err != nil {
		return err
	}
	ref := "refs/heads/" + p.task.Branch
	if p.task.Pull != 0 {
		ref = fmt.Sprintf("refs/pull/%d/head", p.task.Pull)
	}
	var found []string
	for _, f := range run.Findings {
		found = append(found, f.Fingerprint, string(f.Severity), string(f.Evidence))
	}
	return p.sendIfChanged(ctx, "sarif/"+ref+"@"+p.task.Commit, record.Fingerprint(found...), func() error {
		document, err := report.SARIFIn(sarifCategory, run)
		if err != nil {
			return err
		}
		return p.Publisher.SARIF(ctx, p.task.Repo, ref, p.task.Commit, document)
	})
}

// attackForSARIF returns the attack whose findings are uploaded. While the default
// branch cannot be attacked, its last attack keeps the proved alerts open.
func (p *pass) attackForSARIF(ctx context.Context, attack *task.Result) (runID string, err error) {
	if attack.HasRun() || p.task.Event != task.Push {
		return attack.Run, nil
	}
	known, err := p.Store.BranchReport(ctx, p.task.Repo.ID)
	if known == nil {
		return "", err
	}
	return known.AttackRun, err
}
