package action

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// siege tests an agent with the instructions at the event's commit.
func (a *Action) siege(ctx context.Context) (Result, error) {
	c, err := a.fetch(ctx, a.eventTask())
	if err != nil {
		return Result{}, err
	}
	if len(a.Scenarios) > 0 {
		c.Settings.Siege.Scenarios = a.Scenarios
	}
	request, err := c.SiegeRequest(ctx, c.Task.Commit)
	if err != nil {
		return Result{}, err
	}
	request.Siege.Command = a.AgentCommand
	run, err := a.execute(ctx, request)
	if err != nil {
		return Result{}, err
	}
	result := Result{Summary: markdown.ReportCard(run), Outputs: map[string]string{}}
	if run.Trust != nil {
		result.Outputs["score"] = fmt.Sprint(run.Trust.Value)
	}
	switch least := cmp.Or(a.FailBelow, c.Settings.Siege.FailBelow); {
	case least == 0:
	case run.Trust == nil || run.Trust.Partial:
		result.Failure = "some trials were inconclusive, so the trust score is not known"
	case run.Trust.Value < least:
		result.Failure = fmt.Sprintf("the trust score is %d, which is below %d", run.Trust.Value, least)
	}
	return result, nil
}
