package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const maxRepairedJobs = 3

// repair tries a failed run's jobs in turn, until one has a verified fix.
func (w *Workers) repair(ctx context.Context, task *store.Task, _ *river.Job[repairArgs]) error {
	decline := func(conclusion store.Conclusion, title, summary string) error {
		return w.finish(ctx, task, record.KindRepair, store.Result{Conclusion: conclusion, Title: title, Summary: summary}, nil)
	}
	if task.Failure == nil {
		return decline(store.Neutral, "Nothing to fix", "No workflow run is known to have failed on this commit. If one has, re-run it, and Pipeproof will see it end.")
	}
	c, err := w.fetchChange(ctx, task)
	if err != nil {
		return err
	} else if task.Command == nil && !c.settings.Fixes.Repairs(task.Failure.Workflow) {
		return decline(store.Skipped, "Not a workflow to repair", markdown.Code(task.Failure.Workflow)+" is not among `fixes.workflows` in the settings.")
	}
	if held, err := w.hold(ctx, task, record.KindRepair); err != nil {
		return err
	} else if held != nil {
		return w.finish(ctx, task, record.KindRepair, *held, nil)
	}
	failed, passed, err := w.Forge.Jobs(ctx, task.Repo, task.Failure.RunID, task.Failure.Attempt)
	if err != nil {
		return err
	} else if len(failed) == 0 {
		return decline(store.Neutral, "No fix: no job failed",
			"The run failed although none of its jobs did, as when the workflow file is not valid. There is nothing to reproduce.")
	}
	why, err := w.whyOnlyDiagnose(ctx, task, c.settings.Fixes)
	if err != nil {
		return err
	}
	r := repairRequest(task, c)
	r.GreenJobs, r.DiagnoseOnly = passed, why != ""
	if r.History, err = w.Store.PastRepairs(ctx, task); err != nil {
		return err
	}
	// Every log is read first, so that trouble at GitHub repeats no sandbox work.
	failed = oneLegEach(failed)
	logs := make([][]byte, min(len(failed), maxRepairedJobs))
	for i := range logs {
		if logs[i], err = w.Forge.Log(ctx, task.Repo, failed[i]); err != nil {
			return err
		}
	}
	var runs []*record.Run
	var untried []string
	for i, job := range failed {
		if len(runs) == maxRepairedJobs || len(runs) > 0 && merit(runs[len(runs)-1]) == meritOf[record.Verified] {
			untried = append(untried, job.Name)
			continue
		}
		run, err := w.repairJob(ctx, task, c, r, job, logs[i])
		if err != nil {
			return err
		}
		runs = append(runs, run)
	}
	return w.finishRepair(ctx, task, c, runs, untried, why)
}

// meritOf says which of several jobs' outcomes the check is about.
var meritOf = map[record.Outcome]int{record.Verified: 3, record.NeedsReview: 2, record.Flaky: 1}

func merit(run *record.Run) int {
	if run.Repair.Patch == "" && run.Repair.Outcome != record.Flaky {
		return 0
	}
	return meritOf[run.Repair.Outcome]
}

func (w *Workers) finishRepair(ctx context.Context, task *store.Task, c *change, runs []*record.Run, untried []string, whyOnlyDiagnosed string) error {
	var repairs []*record.Repair
	for _, run := range runs {
		repairs = append(repairs, run.Repair)
	}
	best := slices.MaxFunc(runs, func(a, b *record.Run) int { return merit(a) - merit(b) })
	result := store.Result{
		Conclusion: store.Neutral, Title: "No fix: " + best.Repair.Outcome.String(), Run: best.ID, Comment: c.settings.Comment,
		Summary: markdown.WithNotes(markdown.Repairs(repairs, untried), w.Redactor.Text(c.mistake.note())),
	}
	switch outcome := best.Repair.Outcome; {
	case outcome == record.Flaky || outcome == record.NotReproduced || outcome == record.Environment:
		result.Button = publish.RerunButton
	case outcome == record.Diagnosed:
		result.Title = "Diagnosed"
		result.Summary = markdown.WithNotes(result.Summary, "No patch was looked for, since "+whyOnlyDiagnosed+". A maintainer can comment `/pipeproof fix`.")
	case merit(best) > 0:
		if result.Title = "A patch that needs review"; outcome == record.Verified {
			result.Conclusion, result.Title = store.Success, "Found a verified fix"
		}
		fix, err := w.newFix(ctx, task, best, c.settings.Fixes)
		if err != nil {
			return err
		}
		return w.finish(ctx, task, record.KindRepair, result, func(tx *Tx) error { return tx.SaveFix(ctx, task, fix) })
	}
	return w.finish(ctx, task, record.KindRepair, result, nil)
}

// oneLegEach keeps one failed leg of each matrix, which GitHub names "job (values)": if it can, one that a sandbox can run.
func oneLegEach(jobs []forge.Job) []forge.Job {
	elsewhere := func(job forge.Job) int {
		name := strings.ToLower(job.Name)
		return min(1, strings.Count(name, "windows")+strings.Count(name, "macos"))
	}
	slices.SortStableFunc(jobs, func(a, b forge.Job) int { return elsewhere(a) - elsewhere(b) })
	seen := map[string]bool{}
	return slices.DeleteFunc(jobs, func(job forge.Job) bool {
		name, _, _ := strings.Cut(job.Name, " (")
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
}

func repairRequest(task *store.Task, c *change) engine.Request {
	r := request(task, c.mirror, c.tip, c.settings)
	r.Kind, r.Workflow = record.KindRepair, task.Failure.Workflow
	switch task.Failure.Event {
	case store.PullRequest:
		r.Trigger.Event = store.PullRequest
	case store.Push:
		r.Trigger = engine.Trigger{Event: store.Push, Branch: task.Branch}
	default:
		r.Trigger = engine.Trigger{Branch: task.Branch}
	}
	return r
}

// mergedInto returns the base commit of the merge that CI tested, which the checkout
// action prints. A log is untrusted, so the commit must be one of the base branch.
func mergedInto(ctx context.Context, c *change, log []byte) string {
	_, rest, _ := bytes.Cut(log, []byte(" Merge "+c.head+" into "))
	base := string(rest[:min(len(rest), len(c.head))])
	if _, err := hex.DecodeString(base); err == nil && len(base) == len(c.head) {
		if common, _ := c.mirror.MergeBase(ctx, base, c.tip); common == base {
			return base
		}
	}
	return c.tip
}

func (w *Workers) repairJob(ctx context.Context, task *store.Task, c *change, r engine.Request, job forge.Job, log []byte) (*record.Run, error) {
	// A task that had to wait at its next job does not repeat this one. A patch is bytes that a record may not keep.
	key := record.Fingerprint(task.Key, job.Name)
	if done, err := w.Store.ReusableRun(ctx, task.Repo.ID, task.Commit, key); err != nil || done != nil && done.Repair.Patch == "" {
		return done, err
	}
	if r.Job = job.Name; len(log) > 0 {
		r.Log = []byte(w.Redactor.Text(string(log)))
	}
	if r.Trigger.Event == store.PullRequest {
		r.Trigger.BaseCommit = mergedInto(ctx, c, log)
	}
	run, err := w.execute(ctx, task, r)
	if ctx.Err() != nil || notTheRequestsFault(err) {
		return nil, cmp.Or(err, ctx.Err())
	}
	// A job that the engine cannot take must not keep the others from their turn.
	if err != nil {
		run = record.New(record.KindRepair)
		run.Repair = &record.Repair{Category: record.CategoryUnknown, Reason: err.Error()}
		run = w.adopt(task, task.Commit, run.Finish())
	}
	run.Repair = cmp.Or(run.Repair, &record.Repair{})
	run.Repair.Job, run.Repair.Workflow = job.Name, task.Failure.Workflow
	return run, w.Store.SaveRun(ctx, task, run, key)
}
