package policy

import (
	"slices"

	"github.com/pipeproof/pipeproof/app/task"
)

// Patch is a verified patch, with the facts that decide whether it may be pushed.
type Patch struct {
	// Run is the ID of the record that verified it.
	Run  string
	Diff string
	// NeedsReview is set when it changes what a test expects, or undoes the author's change.
	NeedsReview    bool
	AddsDependency bool
	ByModel        bool
	// NeedsBase is set when it applies only after the base branch is merged in.
	NeedsBase bool
}

// WhyWait ends the sentence "The patch ..." for one that needs a maintainer's approval, and is otherwise "".
func (c *Change) WhyWait(patch Patch) string {
	return c.Settings.Fixes.WhyWait(patch.NeedsReview, patch.AddsDependency, patch.ByModel)
}

// NewFix decides whether a patch is pushed, waits for approval or is only shown.
// rejected lists the patches that maintainers have turned down.
func (c *Change) NewFix(patch Patch, rejected []string) *task.Fix {
	fix := &task.Fix{State: task.FixReady, Patch: []byte(patch.Diff), Run: patch.Run}
	switch whyWait := c.WhyWait(patch); {
	case slices.Contains(rejected, patch.Diff):
		fix.State, fix.Note = task.FixRefused, "A maintainer has rejected this very patch, so it is not proposed again."
	case !c.mayPushBranch():
		fix.State, fix.Note = task.FixOffered, noBranchNote
	case patch.NeedsBase:
		fix.State, fix.Note = task.FixOffered, "The patch is for the merge with the base branch. Merge that in, then apply the patch below with `git apply`."
	case whyWait != "":
		fix.State, fix.Note = task.FixWaiting, "The patch "+whyWait+", so it waits until someone with write access approves it."
	}
	return fix
}

// NewApprovedFix is [Change.NewFix] for a patch that a maintainer approved by asking for it.
func (c *Change) NewApprovedFix(patch Patch, maintainer string) *task.Fix {
	fix := &task.Fix{State: task.FixReady, Patch: []byte(patch.Diff), Run: patch.Run, ApprovedBy: maintainer}
	if !c.mayPushBranch() {
		fix.State, fix.Note = task.FixOffered, noBranchNote
	}
	return fix
}

const noBranchNote = "No branch is pushed for a fork or for Dependabot. Apply the patch below with `git apply`."

// mayPushBranch is false for code that GitHub runs without the repository's secrets. On a branch of Pipeproof's it would get them.
func (c *Change) mayPushBranch() bool { return !c.Task.IsFromFork() && !c.Task.IsByDependabot() }
