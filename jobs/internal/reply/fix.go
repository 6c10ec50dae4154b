package reply

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// openFix turns a ready fix into a pull request, or notes why it could not.
func (p *pass) openFix(ctx context.Context) error {
	if p.fix == nil || p.fix.State != task.FixReady {
		return nil
	}
	opened, err := p.pushFix(ctx)
	if p.willBeRetried(err) {
		return err
	}
	fix := p.fix
	fix.State, fix.Note = task.FixOpened, ""
	fix.Pull, fix.Head = opened.Number, opened.Head
	_, lacksPermission := errors.AsType[forge.MissingPermissions](err)
	switch {
	case lacksPermission && p.task.Kind.Traits().EditsWorkflows:
		fix.State, fix.Note = task.FixOffered, "No pull request was opened, since "+p.explain(err)+". Apply the patch below with `git apply`."
	case err != nil:
		fix.State, fix.Note = task.FixRefused, "No pull request was opened: "+p.explain(err)
	case opened.Merged:
		fix.State = task.FixMerged
	case opened.Closed:
		fix.State, fix.Note = task.FixClosed, "This fix was proposed before and closed, so it is not proposed again."
	case !opened.Draft:
		fix.Note = "The pull request is not a draft. Some plans have no drafts in private repositories."
	}
	return p.Store.SaveFix(ctx, p.task, fix)
}

// willBeRetried reports whether a later pass will meet this failure again, and may get past it.
func (p *pass) willBeRetried(err error) bool {
	if err == nil || forge.IsPermanent(err) {
		return false
	}
	usesNoAttempt := forge.IsRateLimited(err) || errors.Is(err, context.Canceled)
	return usesNoAttempt || !p.attempt.IsLast
}

func (p *pass) pushFix(ctx context.Context) (publish.Opened, error) {
	t := p.task
	if current, err := p.isCurrent(ctx); !current && !t.OutlivesPushes() {
		return publish.Opened{}, cmp.Or[error](err, forge.Refusal("the branch has moved on, or its pull request was closed"))
	}
	run, err := p.Store.Run(ctx, p.fix.Run)
	if err != nil {
		return publish.Opened{}, err
	}
	mirror, err := p.Forge.Fetch(ctx, t.Repo, t.Commit)
	if err != nil {
		return publish.Opened{}, err
	}
	change, err := mirror.Apply(ctx, t.Commit, p.fix.Patch)
	if err != nil {
		return publish.Opened{}, err
	}
	if err := p.refuseOverlap(ctx, change); err != nil {
		return publish.Opened{}, err
	}
	title, body := t.Kind.Traits().DescribeFix(t, run, policy.Origin(p.Forge, t))
	if p.fix.ApprovedBy != "" {
		body += "\n\nOpened with the approval of " + markdown.Code(p.fix.ApprovedBy) + "."
	}
	return p.Publisher.OpenFix(ctx, t.Repo, publish.Fix{Base: t.Branch, Change: change, Title: title, Body: body})
}

// refuseOverlap keeps one cause from getting several pull requests, whether it
// fails several workflows or is repaired twice.
func (p *pass) refuseOverlap(ctx context.Context, change forge.Change) error {
	others, err := p.Store.TasksWithLiveFix(ctx, p.task.Repo.ID, p.task.Branch)
	if err != nil {
		return err
	}
	for _, other := range others {
		fix, err := p.Store.Fix(ctx, other)
		if err != nil {
			return err
		}
		shared := p.overlap(change, other, fix)
		if shared == "" {
			continue
		}
		// The other pull request may have been closed without the App hearing of it.
		stillOpen, err := p.reviewFix(ctx, other, p.whyCommitIsOld)
		if err != nil {
			return err
		}
		if stillOpen {
			return forge.Refusal(fmt.Sprintf("pull request %d already fixes the same %s, and may mend this job too", fix.Pull, shared))
		}
	}
	return nil
}

// overlap says what another task's pull request shares with a change: "workflow", "files" or "".
func (p *pass) overlap(change forge.Change, other *task.Task, fix *task.Fix) string {
	// The very same change is not refused, since publishing finds its pull request.
	isSameChange := other.Commit == p.task.Commit && bytes.Equal(fix.Patch, p.fix.Patch)
	if fix.Pull == 0 || other.Lane() != p.task.Lane() || isSameChange {
		return ""
	}
	if workflow := p.task.FailedWorkflow(); workflow != "" && workflow == other.FailedWorkflow() {
		return "workflow"
	}
	files, _, _ := gitdiff.Parse(bytes.NewReader(fix.Patch)) // git has applied it
	if slices.ContainsFunc(files, func(f *gitdiff.File) bool { return change.Touches(cmp.Or(f.NewName, f.OldName)) }) {
		return "files"
	}
	return ""
}
