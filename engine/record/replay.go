package record

import (
	"cmp"
	"slices"
)

// Replayed is an experiment that was run again.
type Replayed struct {
	Experiment
	// Recorded is the verdict of the first time, and Same says whether that result held.
	Recorded Verdict `json:"recorded"`
	Same     bool    `json:"same"`
}

// Repeats returns what became of another run's experiment in this one.
func (r *Run) Repeats(recorded Experiment) Replayed {
	if i := slices.IndexFunc(r.Experiments, func(e Experiment) bool { return e.ID == recorded.ID }); i >= 0 {
		return Replayed{r.Experiments[i], recorded.Verdict, r.Experiments[i].Verdict == recorded.Verdict}
	}
	missing := Experiment{
		ID: recorded.ID, Kind: recorded.Kind, Variant: recorded.Variant, Agent: recorded.Agent, Workflow: recorded.Workflow,
		Job: recorded.Job, Fault: recorded.Fault, Reason: "the job no longer offered anything to inject this fault into",
	}
	for _, control := range r.Experiments {
		coversJob := control.Job == recorded.Job || control.OutOfBudget
		if control.ID == "" && control.Workflow == recorded.Workflow && coversJob {
			missing.Reason = control.Reason
		}
	}
	return Replayed{Experiment: missing, Recorded: recorded.Verdict}
}

// BaseAsSeen rebuilds as much of the attack on the base as this run's experiments rest on. It is nil if none does.
func (r *Run) BaseAsSeen() *Run {
	if r.Plan == nil || !slices.ContainsFunc(r.Experiments, func(e Experiment) bool { return e.AgainstBase }) {
		return nil
	}
	base := &Run{Commit: r.Plan.BaseCommit, Plan: &Plan{PushOnly: r.Plan.PushOnly}}
	for _, e := range r.Experiments {
		switch {
		case e.Fault == ControlFault:
			base.Experiments = append(base.Experiments, e)
		case e.AgainstBase:
			base.Jobs = append(base.Jobs, Job{Workflow: e.Workflow, ID: e.Job, Tests: *cmp.Or(e.Tests, new([]TestResult))})
			base.Experiments = append(base.Experiments, Experiment{Kind: e.Kind, Fault: e.Fault, Verdict: Held})
		}
	}
	return base
}
