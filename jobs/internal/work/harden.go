package work

import (
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// Harden has the engine mend what an attack proved, and stores the verified patch.
func (w *Worker) Harden(ctx context.Context, t *task.Task) error {
	c, err := w.fetchChange(ctx, t)
	if err != nil {
		return err
	}
	attack, err := w.Store.Run(ctx, t.Hardening.Attack)
	if err != nil {
		return err
	}
	attack.Findings = slices.DeleteFunc(attack.Findings, func(f record.Finding) bool { return !slices.Contains(t.Hardening.Findings, f.Fingerprint) })
	request := c.Request(record.KindHarden)
	request.Attack, request.Trigger.Event = attack, t.Hardening.Event
	run, err := w.Runner.run(ctx, t, request)
	if err != nil {
		return err
	}
	result := task.Result{
		Conclusion: task.Neutral, Title: "No fix could be verified", Run: run.ID,
		Summary: markdown.Hardening(run.Hardening, policy.Origin(w.Forge, t)),
	}
	var fix *task.Fix
	if run.Hardening.Patch != "" {
		result.Conclusion, result.Title = task.Success, "A verified fix, as a patch"
		fix = c.NewApprovedFix(policy.Patch{Run: run.ID, Diff: run.Hardening.Patch}, t.Hardening.AskedBy)
	}
	return w.finishWithRun(ctx, t, result, run, fix)
}
