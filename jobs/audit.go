package jobs

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const (
	maxAnnotations = 200
	maxSuggestions = 10
)

// audit compares the audits of a commit and its base, and decides whether the
// change deserves an attack.
func (w *Workers) audit(ctx context.Context, task *store.Task, _ *river.Job[auditArgs]) error {
	c, err := w.fetchChange(ctx, task)
	if err != nil {
		return err
	}
	base, head, err := w.auditBoth(ctx, task, c)
	if err != nil {
		return err
	}
	result, err := w.auditResult(ctx, task, c, base, head)
	if err != nil {
		return err
	}
	noAttack, err := w.attackShortcut(ctx, task, c, head)
	if err != nil {
		return err
	}
	startSiege := w.planSiege(ctx, task, c)
	return w.finish(ctx, task, record.KindAudit, result, func(tx *Tx) error {
		if err := startSiege(tx); err != nil {
			return err
		}
		for _, run := range []*record.Run{base, head} {
			if run != nil {
				if err := tx.SaveRun(ctx, task, run, ""); err != nil {
					return err
				}
			}
		}
		if noAttack == nil {
			return tx.enqueue(ctx, attackArgs{forTask{task.ID}, c.base, c.settings, task.Scheduled})
		}
		_, err := tx.Conclude(ctx, task, record.KindAttack, *noAttack)
		return err
	})
}

// auditBoth returns no base for a change that has none.
func (w *Workers) auditBoth(ctx context.Context, task *store.Task, c *change) (base, head *record.Run, err error) {
	lookup, err := w.Forge.Lookup(ctx, task.Repo)
	if err != nil {
		return nil, nil, err
	}
	audit := func(commit string, against string) (*record.Run, error) {
		run, err := engine.Audit(ctx, engine.AuditRequest{
			Source: engine.Source{Dir: c.mirror.Dir, Commit: commit}, Settings: c.settings, Lookup: lookup, BaseCommit: against,
		})
		if err != nil {
			return nil, err
		}
		// The engine would ask for a token, which the App has.
		if lookup == nil {
			for i := range run.NotRun {
				run.NotRun[i].Reason = "the App is running offline"
			}
		}
		return w.adopt(task, commit, run), nil
	}
	if c.base == "" {
		head, err = audit(c.head, "")
		return nil, head, err
	}
	if base, err = audit(c.base, ""); err != nil {
		return nil, nil, err
	}
	head, err = audit(c.head, c.base)
	return base, head, err
}

// adopt readies a record from the engine for storing and showing.
func (w *Workers) adopt(task *store.Task, commit string, run *record.Run) *record.Run {
	run.Repository, run.Commit = task.Repo.FullName(), commit
	w.Redactor.Run(run)
	return run
}

func (w *Workers) auditResult(ctx context.Context, task *store.Task, c *change, base, head *record.Run) (store.Result, error) {
	result := store.Result{Run: head.ID, Comment: c.settings.Comment}
	compared, pipeline := compare(base, head), slices.Concat(head.Files, []string{config.RepoFile})
	if base != nil {
		changed, err := c.mirror.ChangedFiles(ctx, c.base, c.head)
		if err != nil {
			return store.Result{}, err
		}
		pipeline = append(pipeline, base.Files...)
		result.BaseRun = base.ID
		result.TouchesCI = slices.ContainsFunc(changed, func(file string) bool { return slices.Contains(pipeline, file) })
	}
	broken, err := c.brokenSettings(ctx)
	if err != nil {
		return store.Result{}, err
	}
	if task.Event == store.PullRequest {
		if result.Suggestions, err = c.suggestions(ctx, compared.Findings); err != nil {
			return store.Result{}, err
		}
	}
	result.Conclusion, result.Title = auditVerdict(compared, c)
	result.Annotations = annotations(compared.Findings, compared.Skipped)
	notes := []string{c.mistake.note()}
	if broken != nil {
		result.Conclusion, result.Title = store.Failure, fmt.Sprintf("A mistake in %s, line %d", config.RepoFile, broken.Line)
		result.Annotations = append([]record.Finding{{
			Rule: "settings", Severity: record.High, File: config.RepoFile, Line: broken.Line, Message: w.Redactor.Text(broken.Message),
		}}, result.Annotations...)
		notes = append(notes, fmt.Sprintf("This change leaves a mistake in `%s` on line %d: %s", config.RepoFile, broken.Line, broken.Message))
	}
	if result.Conclusion == store.Failure {
		result.Conclusion = failing(task)
	}
	result.Summary = w.Redactor.Text(markdown.WithNotes(markdown.Audit(compared, w.origin(task)), notes...))
	return result, nil
}

// compare takes every finding for new when there is no base.
func compare(base, head *record.Run) *record.Run {
	if base == nil {
		return head
	}
	return engine.Compare(base, head)
}

func (w *Workers) origin(task *store.Task) markdown.Origin {
	return markdown.Origin{RepoURL: w.Forge.URL(task.Repo), Commit: task.Commit}
}

func auditVerdict(compared *record.Run, c *change) (store.Conclusion, string) {
	passed, reason := compared.Gate(c.settings.FailBelow)
	switch {
	case !passed:
		return store.Failure, capitalised(reason)
	case len(compared.Skipped) > 0:
		return store.Failure, "Part of the pipeline could not be read"
	case c.mistake != nil:
		return store.Neutral, "Passed with the default settings"
	case len(compared.Files) == 0:
		return store.Neutral, "No pipeline to audit"
	case len(compared.Findings) == 0:
		return store.Success, "No new findings"
	}
	return store.Success, markdown.Count(len(compared.Findings), "new finding") + ", none high or critical"
}

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func annotations(findings []record.Finding, unread []record.Skipped) []record.Finding {
	var all []record.Finding
	for _, s := range unread {
		all = append(all, record.Finding{Rule: "could not be read", Severity: record.High, File: s.File, Line: s.Line, Message: s.Reason})
	}
	all = append(all, markdown.WorstFirst(findings)...)
	return all[:min(len(all), maxAnnotations)]
}

// brokenSettings returns the mistake in a settings file that the change edits.
func (c *change) brokenSettings(ctx context.Context) (*config.Error, error) {
	after, _, err := c.mirror.File(ctx, c.head, config.RepoFile, config.MaxRepoBytes+1)
	if err != nil {
		return nil, err
	}
	_, err = config.ParseRepo(after)
	mistake, found := errors.AsType[*config.Error](err)
	if !found || c.base == "" {
		return mistake, nil
	}
	before, _, err := c.mirror.File(ctx, c.base, config.RepoFile, config.MaxRepoBytes+1)
	if err != nil || slices.Equal(before, after) {
		return nil, err
	}
	return mistake, nil
}

// suggestions picks the findings whose fixes lie on lines that the change
// touched. No two overlap, so that they can be committed as a batch.
func (c *change) suggestions(ctx context.Context, findings []record.Finding) ([]record.Finding, error) {
	fixable := slices.DeleteFunc(markdown.WorstFirst(findings), func(f record.Finding) bool { return f.Fix == nil })
	if len(fixable) == 0 {
		return nil, nil
	}
	// A pattern by extension keeps both names of a renamed file in the diff.
	var patterns []string
	for _, f := range fixable {
		patterns = append(patterns, "*"+path.Ext(f.File))
	}
	slices.Sort(patterns)
	diff, err := c.mirror.Diff(ctx, c.base, c.head, slices.Compact(patterns)...)
	var picked []record.Finding
	for _, f := range fixable {
		overlaps := func(other record.Finding) bool {
			return other.File == f.File && other.Fix.Line <= f.Fix.EndLine && f.Fix.Line <= other.Fix.EndLine
		}
		if len(picked) < maxSuggestions && diff.Changes(f.File, f.Fix.Line, f.Fix.EndLine) && !slices.ContainsFunc(picked, overlaps) {
			picked = append(picked, f)
		}
	}
	return picked, err
}
