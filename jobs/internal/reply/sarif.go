package reply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/jobs/args"
	"github.com/pipeproof/pipeproof/jobs/internal/results"
	"github.com/pipeproof/pipeproof/jobs/queue"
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
	if !audit.HasRun() || attack == nil || p.task.Event == task.MergeGroup || !policy.UploadsSARIF(audit.SARIF, p.task.Pull != 0) {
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
	carried, err := p.carriedFindings(ctx, audit, run)
	if err != nil {
		return err
	}
	run.Findings = append(run.Findings, carried...)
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
		id, err := p.Publisher.SARIF(ctx, p.task.Repo, ref, p.task.Commit, document)
		if err != nil || id == "" {
			return err
		}
		look := args.FollowSARIF{Repo: p.task.Repo, Upload: id, NotBefore: time.Now().Add(p.Waits.Of(sarifProcessingTime))}
		return p.Queue.Transact(ctx, func(tx *queue.Tx) error { return tx.Enqueue(ctx, look) })
	})
}

// carriedFindings are those that the run could not judge. GitHub would take their absence for a fix.
func (p *pass) carriedFindings(ctx context.Context, audit *task.Result, run *record.Run) ([]record.Finding, error) {
	if len(run.Skipped)+len(run.NotRun) == 0 {
		return nil, nil
	}
	if p.task.Pull != 0 && audit.BaseRun != "" {
		base, err := p.Store.Run(ctx, audit.BaseRun)
		if err != nil {
			return nil, err
		}
		return run.Unjudged(base.Findings), nil
	}
	known, err := p.Store.BranchReport(ctx, p.task.Repo.ID)
	if known == nil {
		return nil, err
	}
	return run.Unjudged(known.Carried), nil
}

// sarifProcessingTime is more than GitHub usually takes.
const sarifProcessingTime = time.Minute

// FollowSARIF tells the operator of an upload that GitHub took and then dropped, since nothing else would.
func (r *Replier) FollowSARIF(ctx context.Context, repo task.Repo, upload string) error {
	reasons, err := r.Forge.SARIFErrors(ctx, repo, upload)
	if len(reasons) > 0 {
		zerolog.Ctx(ctx).Error().Strs("reasons", reasons).Msg("GitHub could not process the SARIF")
	}
	if forge.IsPermanent(err) {
		return nil // the repository has gone meanwhile
	}
	return err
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
