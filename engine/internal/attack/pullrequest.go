package attack

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A start is one run of a workflow that a pull request causes.
type start struct {
	workflow *pipeline.Workflow
	// trigger is nil on GitLab.
	trigger *pipeline.Trigger
}

// someBranch stands for the branch of any pull request.
const someBranch = "change"

// pullRequestStarts lists the runs that a pull request can cause, whatever it changes. A project
// that has none works by pushes, and then those count.
func pullRequestStarts(workflows []*pipeline.Workflow) (starts []start) {
	var pushes []start
	for _, workflow := range workflows {
		if workflow.Platform == pipeline.GitLab {
			starts = append(starts, start{workflow: workflow})
		}
		for _, trigger := range workflow.Triggers {
			isPush := trigger.Event == "push"
			switch {
			case trigger.Event == "pull_request", trigger.Event == "merge_group", isPush && trigger.AdmitsBranch(someBranch):
				starts = append(starts, start{workflow, trigger})
			case isPush:
				pushes = append(pushes, start{workflow, trigger})
			}
		}
	}
	if len(starts) == 0 {
		return pushes
	}
	return starts
}

// startsFor keeps the runs that a change to one file causes.
func startsFor(starts []start, file string) []start {
	return slices.DeleteFunc(slices.Clone(starts), func(s start) bool { return s.trigger != nil && !s.trigger.AdmitsPath(file) })
}

// A gateResult is what came of all that a pull request starts.
type gateResult struct {
	// blocker is a job that went red and may not fail, and tolerated one that may.
	blocker, tolerated *runner.Result
	// doubt says why GitHub might block the change although nothing did so here.
	doubt string
}

// runGate runs every leg of every job on a tree, until one blocks it.
func (c *campaign) runGate(ctx context.Context, starts []start, tree *worktree.Tree) (gate gateResult, err error) {
	for _, s := range starts {
		plan := runner.Plan{
			Options: func(*runner.Leg) runner.Options { return runner.Options{Tree: tree} },
			Done: func(result *runner.Result) bool {
				switch {
				case !c.failsByDefect(result):
				case result.Leg.MayFail:
					gate.tolerated = result
				default:
					gate.blocker = result
				}
				return gate.blocker != nil
			},
		}
		if s.trigger != nil {
			plan.Event = s.trigger.Event
		}
		results, err := c.Workspace.RunWorkflow(ctx, s.workflow, plan)
		if err != nil || gate.blocker != nil {
			return gate, err
		}
		for _, result := range results {
			if doubt := c.doubtOf(result, results); doubt != "" {
				gate.doubt = result.Leg.Name + " " + doubt
			}
		}
	}
	return gate, nil
}

// failsByDefect holds for a job that was green with no fault, and now fails in what it runs. A real
// defect would pass the linters, so their complaints of this one do not count.
func (c *campaign) failsByDefect(result *runner.Result) bool {
	wasGreen := slices.ContainsFunc(c.run.Jobs, func(job record.Job) bool {
		return job.Workflow == result.Leg.Job.Workflow.File.Path && job.ID == result.Leg.Job.ID && job.Conclusion == record.JobSuccess
	})
	return wasGreen && result.Conclusion == record.JobFailure && result.FailedStep() >= 0 && !failsStatically(result)
}

func failsStatically(result *runner.Result) bool {
	if result.FailedStep() < 0 {
		return false
	}
	category := testlog.Of(result.Steps[result.FailedStep()].Log).Category
	return slices.Contains([]record.Category{record.CategoryFormat, record.CategoryLint, record.CategoryType, record.CategoryCompile}, category)
}

// dependsOnMore matches a condition that reads more than the leg, the kind of event and the ref. The
// sandbox makes such values up, so on GitHub the condition may hold.
var dependsOnMore = lazy.Regexp(`\b(needs|steps|vars|secrets|inputs|env)[.\[]|hashFiles|github\.(event[.\[]|repository|actor|triggering_actor|head_ref|base_ref)`)

// doubtOf says why a leg that did not block a change might do so on GitHub. It is empty if it would not.
func (c *campaign) doubtOf(result *runner.Result, all []*runner.Result) string {
	job := result.Leg.Job
	switch result.Conclusion {
	case record.JobSkipped:
		if job.Workflow.Platform == pipeline.GitLab || dependsOnMore().MatchString(job.If.Text()) {
			return "was skipped on a condition that may hold for a real pull request"
		}
	case record.JobInconclusive:
		otherLegRan := slices.ContainsFunc(all, func(other *runner.Result) bool { return other.Leg.Job == job && other.Green() })
		if !otherLegRan || legsDiffer(result.Leg) {
			return "could not be run: " + result.Reason
		}
	case record.JobFailure:
		if !result.Leg.MayFail && !c.onlyLints(job) {
			return "failed, but not in a way that shows the defect: " + result.Reason
		}
	}
	for _, step := range result.Steps {
		if step.Step == nil {
			continue
		}
		if step.Conclusion == record.JobSkipped && dependsOnMore().MatchString(step.Step.If.Text()) {
			return fmt.Sprintf("skipped step %q on a condition that may hold for a real pull request", step.Name)
		}
		if reporters().MatchString(step.Step.Uses.Name()) {
			return "has a reporting step that was left out, and that may fail it"
		}
	}
	return ""
}

var namesLeg = lazy.Regexp(`matrix\.|runner\.os|RUNNER_OS`)

// legsDiffer reports whether another leg may run other commands than this one.
func legsDiffer(leg *runner.Leg) bool {
	return leg.Job.Uses != nil || slices.ContainsFunc(leg.Steps, func(step *pipeline.Step) bool {
		return namesLeg().MatchString(step.If.Text() + step.Run.Text() + fmt.Sprint(step.Env.Any(), leg.Job.Env.Any()))
	})
}

// onlyLints holds for a job that was seen to run checks, and no test among them, and that no other job waits for.
func (c *campaign) onlyLints(job *pipeline.Job) bool {
	return len(job.Dependents()) == 0 && slices.ContainsFunc(c.targets, func(t *target) bool {
		return t.Leg.Job == job && len(t.checks) > 0 && len(t.tests()) == 0
	})
}
