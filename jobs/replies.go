package jobs

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// The values of the comment setting, beside the default.
const (
	commentAlways = "always"
	commentNever  = "never"
)

// comment posts or edits the pull request's one comment. Once there is one, it
// is kept up to date even when there is nothing left to report.
func (p *publication) comment(ctx context.Context) error {
	own := p.checks[0].Result
	if p.task.Pull == 0 || p.task.Event == store.MergeGroup || own == nil || own.Run == "" || own.Comment == commentNever {
		return nil
	}
	key := fmt.Sprint("comment/", p.task.Pull)
	sent, err := p.Store.Reply(ctx, p.task.Repo.ID, key)
	if err != nil {
		return err
	}
	comment, wanted, err := p.gatherComment(ctx)
	if err != nil || comment.Change == nil && comment.Offers == nil {
		return err
	}
	body := comment.String()
	digest := record.Fingerprint(body)
	if digest == sent.Digest || !wanted && sent.GitHubID == 0 {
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

// gatherComment draws on every task at the commit, so that an audit and a repair
// do not overwrite each other. wanted says whether it is worth a new comment.
func (p *publication) gatherComment(ctx context.Context) (comment markdown.Comment, wanted bool, err error) {
	comment.Origin, comment.Dashboard = p.origin(p.task), p.pageOf(p.task, "")
	tasks, err := p.Store.TasksAt(ctx, p.task.Repo.ID, p.task.Commit)
	if err != nil {
		return comment, false, err
	}
	for _, task := range slices.DeleteFunc(tasks, func(t *store.Task) bool { return t.Lane() != p.task.Lane() }) {
		checks, err := p.Store.Checks(ctx, task)
		if err != nil {
			return comment, false, err
		}
		switch first := checks[0].Result; {
		case first == nil || first.Run == "" || task.Hardening != nil || task.Solves() || task.Event == store.Siege:
		case task.Failure != nil:
			err = p.addOffer(ctx, &comment, task, first)
		case comment.Change == nil:
			attack := checks.Result(record.KindAttack)
			comment.Attacking, wanted = attack == nil, first.TouchesCI || first.Comment == commentAlways
			comment.Dashboard = p.pageOf(task, "")
			comment.Change, err = p.comparison(ctx, first, attack)
		}
		if err != nil {
			return comment, false, err
		}
	}
	return comment, wanted || comment.HasNews(), nil
}

func (p *publication) addOffer(ctx context.Context, comment *markdown.Comment, task *store.Task, result *store.Result) error {
	fix, err := p.Store.Fix(ctx, task)
	if fix == nil || fix.State != store.FixOffered {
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

func (p *publication) suggest(ctx context.Context) error {
	audit := p.checks.Result(record.KindAudit)
	if audit == nil || len(audit.Suggestions) == 0 || audit.Comment == commentNever {
		return nil
	}
	return p.once(ctx, fmt.Sprint("suggestions/", p.task.Pull), p.task.Commit, func() error {
		if current, err := p.isCurrent(ctx); !current {
			return err
		}
		return p.Publisher.Suggest(ctx, p.task.Repo, p.task.Pull, p.task.Commit, audit.Suggestions)
	})
}

// uploadSARIF waits for the attack, since a later upload would replace this one.
// A merge group gets none: its commit is uploaded when it reaches the branch.
func (p *publication) uploadSARIF(ctx context.Context) error {
	audit, attack := p.checks.Result(record.KindAudit), p.checks.Result(record.KindAttack)
	if audit == nil || audit.Run == "" || attack == nil || p.task.Event == store.MergeGroup {
		return nil
	}
	proofs, err := p.proofsFor(ctx, attack)
	if err != nil {
		return err
	}
	run, err := p.everything(ctx, audit.Run, proofs)
	if err != nil {
		return err
	}
	// The kind names the category, and an alert closes only by a later upload to its own.
	run.Kind = record.KindAttack
	ref := "refs/heads/" + p.task.Branch
	if p.task.Pull != 0 {
		ref = fmt.Sprintf("refs/pull/%d/head", p.task.Pull)
	}
	var found []string
	for _, f := range run.Findings {
		found = append(found, f.Fingerprint, string(f.Severity), string(f.Evidence))
	}
	return p.once(ctx, "sarif/"+ref+"@"+p.task.Commit, record.Fingerprint(found...), func() error {
		document, err := report.SARIF(run)
		if err != nil {
			return err
		}
		return p.Publisher.SARIF(ctx, p.task.Repo, ref, p.task.Commit, document)
	})
}

// proofsFor returns the attack whose findings go into the SARIF. While the default
// branch cannot be attacked, its last attack keeps the proved alerts open.
func (p *publication) proofsFor(ctx context.Context, attack *store.Result) (runID string, err error) {
	if attack.Run != "" || p.task.Event != store.Push {
		return attack.Run, nil
	}
	known, err := p.Store.Standing(ctx, p.task.Repo.ID)
	if known == nil {
		return "", err
	}
	return known.AttackRun, err
}

// once sends a reply unless the last one under its key had the same digest.
func (p *publication) once(ctx context.Context, key, digest string, send func() error) error {
	if sent, err := p.Store.Reply(ctx, p.task.Repo.ID, key); err != nil || sent.Digest == digest {
		return err
	}
	if err := send(); err != nil {
		return err
	}
	return p.Store.SaveReply(ctx, p.task.Repo.ID, key, store.Reply{Digest: digest})
}
