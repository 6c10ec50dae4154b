package policy

import (
	"context"
	"slices"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// ResultWithoutProof says why a change's tests need no proof, or returns nil if they need one.
func (c *Change) ResultWithoutProof(ctx context.Context) (*task.Result, error) {
	skipped := func(title, summary string) *task.Result {
		return &task.Result{Conclusion: task.Skipped, Title: title, Summary: summary}
	}
	switch {
	case c.Settings.Tests.Off:
		return skipped("Turned off", "The settings have `tests.off`."), nil
	case c.Task.Event == task.MergeGroup || c.Base == "":
		return skipped("Not run", "This check runs on pull requests."), nil
	}
	affectsCode, err := engine.AffectsCode(ctx, c.Mirror.Dir, c.Base, c.Task.Commit)
	if affectsCode || err != nil {
		return nil, err
	}
	return skipped("No code changed", "This change touches no Go, Python, JavaScript, TypeScript, Rust or Java, so no sandbox was started."), nil
}

// ProofRequests ask for the count of the base's tests, and for the proof, which needs that count as its Base.
func (c *Change) ProofRequests() (base, head engine.Request) {
	base, head = c.BaseAttack(), c.Request(record.KindProve)
	base.Kind, base.Trigger.Event, head.Trigger.Event = record.KindProve, task.PullRequest, task.PullRequest
	return base, head
}

// ProofResult is the result of the check on a change's tests.
func (c *Change) ProofResult(proof *record.Run, origin markdown.Origin) task.Result {
	ofTests, untested := markdown.ProofFindings(proof)
	result := task.Result{
		Conclusion: task.Success, Title: proof.ProofLine(), Summary: markdown.Proof(proof, origin), Run: proof.ID,
		Annotations: annotations(slices.Concat(ofTests, untested), nil), Comment: c.Settings.Comment,
	}
	if passed, reason := proof.ProofGate(record.Severity(c.Settings.Tests.FailOn)); !passed {
		result.Conclusion, result.Title = task.Failure, reason
	} else if proof.ProofGap() != "" {
		result.Conclusion = task.Neutral
	}
	return result
}
