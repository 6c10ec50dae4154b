package task

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// CheckPrefix begins the name of each of the App's checks.
const CheckPrefix = "Pipeproof / "

// CheckName is the name that branch rules know a check by.
func CheckName(kind record.Kind) string {
	return CheckPrefix + cmp.Or(CheckOf(kind).Name, string(kind))
}

// CheckName is the name of one of the task's checks.
func (t *Task) CheckName(kind record.Kind) string {
	if t.CheckSuffix == "" {
		return CheckName(kind)
	}
	return CheckName(kind) + " (" + t.CheckSuffix + ")"
}

// NameChecks tells the task's checks from those of the commit's other tasks, which come newest first.
// GitHub shows only the newest check of a name. The first task of a kind keeps the plain one.
func (t *Task) NameChecks(atCommit []*Task) {
	target := t.Kind.Traits().Target
	t.CheckSuffix = ""
	for _, first := range slices.Backward(atCommit) {
		if target == nil || first.Kind != t.Kind || target(first) == "" {
			continue
		}
		if target(t) != "" && target(t) != target(first) {
			t.CheckSuffix = path.Base(target(t))
		}
		return
	}
}

// Conclusion is how a check run ends, in GitHub's words.
type Conclusion string

// The conclusions. A required check passes with Success, Neutral and Skipped.
const (
	Success        Conclusion = "success"
	Failure        Conclusion = "failure"
	Neutral        Conclusion = "neutral"
	Skipped        Conclusion = "skipped"
	Cancelled      Conclusion = "cancelled"
	ActionRequired Conclusion = "action_required"
)

// Button identifies a button on a check run.
type Button string

// The buttons.
const (
	// ApproveButton pushes a fix that waits for approval.
	ApproveButton Button = "approve"
	// RunButton lets an outsider's commit run in the sandbox.
	RunButton Button = "run"
	// HardenButton starts a hardening of what an attack proved.
	HardenButton Button = "harden"
	// RerunButton has GitHub run a workflow's failed jobs again.
	RerunButton Button = "rerun"
)

// IsKnown reports whether the App has such a button.
func (b Button) IsKnown() bool {
	return slices.Contains([]Button{ApproveButton, RunButton, HardenButton, RerunButton}, b)
}

// Check is one check run of a task.
type Check struct {
	Kind record.Kind
	// GitHubID is 0 until the check run has been created.
	GitHubID int64
	// Result is nil until the work is done.
	Result *Result
	// Published is set once GitHub has the result.
	Published bool
	// Progress is what to show until there is a result, if anything.
	Progress string
}

// Result is what a piece of work found, ready to publish.
type Result struct {
	Conclusion Conclusion `json:"conclusion"`
	Title      string     `json:"title"`
	Summary    string     `json:"summary"`
	// Run and BaseRun are the IDs of the records behind it, if any.
	Run         string           `json:"run,omitempty"`
	BaseRun     string           `json:"base_run,omitempty"`
	Annotations []record.Finding `json:"annotations,omitempty"`
	// Suggestions are findings whose fixes lie on lines that the change touched.
	Suggestions []record.Finding `json:"suggestions,omitempty"`
	// Comment is the repository's comment setting.
	Comment string `json:"comment,omitempty"`
	// SARIF is its sarif setting.
	SARIF string `json:"sarif,omitempty"`
	// TouchesCI is set when the change edits a pipeline file.
	TouchesCI bool   `json:"touches_ci,omitempty"`
	Button    Button `json:"button,omitempty"`
}

// HasRun reports whether there is a result, with a record behind it.
func (r *Result) HasRun() bool { return r != nil && r.Run != "" }

// Checks are a task's checks. The one that the others wait for comes first.
type Checks []*Check

// Result returns the result of one check, or nil.
func (checks Checks) Result(kind record.Kind) *Result {
	for _, check := range checks {
		if check.Kind == kind {
			return check.Result
		}
	}
	return nil
}

// HaveButton reports whether one of the checks shows a button.
func (checks Checks) HaveButton(button Button) bool {
	return slices.ContainsFunc(checks, func(check *Check) bool { return check.Result != nil && check.Result.Button == button })
}

// AllConcluded reports whether every check has its result.
func (checks Checks) AllConcluded() bool {
	return !slices.ContainsFunc(checks, func(check *Check) bool { return check.Result == nil })
}

// Soften turns a scheduled task's failure into neutral. No change is to blame
// for what such a task finds, so it leaves no red mark on the branch.
func (t *Task) Soften(conclusion Conclusion) Conclusion {
	if t.Scheduled && conclusion == Failure {
		return Neutral
	}
	return conclusion
}

// Unfinished returns the result of a check whose work could not be done.
func (t *Task) Unfinished(check CheckTraits, reason string) Result {
	return Result{
		Conclusion: t.Soften(check.IfUnfinished),
		Title:      fmt.Sprintf("The %s could not run", check.Noun),
		Summary:    markdown.WithNotes("Nothing is known about this commit from this check. Re-run it to try again.", reason),
	}
}
