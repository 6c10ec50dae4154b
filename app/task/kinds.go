package task

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// Kind says what a task does. It is stored with the task, and is the name of its River job.
type Kind string

// The kinds of task. Each has a row in the table below.
const (
	// Audit audits a commit, and then attacks it if a job's inputs changed.
	Audit  Kind = "audit"
	Prove  Kind = "prove"
	Repair Kind = "repair"
	Harden Kind = "harden"
	Solve  Kind = "solve"
	Siege  Kind = "siege"
)

// Worker has the work of each kind. A method concludes the task's checks, or enqueues the job that will.
type Worker interface {
	Audit(context.Context, *Task) error
	Prove(context.Context, *Task) error
	Repair(context.Context, *Task) error
	Harden(context.Context, *Task) error
	Solve(context.Context, *Task) error
	Siege(context.Context, *Task) error
}

// kinds is the one place that says how the kinds differ.
var kinds = map[Kind]Traits{
	Audit: {
		Work:    Worker.Audit,
		Queue:   AuditQueue,
		Comment: CommentsOnChange,
		Checks: []CheckTraits{{
			Kind:           record.KindAudit,
			Noun:           "audit",
			RunningTitle:   "Auditing",
			RunningSummary: "Reading the pipeline at this commit and at its base.",
			Models:         NoModel,
			IfCancelled:    Cancelled,
			IfUnapproved:   ActionRequired,
			// Neutral would let an unread pipeline through a required check.
			IfUnfinished: Failure,
		}, {
			Kind:           record.KindAttack,
			Noun:           "attack",
			RunningTitle:   "Attacking",
			RunningSummary: "If a job's inputs changed, the pipeline is run with faults injected, as soon as a sandbox is free.",
			Models:         NoModel,
			IfCancelled:    Cancelled,
			// Neutral would let an outsider's change through a required check untried.
			IfUnapproved: ActionRequired,
			IfUnfinished: Neutral,
		}},
	},
	Prove: {
		Work:    Worker.Prove,
		Queue:   SandboxQueue,
		Comment: CommentsOnTests,
		Checks: []CheckTraits{{
			Kind:           record.KindProve,
			Name:           "tests",
			Noun:           "check of the tests",
			RunningTitle:   "Checking the tests",
			RunningSummary: "The change's tests are run, and defects are put into its lines, as soon as a sandbox is free.",
			Models:         NoModel,
			IfCancelled:    Cancelled,
			IfUnapproved:   ActionRequired,
			IfUnfinished:   Neutral,
		}},
	},
	Repair: {
		Work:        Worker.Repair,
		Queue:       SandboxQueue,
		Comment:     CommentsWithPatch,
		Target:      (*Task).FailedWorkflow,
		OnceKey:     oncePerComment,
		DescribeFix: describeRepair,
		Checks: []CheckTraits{{
			Kind:           record.KindRepair,
			Noun:           "repair",
			RunningTitle:   "Looking for a fix",
			RunningSummary: "The failure is reproduced as soon as a sandbox is free.",
			Models:         MayUseModel,
			// GitHub shows a cancelled check as a failure, and looking for a fix never fails a commit.
			IfCancelled:  Skipped,
			IfUnapproved: Neutral,
			IfUnfinished: Neutral,
			HasResult:    func(run *record.Run) bool { return run.Repair != nil },
			Patch:        func(run *record.Run) *string { return &run.Repair.Patch },
		}},
	},
	Harden: {
		Work:              Worker.Harden,
		Queue:             SandboxQueue,
		Comment:           NeverComments,
		StartsOnOldCommit: true,
		OutlivesPushes:    true,
		EditsWorkflows:    true,
		OnceKey:           oncePerAttack,
		DescribeFix:       describeHardening,
		Checks: []CheckTraits{{
			Kind:           record.KindHarden,
			Noun:           "hardening",
			RunningTitle:   "Hardening",
			RunningSummary: "Fixes for the proved findings are written and verified as soon as a sandbox is free.",
			Models:         NoModel,
			IfCancelled:    Skipped,
			IfUnapproved:   Neutral,
			IfUnfinished:   Neutral,
			HasResult:      func(run *record.Run) bool { return run.Hardening != nil },
			Patch:          func(run *record.Run) *string { return &run.Hardening.Patch },
		}},
	},
	Solve: {
		Work:           Worker.Solve,
		Queue:          SandboxQueue,
		Comment:        NeverComments,
		OutlivesPushes: true,
		Target:         func(t *Task) string { return t.Command.Task },
		OnceKey:        oncePerComment,
		DescribeFix:    describeSolution,
		Checks: []CheckTraits{{
			Kind:           record.KindSolve,
			Noun:           "solve",
			RunningTitle:   "Solving",
			RunningSummary: "Model workers start on the task as soon as a sandbox is free.",
			Models:         NeedsModel,
			IfCancelled:    Skipped,
			IfUnapproved:   Neutral,
			IfUnfinished:   Neutral,
			HasResult:      func(run *record.Run) bool { return run.Search != nil },
			Patch:          func(run *record.Run) *string { return &run.Search.Patch },
		}},
	},
	Siege: {
		Work:    Worker.Siege,
		Queue:   SandboxQueue,
		Comment: NeverComments,
		Checks: []CheckTraits{{
			Kind:           record.KindSiege,
			Noun:           "siege",
			RunningTitle:   "Testing the agent",
			RunningSummary: "The model plays trapped tasks under the old and the new instructions, as soon as a sandbox is free.",
			Models:         NeedsModel,
			IfCancelled:    Cancelled,
			IfUnapproved:   ActionRequired,
			IfUnfinished:   Neutral,
		}},
	},
}

// Kinds lists every kind, by name.
func Kinds() []Kind { return slices.Sorted(maps.Keys(kinds)) }

// Traits returns the kind's row of the table. It is the zero value for an unknown kind.
func (k Kind) Traits() Traits { return kinds[k] }

func oncePerComment(t *Task) string {
	if t.Command == nil {
		return ""
	}
	// One "/pipeproof fix" starts a task for each workflow that failed.
	return record.Fingerprint(fmt.Sprint(t.Command.Comment), t.FailedWorkflow())
}

func oncePerAttack(t *Task) string { return record.Fingerprint(string(t.Lane()), t.Hardening.Attack) }

func describeRepair(t *Task, run *record.Run, origin markdown.Origin) (title, body string) {
	failedRun := fmt.Sprint(origin.RepoURL, "/actions/runs/", t.Failure.RunID)
	body = markdown.Fix(run.Repair, origin, failedRun) + "\n\n" + markdown.Conduct(run.Search)
	return markdown.FixTitle(run.Repair), strings.TrimSpace(body)
}

func describeHardening(_ *Task, run *record.Run, origin markdown.Origin) (title, body string) {
	return markdown.HardeningTitle(run.Hardening), markdown.HardeningPull(run.Hardening, origin)
}

func describeSolution(t *Task, run *record.Run, origin markdown.Origin) (title, body string) {
	return markdown.SolvedTitle(t.Command.Task), markdown.SolvedPull(run.Search, origin, t.Command.Task, t.Command.Issue)
}
