// Package task holds the App's domain types: a task, its kind, its checks and its fix.
// It has no SQL and never calls GitHub.
//
// It is the binary's own and promises no stable API.
package task

import (
	"fmt"
	"slices"
	"time"
)

// The events that start a task. An event says why a task exists, and its [Kind] what it does.
const (
	PullRequest  = "pull_request"
	MergeGroup   = "merge_group"
	Push         = "push"
	WorkflowRun  = "workflow_run"
	IssueComment = "issue_comment"
	// HardenPressed is a press of that button on an attack's check.
	HardenPressed = "harden"
	// InstructionsChanged is an audit's discovery that a change edits an agent's instructions.
	InstructionsChanged = "siege"
	// CodeChanged is an audit's discovery that a change edits code or tests.
	CodeChanged = "prove"
)

// Dependabot is the login of GitHub's dependency bot.
const Dependabot = "dependabot[bot]"

// Repo is a repository that the App is installed on. Queued jobs hold it as JSON, and
// the store finds them by these names, so the tags must not change.
type Repo struct {
	ID             int64  `json:"ID"`
	InstallationID int64  `json:"InstallationID"`
	Owner          string `json:"Owner"`
	Name           string `json:"Name"`
	Private        bool   `json:"Private"`
	DefaultBranch  string `json:"DefaultBranch"`
}

// FullName is owner/name.
func (r Repo) FullName() string { return r.Owner + "/" + r.Name }

// IDs lists the IDs of some repositories.
func IDs(repos []Repo) []int64 {
	ids := make([]int64, len(repos))
	for i, repo := range repos {
		ids[i] = repo.ID
	}
	return ids
}

// Task is the work that one event asked for on one commit.
type Task struct {
	ID int64
	// Key names the task to GitHub. Unlike ID, it is not reused by a new database.
	Key  string
	Kind Kind
	Repo Repo
	// Delivery is the GUID of the webhook that led to the task, if one did.
	Delivery string
	Event    string
	Commit   string
	Subject
	// Superseded is set once the task's work is no longer wanted.
	Superseded bool
	// Announced is set once its checks may exist on GitHub.
	Announced bool
}

// Subject says where a task's commit comes from, and holds the inputs of its work.
type Subject struct {
	Branch string `json:"branch"`
	// Pull is the pull request that the commit heads, or that a merge group adds.
	Pull       int    `json:"pull,omitempty"`
	BaseBranch string `json:"base_branch,omitempty"`
	// Before is where the branch was before the push, or a merge group's parent.
	Before string `json:"before,omitempty"`
	// Rerun is set when a person asked for the task again.
	Rerun bool `json:"rerun,omitempty"`
	// Scheduled is set when a timer, and no push, asked for the default branch to be judged.
	Scheduled bool `json:"scheduled,omitempty"`
	// Author opened the pull request, and Fork says that its branch is in another repository.
	Author string `json:"author,omitempty"`
	Fork   bool   `json:"fork,omitempty"`
	Draft  bool   `json:"draft,omitempty"`
	// ApprovedBy is the maintainer who let an outsider's commit run.
	ApprovedBy string `json:"approved_by,omitempty"`
	// CheckSuffix is set where another task of the commit has the plain names of the checks.
	CheckSuffix string `json:"check_suffix,omitempty"`

	// Failure is the run to repair. It is nil if a comment asked for a fix and no run had failed.
	Failure *Run `json:"failure,omitempty"`
	// Command is the comment that asked for the task, if one did.
	Command *Command `json:"command,omitempty"`
	// Hardening lists the findings to mend.
	Hardening *Hardening `json:"hardening,omitempty"`
}

// Command is a maintainer's comment on an issue or a pull request.
type Command struct {
	By      string `json:"by"`
	Issue   int    `json:"issue"`
	Comment int64  `json:"comment"`
	// Task is the entry of the settings' `tasks` to solve.
	Task string `json:"task,omitempty"`
}

// Hardening says which findings a person asked to have mended.
type Hardening struct {
	// Attack is the ID of the run that proved them, and Event is the event that it simulated.
	Attack string `json:"attack"`
	Event  string `json:"event"`
	// Findings are fingerprints.
	Findings []string `json:"findings"`
	AskedBy  string   `json:"asked_by"`
}

// Run is one attempt of a workflow run on GitHub.
type Run struct {
	RunID    int64  `json:"run_id"`
	Attempt  int    `json:"attempt"`
	Workflow string `json:"workflow"`
	Event    string `json:"event"`
	// HeadOwner and HeadRepoID say where the branch is, which may be a fork.
	HeadOwner  string `json:"head_owner"`
	HeadRepoID int64  `json:"head_repo_id"`
	Dependabot bool   `json:"dependabot,omitempty"`
	// Ended is when it did. A repair hides the releases of packages that were made later.
	Ended time.Time `json:"ended,omitzero"`
}

// TestsHeadCommit is false for events such as pull_request_target, whose runs test other code.
func (r Run) TestsHeadCommit() bool {
	return slices.Contains([]string{PullRequest, Push, "schedule", "workflow_dispatch"}, r.Event)
}

// Follows reports whether r is a later run, or a later attempt, of the same workflow, event and repository.
func (r Run) Follows(earlier Run) bool {
	if r.Workflow != earlier.Workflow || r.Event != earlier.Event || r.HeadRepoID != earlier.HeadRepoID {
		return false
	}
	if r.RunID == earlier.RunID {
		return r.Attempt > earlier.Attempt
	}
	return r.RunID > earlier.RunID
}

// Lane names a pull request or a branch. Within a lane, newer work replaces older.
type Lane string

// BranchLane names the lane of a branch.
func BranchLane(branch string) Lane { return Lane("branch/" + branch) }

// PullLane names the lane of a pull request.
func PullLane(number int) Lane { return Lane(fmt.Sprint("pull/", number)) }

// Lane returns the task's lane.
func (t *Task) Lane() Lane {
	switch {
	case t.Pull != 0 && t.Event != MergeGroup:
		return PullLane(t.Pull)
	case t.FailedInFork():
		// A fork's branch may share its name with one of the repository's own.
		return Lane(fmt.Sprint("fork/", t.Failure.HeadRepoID, "/", t.Branch))
	}
	return BranchLane(t.Branch)
}

// FailedInFork reports whether the failed run's code is from another repository, or from a deleted one.
func (t *Task) FailedInFork() bool { return t.Failure != nil && t.Failure.HeadRepoID != t.Repo.ID }

// IsFromFork reports whether the commit is from another repository.
func (t *Task) IsFromFork() bool { return t.Fork || t.FailedInFork() }

// IsByDependabot reports whether Dependabot opened the pull request or started the failed run.
func (t *Task) IsByDependabot() bool {
	startedTheRun := t.Failure != nil && t.Failure.Dependabot
	return t.Author == Dependabot || startedTheRun
}

// FailedWorkflow is the path of the workflow whose run failed, or "".
func (t *Task) FailedWorkflow() string {
	if t.Failure == nil {
		return ""
	}
	return t.Failure.Workflow
}

// WantsFreshRuns reports whether earlier results must not be reused. A re-run and a
// scheduled task exist to notice what has changed outside the repository.
func (t *Task) WantsFreshRuns() bool { return t.Rerun || t.Scheduled }

// IsRepeat reports whether a person asked for the task to be started a second time.
func (t *Task) IsRepeat() bool { return t.Rerun || t.ApprovedBy != "" }

// OutlivesPushes reports whether the task is still wanted after its branch has moved on.
func (t *Task) OutlivesPushes() bool { return t.Kind.Traits().OutlivesPushes && t.Pull == 0 }

// OnceKey is equal for tasks of which only the first is wanted, and "" for a task that is always wanted.
func (t *Task) OnceKey() string {
	key := t.Kind.Traits().OnceKey
	if key == nil || t.IsRepeat() {
		return ""
	}
	return key(t)
}

// WithoutRepeats drops each task that a later one repeats. The tasks are of one commit, newest first.
func WithoutRepeats(tasks []*Task) []*Task {
	type work struct {
		lane          Lane
		kind          Kind
		event, target string
	}
	seen := map[work]bool{}
	return slices.DeleteFunc(tasks, func(t *Task) bool {
		this := work{lane: t.Lane(), kind: t.Kind, event: t.Event}
		if target := t.Kind.Traits().Target; target != nil {
			this.target = target(t)
		}
		repeated := seen[this]
		seen[this] = true
		return repeated
	})
}
