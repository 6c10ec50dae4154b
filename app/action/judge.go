package action

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// judge audits or attacks a commit. A proposal is compared with its base, so that only what it adds counts.
func (a *Action) judge(ctx context.Context) (Result, error) {
	commit, _ := a.subject()
	c, err := a.fetch(ctx, commit, a.baseBranch())
	if err != nil {
		return Result{}, err
	}
	attack, base := a.Mode == "attack", ""
	if a.event.PullRequest != nil || a.event.MergeGroup != nil {
		if base, err = c.mirror.MergeBase(ctx, c.tip, c.head); err == nil && attack && base != "" {
			attack, err = engine.AffectsJobs(ctx, c.mirror.Dir, base, c.head)
		}
	}
	var before, after *record.Run
	if err == nil && base != "" {
		before, err = a.judgeCommit(ctx, c, base, attack, nil)
	}
	if err == nil {
		after, err = a.judgeCommit(ctx, c, c.head, attack, before)
	}
	if err != nil {
		return Result{}, err
	}
	compared := after
	if before != nil {
		compared = engine.Compare(before, after)
	}
	comment := markdown.Comment{Origin: a.origin(c.head), Change: compared}
	result := Result{Summary: comment.String(), Outputs: map[string]string{}}
	if after.Score != nil {
		result.Outputs["score"] = fmt.Sprint(after.Score.Value)
	}
	if passed, reason := compared.Gate(cmp.Or(a.FailBelow, c.settings.FailBelow)); !passed {
		result.Failure = reason
	} else if len(compared.Skipped) > 0 {
		result.Failure = "part of the pipeline could not be read"
	}
	if a.Comment && c.settings.Comment != "never" {
		result.Comment, result.News = result.Summary, comment.HasNews() || c.settings.Comment == "always"
	}
	if a.SARIF && a.event.MergeGroup == nil {
		result.SARIF, err = report.SARIF(after)
	}
	return result, err
}

func (a *Action) judgeCommit(ctx context.Context, c *change, commit string, attack bool, base *record.Run) (*record.Run, error) {
	source := engine.Source{Dir: c.mirror.Dir, Commit: commit}
	if attack {
		request := engine.Request{Kind: record.KindAttack, Source: source, Repository: a.repo.FullName(), Settings: c.settings}
		if base != nil {
			request.History = []*record.Run{base}
		}
		return a.Engine.Execute(ctx, request)
	}
	lookup, err := a.forge.Lookup(ctx, a.repo)
	if err != nil {
		return nil, err
	}
	request := engine.AuditRequest{Source: source, Settings: c.settings, Lookup: lookup}
	if base != nil {
		request.BaseCommit = base.Commit
	}
	return engine.Audit(ctx, request)
}
