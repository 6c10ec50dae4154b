package reply

import (
	"context"
	"fmt"
	"slices"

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
	checks, err := p.checksOfChange(ctx)
	if err != nil {
		return err
	}
	audit, attack := checks.Result(record.KindAudit), checks.Result(record.KindAttack)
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
	if result := checks.Result(record.KindProve); result.HasRun() {
		proof, err := p.Store.Run(ctx, result.Run)
		if err != nil {
			return err
		}
		run.Findings = append(run.Findings, slices.DeleteFunc(proof.Findings, func(f record.Finding) bool {
			return slices.ContainsFunc(run.Findings, func(other record.Finding) bool { return other.Fingerprint == f.Fingerprint })
		})...)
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

// checksOfChange returns the task's own checks. A pull request's audit and its proof share one upload, so each also gets the other's.
func (p *pass) checksOfChange(ctx context.Context) (task.Checks, error) {
	partner := map[task.Kind]task.Kind{task.Audit: task.Prove, task.Prove: task.Audit}[p.task.Kind]
	if partner == "" || p.task.Pull == 0 {
		return p.checks, nil
	}
	tasks, err := p.Store.TasksAt(ctx, p.task.Repo.ID, p.task.Commit)
	newest := slices.IndexFunc(tasks, func(t *task.Task) bool { return t.Kind == partner && t.Lane() == p.task.Lane() })
	if newest < 0 {
		return p.checks, err
	}
	others, err := p.Store.Checks(ctx, tasks[newest])
	return slices.Concat(p.checks, others), err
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
