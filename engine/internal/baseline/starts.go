package baseline

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
)

// A Start is one way in which a workflow comes to run.
type Start struct {
	Workflow *pipeline.Workflow
	// Trigger is nil on GitLab.
	Trigger *pipeline.Trigger
	// Gates is set when a push to a pull request causes it, before the merge.
	Gates bool

	// branch is the one that is pushed.
	branch string
	// isFurther is set for all but the first start of a workflow.
	isFurther bool
}

// someBranch stands for the branch of any pull request.
const someBranch = "change"

// startsOf lists a workflow's starts, first those that a pull request causes.
func startsOf(workflow *pipeline.Workflow, w *runner.Workspace) (starts []Start) {
	if workflow.Platform == pipeline.GitLab {
		return []Start{{Workflow: workflow, Gates: true}}
	}
	base, isGuess := w.BaseBranch()
	intoBase := func(t *pipeline.Trigger) bool { return isGuess || t.AdmitsBranch(base) }
	if t := workflow.Trigger("pull_request"); t != nil {
		followsPushes := len(t.Types) == 0 || slices.Contains(t.Types, "synchronize")
		starts = append(starts, Start{Workflow: workflow, Trigger: t, Gates: followsPushes && intoBase(t)})
	}
	if t := workflow.Trigger("push"); t != nil && !t.OnlyForTags() {
		if t.AdmitsBranch(someBranch) {
			starts = append(starts, Start{Workflow: workflow, Trigger: t, Gates: true, branch: someBranch})
		}
		starts = append(starts, Start{Workflow: workflow, Trigger: t, branch: base})
	}
	if t := workflow.Trigger("merge_group"); t != nil {
		starts = append(starts, Start{Workflow: workflow, Trigger: t, Gates: intoBase(t)})
	}
	// A workflow that was chosen by its name, or by an event such as schedule, gets the runner's choice of event.
	if asked := w.Trigger.Event; len(starts) == 0 || !runner.ChecksChanges(asked) {
		return []Start{{Workflow: workflow}}
	}
	slices.SortStableFunc(starts, func(a, b Start) int { return rank(b.Gates) - rank(a.Gates) })
	for i := range starts {
		starts[i].isFurther = i > 0
	}
	return starts
}

func rank(first bool) int {
	if first {
		return 1
	}
	return 0
}

// Stops reports whether a pull request that changes one file must pass this run. With no file, any pull request will do.
func (s Start) Stops(file string) bool {
	return s.Gates && (s.Trigger == nil || file == "" || s.Trigger.AdmitsPath(file))
}

// onlyFollowsMerge holds for a job that this start need not run: no pull request waits for it here, and it tests nothing.
func (s Start) onlyFollowsMerge(job *pipeline.Job) bool {
	return s.isFurther && !s.Gates && !MayTest(job) && !slices.ContainsFunc(job.Dependents(), MayTest)
}

// Plan is the runner's plan for it.
func (s Start) Plan() runner.Plan {
	if s.Trigger == nil {
		return runner.Plan{}
	}
	return runner.Plan{Event: s.Trigger.Event, Branch: s.branch}
}

// StartsFor lists the runs that a pull request must pass if it changes one file.
func (b *Baseline) StartsFor(file string) []Start {
	return slices.DeleteFunc(slices.Clone(b.Starts), func(s Start) bool { return !s.Stops(file) })
}

// GateByPushes is for a project that works without pull requests: the runs after a push count in their place.
func (b *Baseline) GateByPushes() {
	for i, s := range b.Starts {
		b.Starts[i].Gates = s.Trigger != nil && s.Trigger.Event == "push"
	}
}
