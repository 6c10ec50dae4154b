package repair

import (
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// reproduce runs jobs until one fails as the log says. Without such a job it
// settles the outcome and returns nil.
func (r *repairer) reproduce(ctx context.Context) (red *attempt, err error) {
	r.Workspace.Progress("reproducing the failure")
	jobs := []string{r.Job}
	if r.Job == "" && len(r.Reported) > 0 && r.Reported[0].Job != "" {
		jobs = []string{r.Reported[0].Job, ""}
	}
	for _, job := range jobs {
		for _, workflow := range r.Workflows {
			err := r.runJobs(ctx, workflow, job, runner.Options{Tree: r.Workspace.Tree}, watched, func(a *attempt) bool {
				if a.Leg.Job.Uses == nil || a.Conclusion == record.JobInconclusive {
					r.seen = append(r.seen, a)
				}
				// A job that is allowed to fail is repaired only when it was asked for by name.
				matters := job != "" || !a.Leg.MayFail
				if a.failsOnItsOwn() && matters && r.isReported(a) {
					red = a
				}
				return red != nil
			})
			if err != nil {
				return nil, err
			}
			if red != nil {
				r.describe(red)
				return red, nil
			}
		}
		// Go on to all jobs only if the log's own could not start. One for another system may fail on Linux too.
		if slices.ContainsFunc(r.seen, func(a *attempt) bool { return len(a.Steps) > 0 }) {
			break
		}
	}
	if len(r.seen) == 0 && len(r.Reported) == 0 {
		return nil, ErrNoSuchJob
	}
	if flaky, err := r.lookForFlake(ctx); flaky || err != nil {
		return nil, err
	}
	r.explainMiss()
	return nil, nil
}

func (r *repairer) isReported(a *attempt) bool {
	i := slices.IndexFunc(r.Reported, func(step record.Triage) bool { return testlog.Same(step, a.failure) })
	if i >= 0 {
		r.adopt(r.Reported[i])
	}
	return i >= 0 || len(r.Reported) == 0
}

func (r *repairer) describe(a *attempt) {
	r.result.Workflow, r.result.Job = a.Leg.Job.Workflow.File.Path, a.Leg.Name
	r.result.Tolerated = a.Leg.MayFail
	if r.result.Triage == nil {
		r.adopt(a.failure)
	}
	if r.result.Category == record.CategoryUnknown {
		r.result.Category = a.category()
	}
	r.result.Red = &record.Observation{
		Summary: fmt.Sprintf("Without the patch, %s failed in the sandbox at step \"%s\".", a.Leg.Name, a.Steps[a.FailedStep()].Name),
		Output:  testlog.Text(a.failure),
	}
	if a.Cause == runner.CauseSetUp {
		r.limit("The sandbox differs from GitHub's runner: %s", a.Reason)
	}
}

// explainMiss picks the most telling of the runs that did not show the failure.
func (r *repairer) explainMiss() {
	find := func(test func(*attempt) bool) *attempt {
		if i := slices.IndexFunc(r.seen, test); i >= 0 {
			return r.seen[i]
		}
		return nil
	}
	secret := find(func(a *attempt) bool { return a.Cause == runner.CauseSecret && r.isReported(a) })
	outage := find(func(a *attempt) bool {
		unreachable := slices.ContainsFunc(a.Refused, func(refusal egress.Refusal) bool { return refusal.Reason == egress.Unreachable })
		isServersFault := unreachable || len(a.Refused) == 0
		return a.Cause == runner.CauseNetwork && isServersFault && len(r.Reported) == 0
	})
	doubted := find(func(a *attempt) bool { return a.Cause != runner.NoCause })
	otherwise, logged := find((*attempt).failsOnItsOwn), len(r.Reported) > 0
	switch {
	case logged && hasOutsideCause(r.Reported[0]):
		blameEnvironment(r.result, r.Reported[0].Category)
	case secret != nil:
		r.describe(secret)
		blameEnvironment(r.result, record.CategoryPermission)
		r.result.Reason = secret.Reason
	case outage != nil:
		r.limit("GitHub's runner may reach what the sandbox could not: %s.", outage.Reason)
		r.describe(outage)
		blameEnvironment(r.result, record.CategoryNetwork)
	case otherwise != nil && logged:
		r.end(record.NotReproduced, "%s fails in the sandbox too, but not as the log says: %s", otherwise.Leg.Name, otherwise.trouble())
		r.result.Red = &record.Observation{Summary: "The sandbox showed another failure.", Output: testlog.Text(otherwise.failure)}
	case doubted != nil:
		r.end(record.RepairInconclusive, "%s: %s", doubted.Leg.Name, doubted.Reason)
	case find(func(a *attempt) bool { return a.Green() }) != nil:
		r.end(record.NotReproduced, "every job that ran passed in the sandbox")
		if flake := r.result.Flake; flake != nil {
			r.result.Reason += fmt.Sprintf(", and its tests did so in each of %d runs", flake.Runs)
		}
		if logged {
			r.result.Advice = "Run the job again. If it fails again, look for what differs on the runner: its tools, its secrets or its caches."
		}
	case len(r.seen) > 0:
		r.end(record.RepairInconclusive, "%s was not run: %s", r.seen[0].Leg.Name, r.seen[0].Reason)
	default:
		r.end(record.RepairInconclusive, "the workflow has no job called %q", r.Job)
	}
}
