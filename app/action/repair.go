package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const maxRepairedJobs = 3

// repair works on the run that a workflow_run event names. There is no button to
// press here, so a patch that would wait for one is only shown.
func (a *Action) repair(ctx context.Context) (Result, error) {
	run := a.event.WorkflowRun
	if run == nil {
		return Result{}, errors.New("the mode repair needs the event workflow_run")
	}
	skip := func(why string) (Result, error) {
		return Result{Summary: "Nothing was repaired, since " + why + ".", Outputs: map[string]string{"outcome": "skipped"}}, nil
	}
	switch branch := run.GetHeadBranch(); {
	case run.GetConclusion() != "failure":
		return skip("the run did not fail")
	case run.GetHeadRepository().GetID() != a.repo.ID:
		return skip("the run's code is from a fork, and this job holds secrets")
	case strings.HasPrefix(branch, publish.BranchPrefix):
		return skip("the branch is itself a fix")
	case !slices.Contains([]string{"pull_request", "push", "schedule", "workflow_dispatch"}, run.GetEvent()):
		return skip("a run from that event does not test its head commit")
	}
	pulls, err := a.forge.PullsFrom(ctx, a.repo, a.repo.Owner, run.GetHeadBranch())
	if err != nil {
		return Result{}, err
	}
	pull := forge.Pull{BaseBranch: a.repo.DefaultBranch}
	if i := slices.IndexFunc(pulls, func(p forge.Pull) bool { return p.Head == run.GetHeadSHA() }); i >= 0 {
		pull = pulls[i]
	}
	c, err := a.fetch(ctx, run.GetHeadSHA(), pull.BaseBranch)
	if err != nil {
		return Result{}, err
	}
	workflow, _, _ := strings.Cut(run.Path, "@")
	if !c.settings.Fixes.Repairs(workflow) {
		return skip("its workflow is not among `fixes.workflows`")
	}
	request := engine.Request{
		Kind: record.KindRepair, Source: engine.Source{Dir: c.mirror.Dir, Commit: c.head}, Repository: a.repo.FullName(), Settings: c.settings,
		Workflow: workflow, Trigger: engine.Trigger{Branch: run.GetHeadBranch()},
		DiagnoseOnly: c.settings.Fixes.Mode == config.ModeDiagnosis || pull.Draft || !pull.Open && !c.settings.Fixes.Covers(run.GetHeadBranch(), a.repo.DefaultBranch),
	}
	if run.GetEvent() == "pull_request" {
		request.Trigger = engine.Trigger{Event: "pull_request", Branch: run.GetHeadBranch(), BaseBranch: pull.BaseBranch, BaseCommit: c.tip, Number: pull.Number}
	}
	repairs, err := a.repairJobs(ctx, request)
	if err != nil {
		return Result{}, err
	} else if len(repairs) == 0 {
		return skip("none of the run's jobs failed")
	}
	return a.propose(ctx, c, repairs, pull.Author == forge.Dependabot || run.GetActor().GetLogin() == forge.Dependabot)
}

func (a *Action) repairJobs(ctx context.Context, request engine.Request) (repairs []*record.Repair, err error) {
	run := a.event.WorkflowRun
	failed, passed, err := a.forge.Jobs(ctx, a.repo, run.GetID(), max(1, run.GetRunAttempt()))
	if err != nil {
		return nil, err
	}
	for _, job := range failed[:min(len(failed), maxRepairedJobs)] {
		request.Job, request.GreenJobs = job.Name, passed
		if request.Log, err = a.forge.Log(ctx, a.repo, job); err != nil {
			return nil, err
		}
		done, err := a.Engine.Execute(ctx, request)
		if err != nil {
			return nil, err
		}
		record.NewRedactor(a.ReadToken).Run(done)
		if repairs = append(repairs, done.Repair); done.Repair.Outcome == record.Verified {
			break
		}
	}
	return repairs, nil
}

func (a *Action) propose(ctx context.Context, c *change, repairs []*record.Repair, byDependabot bool) (Result, error) {
	run, last := a.event.WorkflowRun, repairs[len(repairs)-1]
	result := Result{Summary: markdown.Repairs(repairs, nil), Outputs: map[string]string{"outcome": last.Outcome.String()}}
	if last.Patch == "" {
		return result, nil
	}
	why := c.settings.Fixes.WhyWait(last.Outcome != record.Verified, last.AddsDependency, last.ByModel)
	if byDependabot || last.NeedsBase {
		why = "is for Dependabot's branch, or needs the base merged in first"
	}
	if head, err := a.forge.BranchHead(ctx, a.repo, run.GetHeadBranch()); err != nil && !forge.Permanent(err) {
		return result, err
	} else if head != c.head {
		why = "is for a commit that has been replaced"
	}
	if why != "" {
		result.Summary = markdown.WithNotes(result.Summary, "The patch "+why+", so no pull request was opened. Apply it with `git apply`.")
		return result, nil
	}
	change, err := c.mirror.Apply(ctx, c.head, []byte(last.Patch))
	page := fmt.Sprint(a.forge.URL(a.repo), "/actions/runs/", run.GetID())
	result.Fix = &publish.Fix{Change: change, Title: markdown.FixTitle(last), Body: markdown.Fix(last, a.origin(c.head), page)}
	return result, err
}
