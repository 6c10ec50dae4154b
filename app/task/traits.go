package task

import (
	"context"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// Traits say what a kind of task does. A test fails if a field that is not tagged optional is left out.
type Traits struct {
	// Work is the first job after the task has been admitted, and Queue is where that job waits.
	Work  func(Worker, context.Context, *Task) error
	Queue Queue
	// Checks are created with the task. The others wait for the first.
	Checks []CheckTraits
	// Comment is what the task adds to its pull request's comment.
	Comment CommentRole

	// StartsOnOldCommit admits the task even if its commit has already been replaced.
	StartsOnOldCommit bool `trait:"optional"`
	// OutlivesPushes keeps a branch's task, and its fix, when the branch moves on.
	// A push to a pull request still cancels it.
	OutlivesPushes bool `trait:"optional"`
	// Target tells apart several tasks of this kind on one commit.
	Target func(*Task) string `trait:"optional"`
	// OnceKey is as [Task.OnceKey].
	OnceKey func(*Task) string `trait:"optional"`

	// DescribeFix words the pull request. A kind that makes patches must have it.
	DescribeFix func(*Task, *record.Run, markdown.Origin) (title, body string) `trait:"optional"`
	// EditsWorkflows says that pushing the fix needs a permission that installations may
	// withhold. Without that permission the fix is offered as a patch.
	EditsWorkflows bool `trait:"optional"`
}

// CheckTraits describe one check run, and the work behind it.
type CheckTraits struct {
	// Kind is that of the engine's run, and names the check unless Name does.
	Kind record.Kind
	Name string `trait:"optional"`
	// Noun fills the sentence "The ... could not run".
	Noun string
	// RunningTitle and RunningSummary are shown until there is a result.
	RunningTitle, RunningSummary string
	Models                       ModelUse
	// These conclude a check whose work was cancelled, is an outsider's that
	// no maintainer has approved, or could not be done.
	IfCancelled, IfUnapproved, IfUnfinished Conclusion
	// HasResult reports whether a record has the part that the App goes on to read.
	HasResult func(*record.Run) bool `trait:"optional"`
	// Patch points at the patch in a record that has its result. Work that makes no patch leaves it nil.
	Patch func(*record.Run) *string `trait:"optional"`
}

// Queue is one of River's queues. Each has its own workers, so that checks
// appear and audits finish however many sandboxes are busy.
type Queue string

// The queues.
const (
	GitHubQueue  Queue = "github"
	AuditQueue   Queue = "audit"
	SandboxQueue Queue = "sandbox"
)

// CommentRole is what a task adds to the one comment on its pull request.
type CommentRole int

// The roles.
const (
	NeverComments CommentRole = iota + 1
	// CommentsOnChange adds what the change made better or worse.
	CommentsOnChange
	// CommentsOnTests adds what was proved of the change's tests.
	CommentsOnTests
	// CommentsWithPatch adds a verified patch that may not be pushed.
	CommentsWithPatch
)

// ModelUse says how work depends on a model, and so on the daily allowance.
type ModelUse int

// The uses.
const (
	NoModel ModelUse = iota + 1
	// MayUseModel goes on without a model once the allowance is spent.
	MayUseModel
	// NeedsModel is refused once the allowance is spent.
	NeedsModel
)

// AllChecks lists the checks of every kind of task.
func AllChecks() []CheckTraits {
	var all []CheckTraits
	for _, kind := range Kinds() {
		all = append(all, kind.Traits().Checks...)
	}
	return all
}

// CheckOf returns the traits of the check for a kind of run. It is the zero value if no task has that check.
func CheckOf(kind record.Kind) CheckTraits {
	for _, check := range AllChecks() {
		if check.Kind == kind {
			return check
		}
	}
	return CheckTraits{}
}

// PatchOf points at a record's patch. For a record that has no place for one, it points at an empty string.
func PatchOf(run *record.Run) *string {
	check := CheckOf(run.Kind)
	if check.Patch == nil || !check.HasResult(run) {
		return new(string)
	}
	return check.Patch(run)
}
