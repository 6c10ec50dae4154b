package policy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// maxRepairedJobs is how many of one run's failed jobs are tried.
const maxRepairedJobs = 3

// WhyOnlyDiagnose says why no patch is looked for, or returns "" if one is.
// fixesToday counts the fixes that the lane has had in the last 24 hours.
func (c *Change) WhyOnlyDiagnose(fixesToday int) string {
	t, settings := c.Task, c.Settings.Fixes
	maintainerAsked := t.Command != nil
	dailyLimit := cmp.Or(settings.PerDay, config.DefaultFixesPerDay)
	switch {
	case maintainerAsked:
		return ""
	case settings.Mode == config.ModeDiagnosis:
		return "the settings ask for no more"
	case t.Draft:
		return "the pull request is a draft"
	case t.Pull == 0 && !settings.Covers(t.Branch, t.Repo.DefaultBranch):
		return "the branch has no pull request, and is not among `fixes.branches`"
	case fixesToday >= dailyLimit:
		return fmt.Sprintf("the branch has had its %d for the day (`fixes.per_day`)", dailyLimit)
	}
	return ""
}

// RepairPlan says which of a failed run's jobs to repair.
type RepairPlan struct {
	// Requests has one request for each job to try, in order. It is empty if no job failed.
	Requests []engine.Request
	// leftOut names the failed jobs that are beyond the limit.
	leftOut []string
}

// PlanRepair reads every log that is needed, so that later trouble at GitHub repeats no sandbox work.
func (c *Change) PlanRepair(ctx context.Context, f *forge.Forge, redactor *record.Redactor) (RepairPlan, error) {
	t := c.Task
	failed, passed, err := f.Jobs(ctx, t.Repo, t.Failure.RunID, t.Failure.Attempt)
	if err != nil {
		return RepairPlan{}, err
	}
	workflow, _, err := c.Mirror.File(ctx, t.Commit, t.Failure.Workflow, maxWorkflowBytes)
	if err != nil {
		return RepairPlan{}, err
	}
	event, err := c.failedEvent(ctx, f, redactor)
	if err != nil {
		return RepairPlan{}, err
	}
	var plan RepairPlan
	for _, job := range jobsToRepair(failed, declaredJobs(workflow)) {
		if len(plan.Requests) == maxRepairedJobs {
			plan.leftOut = append(plan.leftOut, job.Name)
			continue
		}
		log, err := f.Log(ctx, t.Repo, job)
		if err != nil {
			return RepairPlan{}, err
		}
		request := c.Request(record.KindRepair)
		request.Workflow, request.Job, request.GreenJobs = t.Failure.Workflow, job.Name, passed
		request.Trigger, request.Event, request.AsOf = c.failedTrigger(ctx, log), event, t.Failure.Ended
		if len(log) > 0 {
			request.Log = []byte(redactor.Text(string(log)))
		}
		plan.Requests = append(plan.Requests, request)
	}
	return plan, nil
}

// failedTrigger is the event that started the failed run.
func (c *Change) failedTrigger(ctx context.Context, log []byte) engine.Trigger {
	t := c.Task
	switch t.Failure.Event {
	case task.PullRequest:
		return engine.Trigger{Event: task.PullRequest, Branch: t.Branch, BaseBranch: t.BaseBranch, BaseCommit: c.mergedInto(ctx, log), Number: t.Pull}
	case task.Push, "schedule", "workflow_dispatch":
		return engine.Trigger{Event: t.Failure.Event, Branch: t.Branch}
	}
	return engine.Trigger{Branch: t.Branch}
}

// mergedInto returns the base commit of the merge that CI tested, which the checkout action
// prints. A log is untrusted, so the branch's tip is used unless the commit is on that branch.
func (c *Change) mergedInto(ctx context.Context, log []byte) string {
	head := c.Task.Commit
	_, rest, _ := bytes.Cut(log, []byte(" Merge "+head+" into "))
	if len(rest) < len(head) {
		return c.Tip
	}
	printed := string(rest[:len(head)])
	if _, err := hex.DecodeString(printed); err != nil {
		return c.Tip
	}
	if common, _ := c.Mirror.MergeBase(ctx, printed, c.Tip); common != printed {
		return c.Tip
	}
	return printed
}

// Repairs are the runs of a [RepairPlan].
type Repairs struct {
	runs    []*record.Run
	untried []string
}

// Run tries the jobs in turn, until one has a verified fix. The plan must have a request.
func (plan RepairPlan) Run(repair func(engine.Request) (*record.Run, error)) (Repairs, error) {
	var done Repairs
	fixed := false
	for _, request := range plan.Requests {
		if fixed {
			done.untried = append(done.untried, request.Job)
			continue
		}
		run, err := repair(request)
		if err != nil {
			return Repairs{}, err
		}
		done.runs = append(done.runs, run)
		// A tolerated job is not what made the run fail.
		fixed = usefulnessOf(run.Repair) == verifiedPatch && !run.Repair.Tolerated
	}
	done.untried = append(done.untried, plan.leftOut...)
	return done, nil
}

// usefulness orders what repairs can end in, from least to most useful.
type usefulness int

const (
	noPatch usefulness = iota
	foundFlaky
	patchForReview
	verifiedPatch
)

func usefulnessOf(repair *record.Repair) usefulness {
	switch {
	case repair.Outcome == record.Flaky:
		return foundFlaky
	case repair.Patch == "":
		return noPatch
	case repair.Outcome == record.NeedsReview:
		return patchForReview
	case repair.Outcome == record.Verified:
		return verifiedPatch
	}
	return noPatch
}

// Best returns the run that the check is about.
func (r Repairs) Best() *record.Run {
	worth := func(run *record.Run) usefulness {
		if run.Repair.Tolerated {
			return 2 * usefulnessOf(run.Repair)
		}
		return 2*usefulnessOf(run.Repair) + 1
	}
	return slices.MaxFunc(r.runs, func(a, b *record.Run) int { return cmp.Compare(worth(a), worth(b)) })
}

// Patch returns the best run's patch, if it has one to propose.
func (r Repairs) Patch() (patch Patch, found bool) {
	best := r.Best()
	repair := best.Repair
	return Patch{
		Run:            best.ID,
		Diff:           repair.Patch,
		NeedsReview:    repair.Outcome == record.NeedsReview,
		AddsDependency: repair.AddsDependency,
		ByModel:        repair.ByModel || repair.Source == record.SourceModel,
		NeedsBase:      repair.NeedsBase,
	}, usefulnessOf(repair) >= patchForReview
}

// Summary describes each job's repair, and lists the jobs that were not tried.
func (r Repairs) Summary() string {
	var repairs []*record.Repair
	for _, run := range r.runs {
		repairs = append(repairs, run.Repair)
	}
	return markdown.Repairs(repairs, r.untried)
}

// RepairResult is the repair check's result. whyOnlyDiagnosed is from [Change.WhyOnlyDiagnose].
func (c *Change) RepairResult(repairs Repairs, whyOnlyDiagnosed string, redactor *record.Redactor) task.Result {
	best := repairs.Best()
	outcome := best.Repair.Outcome
	result := task.Result{
		Conclusion: task.Neutral, Title: "No fix: " + outcome.String(), Run: best.ID, Comment: c.Settings.Comment,
		Summary: markdown.WithNotes(repairs.Summary(), redactor.Text(c.Mistake.Note())),
	}
	mayPassNextTime := outcome == record.Flaky || outcome == record.NotReproduced || outcome == record.Environment
	switch {
	case mayPassNextTime:
		result.Button = task.RerunButton
	case outcome == record.Diagnosed:
		result.Title = "Diagnosed"
		result.Summary = markdown.WithNotes(result.Summary, "No patch was looked for, since "+whyOnlyDiagnosed+". A maintainer can comment `/pipeproof fix`.")
	case usefulnessOf(best.Repair) == patchForReview:
		result.Title = "A patch that needs review"
	case usefulnessOf(best.Repair) == verifiedPatch:
		result.Conclusion, result.Title = task.Success, "Found a verified fix"
	}
	return result
}
