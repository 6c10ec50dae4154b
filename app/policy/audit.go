package policy

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const (
	maxAnnotations = 200
	maxSuggestions = 10
)

// The values of the comment setting, beside the default.
const (
	CommentAlways = "always"
	CommentNever  = "never"
)

// UploadsSARIF applies the sarif setting.
func UploadsSARIF(setting string, isPull bool) bool {
	return setting != "never" && (setting != "default-branch" || !isPull)
}

// maxAuditTime is far more than any real repository needs. It keeps a few pull requests from holding every worker.
const maxAuditTime = 2 * time.Minute

const errAuditTooLong = forge.Refusal("reading the pipeline took more than 2 minutes")

// Audit audits the change's commit and its base. base is nil for a change that has none.
func (c *Change) Audit(ctx context.Context, f *forge.Forge) (base, head *record.Run, err error) {
	lookup, err := f.Lookup(ctx, c.Task.Repo)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxAuditTime, errAuditTooLong)
	defer cancel()
	request := engine.AuditRequest{
		Source: engine.Source{Dir: c.Mirror.Dir, Commit: c.Base}, Repository: c.Task.Repo.FullName(), Settings: c.Settings, Lookup: lookup,
	}
	if c.Base != "" {
		if base, err = engine.Audit(ctx, request); err != nil {
			return nil, nil, err
		}
	}
	request.Source.Commit, request.BaseCommit = c.Task.Commit, c.Base
	if head, err = engine.Audit(ctx, request); err != nil {
		return nil, nil, err
	}
	return base, head, nil
}

// Compare returns what is new in head. Without a base, that is everything.
func Compare(base, head *record.Run) *record.Run {
	if base == nil {
		return head
	}
	return engine.Compare(base, head)
}

// Gate reports whether a comparison passes, and if not, why. A pipeline that was not read whole never passes.
func Gate(compared *record.Run, failBelow int) (passed bool, reason string) {
	passed, reason = compared.Gate(failBelow)
	if passed && len(compared.Skipped) > 0 {
		return false, "part of the pipeline could not be read"
	}
	return passed, reason
}

// AuditResult is the audit check's result for the two runs from [Change.Audit].
func (c *Change) AuditResult(
	ctx context.Context, base, head *record.Run, attackFollows bool, origin markdown.Origin, redactor *record.Redactor,
) (task.Result, error) {
	compared := Compare(base, head)
	result := task.Result{Run: head.ID, Comment: c.Settings.Comment, SARIF: c.Settings.SARIF, Annotations: annotations(compared.Findings, compared.Skipped)}
	result.Conclusion, result.Title = c.auditVerdict(compared)
	broken, err := c.brokenSettings(ctx)
	if err != nil {
		return task.Result{}, err
	}
	if base != nil {
		result.BaseRun = base.ID
		if result.TouchesCI, err = c.touchesAny(ctx, slices.Concat(head.Files, base.Files, []string{config.RepoFile})); err != nil {
			return task.Result{}, err
		}
	}
	if c.Task.Event == task.PullRequest {
		if result.Suggestions, err = c.suggestions(ctx, compared.Findings); err != nil {
			return task.Result{}, err
		}
	}
	notes := []string{c.Mistake.Note()}
	if broken != nil {
		result.Conclusion, result.Title = task.Failure, fmt.Sprintf("A mistake in %s, line %d", config.RepoFile, broken.Line)
		result.Annotations = slices.Insert(result.Annotations, 0, record.Finding{
			Rule: "settings", Severity: record.High, File: config.RepoFile, Line: broken.Line, Message: redactor.Text(broken.Message),
		})
		notes = append(notes, fmt.Sprintf("This change leaves a mistake in `%s` on line %d: %s", config.RepoFile, broken.Line, broken.Message))
	}
	result.Conclusion = c.Task.Soften(result.Conclusion)
	// A change has one score. Where it is attacked, that check has it, with the audit's findings counted in.
	shown := *compared
	if attackFollows {
		shown.Score = nil
	}
	result.Summary = redactor.Text(markdown.WithNotes(markdown.Audit(&shown, origin), notes...))
	return result, nil
}

func (c *Change) auditVerdict(compared *record.Run) (task.Conclusion, string) {
	passed, reason := Gate(compared, c.Settings.FailBelow)
	switch {
	case !passed:
		return task.Failure, capitalised(reason)
	case c.Mistake != nil:
		return task.Neutral, "Passed with the default settings"
	case len(compared.Files) == 0:
		return task.Neutral, "No pipeline to audit"
	case len(compared.Findings) == 0:
		return task.Success, "No new findings"
	}
	return task.Success, markdown.Count(len(compared.Findings), "new finding") + ", none high or critical"
}

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func (c *Change) touchesAny(ctx context.Context, files []string) (bool, error) {
	changed, err := c.Mirror.ChangedFiles(ctx, c.Base, c.Task.Commit)
	return slices.ContainsFunc(changed, func(file string) bool { return slices.Contains(files, file) }), err
}

func annotations(findings []record.Finding, unread []record.Skipped) []record.Finding {
	var all []record.Finding
	for _, s := range unread {
		all = append(all, record.Finding{Rule: "could not be read", Severity: record.High, File: s.File, Line: s.Line, Message: s.Reason})
	}
	all = append(all, markdown.WorstFirst(findings)...)
	return all[:min(len(all), maxAnnotations)]
}

// suggestions picks the findings whose fixes lie on lines that the change
// touched. No two overlap, so that they can be committed as a batch.
func (c *Change) suggestions(ctx context.Context, findings []record.Finding) ([]record.Finding, error) {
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
	diff, err := c.Mirror.Diff(ctx, c.Base, c.Task.Commit, slices.Compact(patterns)...)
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
