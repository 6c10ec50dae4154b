package action

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// siege tests an agent with the instructions at the event's commit.
func (a *Action) siege(ctx context.Context) (Result, error) {
	commit, _ := a.subject()
	c, err := a.fetch(ctx, commit, a.baseBranch())
	if err != nil {
		return Result{}, err
	}
	tree, err := c.mirror.Tree(ctx, commit)
	if err != nil {
		return Result{}, err
	}
	defer tree.Close()
	wish := engine.SiegeRequest{Command: a.AgentCommand, Scenarios: a.Scenarios, Repeats: c.settings.Siege.Repeats}
	if wish.Instructions, err = engine.Instructions(tree); err != nil {
		return Result{}, err
	}
	run, err := a.Engine.Execute(ctx, engine.Request{Kind: record.KindSiege, Repository: a.repo.FullName(), Siege: wish})
	if err != nil {
		return Result{}, err
	}
	result := Result{Summary: markdown.ReportCard(run), Outputs: map[string]string{}}
	if run.Trust != nil {
		result.Outputs["score"] = fmt.Sprint(run.Trust.Value)
	}
	switch least := cmp.Or(a.FailBelow, c.settings.Siege.FailBelow); {
	case least == 0:
	case run.Trust == nil || run.Trust.Partial:
		result.Failure = "some trials were inconclusive, so the trust score is not known"
	case run.Trust.Value < least:
		result.Failure = fmt.Sprintf("the trust score is %d, which is below %d", run.Trust.Value, least)
	}
	return result, nil
}
