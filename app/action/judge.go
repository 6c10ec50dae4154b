package action

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// judge audits or attacks a commit. A proposal is compared with its base, so that only what it adds counts.
func (a *Action) judge(ctx context.Context) (Result, error) {
	c, err := a.fetch(ctx, a.eventTask())
	if err != nil {
		return Result{}, err
	}
	if !a.isProposal() {
		c.Base = ""
	}
	base, head, err := a.auditOrAttack(ctx, c)
	if err != nil {
		return Result{}, err
	}
	compared := policy.Compare(base, head)
	comment := markdown.Comment{Origin: policy.Origin(a.forge, c.Task), Change: compared}
	result := Result{Summary: comment.String(), Outputs: map[string]string{}}
	if head.Score != nil {
		result.Outputs["score"] = fmt.Sprint(head.Score.Value)
	}
	if passed, reason := policy.Gate(compared, cmp.Or(a.FailBelow, c.Settings.FailBelow)); !passed {
		result.Failure = reason
	}
	if a.Comment && c.Settings.Comment != policy.CommentNever {
		result.Comment = result.Summary
		result.News = comment.HasNews() || c.Settings.Comment == policy.CommentAlways
	}
	if a.SARIF && a.event.MergeGroup == nil {
		result.SARIF, err = report.SARIF(head)
	}
	return result, err
}

// auditOrAttack returns no base for a change that has none.
func (a *Action) auditOrAttack(ctx context.Context, c *policy.Change) (base, head *record.Run, err error) {
	if a.Mode != "attack" {
		return c.Audit(ctx, a.forge)
	}
	needed, err := c.NeedsAttack(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	if !needed {
		return c.Audit(ctx, a.forge)
	}
	request := c.Request(record.KindAttack)
	if c.Base != "" {
		if base, err = a.execute(ctx, c.BaseAttack()); err != nil {
			return nil, nil, err
		}
		request.History, request.Base = []*record.Run{base}, base
	}
	head, err = a.execute(ctx, request)
	return base, head, err
}
