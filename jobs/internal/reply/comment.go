package reply

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/internal/results"
)

// comment posts or edits the pull request's one comment. Once there is one, it
// is kept up to date even when there is nothing left to report.
func (p *pass) comment(ctx context.Context) error {
	own := p.checks[0].Result
	isOnPull := p.task.Pull != 0 && p.task.Event != task.MergeGroup
	hasSomethingToSay := p.task.Kind.Traits().Comment != task.NeverComments && own.HasRun()
	if !isOnPull || !hasSomethingToSay || own.Comment == policy.CommentNever {
		return nil
	}
	key := fmt.Sprint("comment/", p.task.Pull)
	sent, err := p.Store.Reply(ctx, p.task.Repo.ID, key)
	if err != nil {
		return err
	}
	comment, worthPosting, err := p.gatherComment(ctx)
	if err != nil {
		return err
	}
	isEmpty := comment.Change == nil && comment.Proof == nil && comment.Offers == nil
	exists := sent.GitHubID != 0
	wanted := exists || worthPosting
	if isEmpty || !wanted {
		return nil
	}
	body := comment.String()
	digest := record.Fingerprint(body)
	if digest == sent.Digest {
		return nil
	}
	if current, err := p.isCurrent(ctx); !current {
		return err
	}
	id, err := p.Publisher.Comment(ctx, p.task.Repo, p.task.Pull, sent.GitHubID, body)
	if err != nil {
		return err
	}
	return p.Store.SaveReply(ctx, p.task.Repo.ID, key, store.Reply{GitHubID: id, Digest: digest})
}

// gatherComment draws on every task at the commit, so that an audit and a repair do not overwrite each other.
func (p *pass) gatherComment(ctx context.Context) (comment markdown.Comment, worthPosting bool, err error) {
	comment.Origin, comment.Dashboard = policy.Origin(p.Forge, p.task), p.pageOf(p.task, "")
	tasks, err := p.Store.TasksAt(ctx, p.task.Repo.ID, p.task.Commit)
	if err != nil {
		return comment, false, err
	}
	for _, t := range slices.DeleteFunc(tasks, func(t *task.Task) bool { return t.Lane() != p.task.Lane() }) {
		checks, err := p.Store.Checks(ctx, t)
		if err != nil {
			return comment, false, err
		}
		first := checks[0].Result
		if !first.HasRun() {
			continue
		}
		switch role := t.Kind.Traits().Comment; {
		case role == task.CommentsWithPatch:
			err = p.addOffer(ctx, &comment, t, first)
		case role == task.CommentsOnTests && comment.Proof == nil:
			comment.Proof, err = p.Store.Run(ctx, first.Run)
		case role == task.CommentsOnChange && comment.Change == nil: // the newest task comes first
			attack := checks.Result(record.KindAttack)
			worthPosting = first.TouchesCI || first.Comment == policy.CommentAlways
			comment.Attacking, comment.Dashboard = attack == nil, p.pageOf(t, "")
			comment.Change, err = results.Compared(ctx, p.Store, first, attack)
		}
		if err != nil {
			return comment, false, err
		}
	}
	return comment, worthPosting || comment.HasNews(), nil
}

func (p *pass) addOffer(ctx context.Context, comment *markdown.Comment, t *task.Task, result *task.Result) error {
	fix, err := p.Store.Fix(ctx, t)
	if fix == nil || fix.State != task.FixOffered {
		return err
	}
	run, err := p.Store.Run(ctx, result.Run)
	if err != nil {
		return err
	}
	// The record's copy went through JSON, which keeps only UTF-8.
	run.Repair.Patch = string(fix.Patch)
	if !slices.ContainsFunc(comment.Offers, func(other *record.Repair) bool { return other.Patch == run.Repair.Patch }) {
		comment.Offers = append(comment.Offers, run.Repair)
	}
	return nil
}

func (p *pass) suggest(ctx context.Context) error {
	audit := p.checks.Result(record.KindAudit)
	if audit == nil || len(audit.Suggestions) == 0 || audit.Comment == policy.CommentNever {
		return nil
	}
	return p.sendIfChanged(ctx, fmt.Sprint("suggestions/", p.task.Pull), p.task.Commit, func() error {
		if current, err := p.isCurrent(ctx); !current {
			return err
		}
		return p.Publisher.Suggest(ctx, p.task.Repo, p.task.Pull, p.task.Commit, audit.Suggestions)
	})
}

// sendIfChanged sends a reply unless the last one under its key had the same digest.
func (p *pass) sendIfChanged(ctx context.Context, key, digest string, send func() error) error {
	sent, err := p.Store.Reply(ctx, p.task.Repo.ID, key)
	if err != nil || sent.Digest == digest {
		return err
	}
	if err := send(); err != nil {
		return err
	}
	return p.Store.SaveReply(ctx, p.task.Repo.ID, key, store.Reply{Digest: digest})
}
