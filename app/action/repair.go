package action

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// repair works on the run that a workflow_run event names.
func (a *Action) repair(ctx context.Context) (Result, error) {
	run := a.event.WorkflowRun
	if run == nil {
		return Result{}, errors.New("the mode repair needs the event workflow_run")
	}
	skip := func(why string) (Result, error) {
		return Result{Summary: "Nothing was repaired, since " + why + ".", Outputs: map[string]string{"outcome": "skipped"}}, nil
	}
	t := a.failureTask()
	switch {
	case run.GetConclusion() != "failure":
		return skip("the run did not fail")
	case t.IsFromFork():
		return skip("the run's code is from a fork, and this job holds secrets")
	case strings.HasPrefix(t.Branch, task.FixBranchPrefix):
		return skip("the branch is itself a fix")
	case !t.Failure.TestsHeadCommit():
		return skip("a run from that event does not test its head commit")
	}
	if err := policy.FindPull(ctx, a.forge, t); err != nil {
		return Result{}, err
	}
	c, err := a.fetch(ctx, t)
	if err != nil {
		return Result{}, err
	}
	if !c.Settings.Fixes.Repairs(t.Failure.Workflow) {
		return skip("its workflow is not among `fixes.workflows`")
	}
	plan, err := c.PlanRepair(ctx, a.forge, a.redactor)
	if err != nil {
		return Result{}, err
	}
	if len(plan.Requests) == 0 {
		return skip("none of the run's jobs failed")
	}
	const fixesToday = 0 // the Action keeps no count
	repairs, err := plan.Run(func(request engine.Request) (*record.Run, error) {
		request.DiagnoseOnly = c.WhyOnlyDiagnose(fixesToday) != ""
		return a.execute(ctx, request)
	})
	if err != nil {
		return Result{}, err
	}
	return a.propose(ctx, c, repairs)
}

// failureTask describes the event's workflow run as the App would.
func (a *Action) failureTask() *task.Task {
	run := a.event.WorkflowRun
	workflow, _, _ := strings.Cut(run.Path, "@")
	return &task.Task{
		Kind: task.Repair, Event: task.WorkflowRun, Repo: a.repo, Commit: run.GetHeadSHA(),
		Subject: task.Subject{Branch: run.GetHeadBranch(), BaseBranch: a.repo.DefaultBranch, Failure: &task.Run{
			RunID: run.GetID(), Attempt: max(1, run.GetRunAttempt()), Workflow: workflow, Event: run.GetEvent(),
			HeadOwner: a.repo.Owner, HeadRepoID: run.GetHeadRepository().GetID(), Dependabot: run.GetActor().GetLogin() == task.Dependabot,
			Ended: run.GetUpdatedAt().Time,
		}},
	}
}

func (a *Action) propose(ctx context.Context, c *policy.Change, repairs policy.Repairs) (Result, error) {
	best := repairs.Best()
	result := Result{Summary: repairs.Summary(), Outputs: map[string]string{"outcome": best.Repair.Outcome.String()}}
	patch, found := repairs.Patch()
	if !found {
		return result, nil
	}
	note, err := a.whyNotOpened(ctx, c, patch)
	if note != "" || err != nil {
		result.Summary = markdown.WithNotes(result.Summary, note)
		return result, err
	}
	result.Fix = &publish.Fix{}
	result.Fix.Title, result.Fix.Body = c.Task.Kind.Traits().DescribeFix(c.Task, best, policy.Origin(a.forge, c.Task))
	result.Fix.Change, err = c.Mirror.Apply(ctx, c.Task.Commit, []byte(patch.Diff))
	return result, err
}

// whyNotOpened returns a note for a patch that is only shown, or "". There is no
// button to press here, so that includes a patch that would wait for one.
func (a *Action) whyNotOpened(ctx context.Context, c *policy.Change, patch policy.Patch) (string, error) {
	const onlyShown = "The patch %s, so no pull request was opened. Apply it with `git apply`."
	head, err := a.forge.BranchHead(ctx, a.repo, c.Task.Branch)
	if err != nil && !forge.IsPermanent(err) {
		return "", err
	}
	switch fix := c.NewFix(patch, nil); {
	case head != c.Task.Commit:
		return fmt.Sprintf(onlyShown, "is for a commit that has been replaced"), nil
	case fix.State == task.FixWaiting:
		return fmt.Sprintf(onlyShown, c.WhyWait(patch)), nil
	case fix.State != task.FixReady:
		return fix.Note, nil
	}
	return "", nil
}
