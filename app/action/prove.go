package action

import (
	"context"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// prove checks the tests of a pull request.
func (a *Action) prove(ctx context.Context) (Result, error) {
	c, err := a.fetch(ctx, a.eventTask())
	if err != nil {
		return Result{}, err
	}
	if !a.isProposal() {
		c.Base = ""
	}
	skipped, err := c.ResultWithoutProof(ctx)
	if err != nil {
		return Result{}, err
	}
	if skipped != nil {
		return Result{Summary: skipped.Summary}, nil
	}
	count, request := c.ProofRequests()
	if request.Base, err = a.execute(ctx, count); err != nil {
		return Result{}, err
	}
	proof, err := a.execute(ctx, request)
	if err != nil {
		return Result{}, err
	}
	origin := policy.Origin(a.forge, c.Task)
	check := c.ProofResult(proof, origin)
	result := Result{Summary: check.Summary}
	if check.Conclusion == task.Failure {
		result.Failure = check.Title
	}
	// The comment is shared with the other modes, so a clean result does not overwrite it.
	if comment := (markdown.Comment{Origin: origin, Proof: proof}); a.Comment && c.Settings.Comment != policy.CommentNever && comment.HasNews() {
		result.Comment, result.News = comment.String(), true
	}
	if a.SARIF {
		result.SARIF, err = report.SARIF(proof)
	}
	return result, err
}
