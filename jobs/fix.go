package jobs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

func (p *publication) describeFix(run *publish.CheckRun) {
	fix, note := p.fix, p.fix.Note
	if fix.State == store.FixRejected {
		note = fmt.Sprintf("Rejected by %s: %s", markdown.Code(fix.RejectedBy), markdown.Text(note))
	}
	run.Summary = markdown.WithNotes(run.Summary, note)
	if fix.Pull != 0 {
		run.Summary = fmt.Sprintf("The fix is in [pull request %d](%s/pull/%[1]d).\n\n%[3]s", fix.Pull, p.Forge.URL(p.task.Repo), run.Summary)
	}
	// The work of a patch that needs review is not a success.
	what := "A verified fix"
	if run.Conclusion != string(store.Success) {
		what = "A patch that needs review"
	}
	switch fix.State {
	case store.FixOpened:
		run.Title = fmt.Sprint(what, " is in #", fix.Pull)
	case store.FixMerged:
		run.Title = fmt.Sprint(what, " was merged in #", fix.Pull)
	case store.FixWaiting:
		run.Conclusion, run.Title, run.Button = string(store.Neutral), what+" waits for approval", publish.ApproveButton
	case store.FixRefused:
		run.Conclusion, run.Title = string(store.Neutral), what+" could not be opened"
	case store.FixClosed, store.FixRejected:
		run.Conclusion, run.Title = string(store.Neutral), fmt.Sprint(what, " was ", fix.State)
	}
}

// openFix turns a ready fix into a pull request, or notes why it could not.
func (p *publication) openFix(ctx context.Context, lastTry bool) error {
	if p.fix == nil || p.fix.State != store.FixReady {
		return nil
	}
	opened, err := p.pushFix(ctx)
	if _, limited := forge.RateLimited(err); limited || errors.Is(err, context.Canceled) || err != nil && !forge.Permanent(err) && !lastTry {
		return err
	}
	p.fix.State, p.fix.Pull, p.fix.Head, p.fix.Note = store.FixOpened, opened.Number, opened.Head, ""
	switch _, notGranted := errors.AsType[forge.MissingPermissions](err); {
	case notGranted && p.task.Hardening != nil:
		p.fix.State, p.fix.Note = store.FixOffered, "No pull request was opened, since "+p.explain(err)+". Apply the patch below with `git apply`."
	case err != nil:
		p.fix.State, p.fix.Note = store.FixRefused, "No pull request was opened: "+p.explain(err)
	case opened.Merged:
		p.fix.State = store.FixMerged
	case opened.Closed:
		p.fix.State, p.fix.Note = store.FixClosed, "This fix was proposed before and closed, so it is not proposed again."
	case !opened.Draft:
		p.fix.Note = "The pull request is not a draft. Some plans have no drafts in private repositories."
	}
	return p.Store.SaveFix(ctx, p.task, p.fix)
}

func (p *publication) pushFix(ctx context.Context) (publish.Opened, error) {
	if current, err := p.isCurrent(ctx); !current && !outlivesPushes(p.task) {
		return publish.Opened{}, cmp.Or[error](err, forge.Refusal("the branch has moved on, or its pull request was closed"))
	}
	run, err := p.Store.Run(ctx, p.fix.Run)
	if err != nil {
		return publish.Opened{}, err
	}
	mirror, err := p.Forge.Fetch(ctx, p.task.Repo, p.task.Commit)
	if err != nil {
		return publish.Opened{}, err
	}
	change, err := mirror.Apply(ctx, p.task.Commit, p.fix.Patch)
	if err != nil {
		return publish.Opened{}, err
	}
	if err := p.refuseRival(ctx, change); err != nil {
		return publish.Opened{}, err
	}
	title, body := p.describePull(run)
	if p.fix.ApprovedBy != "" {
		body += "\n\nOpened with the approval of " + markdown.Code(p.fix.ApprovedBy) + "."
	}
	return p.Publisher.OpenFix(ctx, p.task.Repo, publish.Fix{Base: p.task.Branch, Change: change, Title: title, Body: body})
}

func (p *publication) describePull(run *record.Run) (title, body string) {
	if p.task.Hardening != nil {
		return markdown.HardeningTitle(run.Hardening), markdown.HardeningPull(run.Hardening, p.origin(p.task))
	}
	if asked := p.task.Command; p.task.Solves() {
		return markdown.SolvedTitle(asked.Task), markdown.SolvedPull(run.Search, p.origin(p.task), asked.Task, asked.Issue)
	}
	runURL := fmt.Sprint(p.Forge.URL(p.task.Repo), "/actions/runs/", p.task.Failure.RunID)
	return markdown.FixTitle(run.Repair), strings.TrimSpace(markdown.Fix(run.Repair, p.origin(p.task), runURL) + "\n\n" + markdown.Conduct(run.Search))
}

// refuseRival keeps one cause from getting several pull requests, whether it fails several
// workflows or is repaired twice. The very same change finds its pull request later.
func (p *publication) refuseRival(ctx context.Context, change forge.Change) error {
	others, err := p.Store.TasksWithLiveFix(ctx, store.Branch{RepoID: p.task.Repo.ID, Name: p.task.Branch})
	if err != nil {
		return err
	}
	for _, other := range others {
		fix, err := p.Store.Fix(ctx, other)
		if err != nil {
			return err
		} else if fix.Pull == 0 || other.Lane() != p.task.Lane() || other.Commit == p.task.Commit && bytes.Equal(fix.Patch, p.fix.Patch) {
			continue
		}
		files, _, _ := gitdiff.Parse(bytes.NewReader(fix.Patch)) // git has applied it
		same := "files"
		if other.Failure != nil && p.task.Failure != nil && other.Failure.Workflow == p.task.Failure.Workflow {
			same = "workflow"
		} else if !slices.ContainsFunc(files, func(f *gitdiff.File) bool { return change.Touches(cmp.Or(f.NewName, f.OldName)) }) {
			continue
		}
		if live, err := p.reviewFix(ctx, other, false); err != nil || live {
			return cmp.Or[error](err, forge.Refusal(fmt.Sprintf("pull request %d already fixes the same %s, and may mend this job too", fix.Pull, same)))
		}
	}
	return nil
}
