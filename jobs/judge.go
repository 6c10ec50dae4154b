package jobs

import (
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// judgeAttack fills in a result. Static findings are the audit's to fail on.
func (w *Workers) judgeAttack(ctx context.Context, task *store.Task, result *store.Result, settings config.Repo, model modelVerdicts) error {
	checks, err := w.Store.Checks(ctx, task)
	if err != nil {
		return err
	}
	compared, err := w.comparison(ctx, checks.Result(record.KindAudit), result)
	if err != nil {
		return err
	}
	compared.Findings, compared.Fixed = proved(compared.Findings), proved(compared.Fixed)
	compared.Threats = model.threats
	result.Summary = markdown.WithNotes(markdown.Attack(compared, w.origin(task)), model.problem)
	result.Annotations = annotations(compared.Findings, nil)
	if len(compared.Findings) > 0 && task.Event != store.MergeGroup {
		result.Button = publish.HardenButton
	}
	switch passed, reason := compared.Gate(settings.FailBelow); {
	case !conclusive(compared):
		result.Conclusion, result.Title = store.Neutral, markdown.Tally(compared.Experiments)
	case passed:
		result.Conclusion, result.Title = store.Success, markdown.Tally(compared.Experiments)
	default:
		result.Conclusion, result.Title = failing(task), capitalised(reason)
	}
	return nil
}

func proved(findings []record.Finding) []record.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f record.Finding) bool { return f.Evidence != record.Proved })
}

// comparison sets everything known of a task's commit against its base. attack may be nil.
func (w *Workers) comparison(ctx context.Context, audit, attack *store.Result) (*record.Run, error) {
	if attack == nil || attack.Conclusion == store.Skipped {
		attack = &store.Result{}
	}
	head, err := w.everything(ctx, audit.Run, attack.Run)
	if err != nil || audit.BaseRun == "" {
		return head, err
	}
	base, err := w.everything(ctx, audit.BaseRun, attack.BaseRun)
	if err != nil {
		return nil, err
	}
	return engine.Compare(base, head), nil
}

// everything joins an audit, which alone has the online rules, with what an
// attack proved. A proved finding takes the place of its static twin.
func (w *Workers) everything(ctx context.Context, auditID, attackID string) (*record.Run, error) {
	run, err := w.Store.Run(ctx, auditID)
	if err != nil || attackID == "" {
		return run, err
	}
	attack, err := w.Store.Run(ctx, attackID)
	if err != nil {
		return nil, err
	}
	proofs := proved(attack.Findings)
	run.Findings = append(slices.DeleteFunc(run.Findings, func(f record.Finding) bool {
		return slices.ContainsFunc(proofs, func(p record.Finding) bool {
			return p.Fingerprint == f.Fingerprint || p.Rule == f.Rule && p.File == f.File && p.Line == f.Line
		})
	}), proofs...)
	record.SortFindings(run.Findings)
	run.Kind, run.Experiments = record.KindAttack, attack.Experiments
	run.Score = record.ScoreOf(run.Findings, run.Experiments)
	run.Score.Partial = run.Score.Partial || attack.Score != nil && attack.Score.Partial
	return run, nil
}
