package record

import "slices"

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
