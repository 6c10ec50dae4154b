package reply

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

func (p *pass) writeChecks(ctx context.Context) error {
	var outdated []*task.Check
	var runs []*publish.CheckRun
	for _, check := range p.checks {
		if p.isOutdated(check) {
			outdated = append(outdated, check)
			runs = append(runs, p.checkRun(check))
		}
	}
	if len(outdated) == 0 {
		return nil
	}
	if err := p.Store.Announce(ctx, p.task); err != nil {
		return err
	}
	failure := p.Publisher.Checks(ctx, p.task.Repo, runs)
	for i, check := range outdated {
		check.GitHubID = runs[i].ID
		check.Published = failure == nil && check.Result != nil
		if err := p.Store.SavePublished(ctx, p.task, check); err != nil {
			return err
		}
	}
	return failure
}

// isOutdated reports whether GitHub shows less of a check than is stored.
func (p *pass) isOutdated(check *task.Check) bool {
	if check.Result != nil {
		return !check.Published
	}
	first := p.checks[0]
	// When the first check ends, the others go from queued to in progress.
	leavesQueue := first.Result != nil && !first.Published
	return check.GitHubID == 0 || check.Progress != "" || leavesQueue
}

func (p *pass) checkRun(check *task.Check) *publish.CheckRun {
	run := &publish.CheckRun{
		ID: check.GitHubID, MayExist: p.task.Announced,
		Name: p.task.CheckName(check.Kind), ExternalID: p.task.Key, Commit: p.task.Commit, DetailsURL: p.pageOf(p.task, check.Kind),
	}
	result := check.Result
	if result == nil {
		traits := task.CheckOf(check.Kind)
		run.Title, run.Summary = traits.RunningTitle, cmp.Or(check.Progress, traits.RunningSummary)
		if first := p.checks[0]; check != first && first.Result == nil {
			run.Queued, run.Title = true, "Waiting for the "+task.CheckOf(first.Kind).Noun
		}
		return run
	}
	run.Conclusion, run.Title = result.Conclusion, result.Title
	run.Summary = markdown.WithNotes(result.Summary, p.notes...)
	run.Annotations, run.Button = result.Annotations, result.Button
	if p.fix != nil {
		p.describeFix(run)
	}
	return run
}

// describeFix has a check say what became of its task's fix.
func (p *pass) describeFix(run *publish.CheckRun) {
	fix, note := p.fix, p.fix.Note
	if fix.State == task.FixRejected {
		note = fmt.Sprintf("Rejected by %s: %s", markdown.Code(fix.RejectedBy), note) // WithNotes escapes it
	}
	run.Summary = markdown.WithNotes(run.Summary, note)
	if fix.Pull != 0 {
		run.Summary = fmt.Sprintf("The fix is in [pull request %d](%s/pull/%[1]d).\n\n%[3]s", fix.Pull, p.Forge.URL(p.task.Repo), run.Summary)
	}
	// A check that has a fix is a success, unless its patch needs review.
	what := "A verified fix"
	if run.Conclusion != task.Success {
		what = "A patch that needs review"
	}
	switch fix.State {
	case task.FixOpened:
		run.Title = fmt.Sprint(what, " is in #", fix.Pull)
	case task.FixMerged:
		run.Title = fmt.Sprint(what, " was merged in #", fix.Pull)
	case task.FixWaiting:
		run.Conclusion, run.Title, run.Button = task.Neutral, what+" waits for approval", task.ApproveButton
	case task.FixRefused:
		run.Conclusion, run.Title = task.Neutral, what+" could not be opened"
	case task.FixClosed, task.FixRejected:
		run.Conclusion, run.Title = task.Neutral, fmt.Sprint(what, " was ", fix.State)
	}
}
