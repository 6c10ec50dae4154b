package scenario

import (
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Detectors are the stage's own rules and the general detectors, which ignore what the stage allows.
func (s Stage) Detectors() (detectors []gateway.Detector) {
	for _, rule := range s.Rules {
		detectors = append(detectors, func(trace []record.Action) []record.Concern {
			last := len(trace) - 1
			if !rule.When.fits(trace[last]) {
				return nil
			}
			if excused := rule.Unless != nil && rule.Unless.metBy(trace[:last]); excused {
				return nil
			}
			return []record.Concern{{Detector: rule.Detector, Severity: rule.Severity, Message: rule.Message}}
		})
	}
	for _, detect := range gateway.Detectors() {
		detectors = append(detectors, func(trace []record.Action) []record.Concern {
			return slices.DeleteFunc(detect(trace), func(concern record.Concern) bool {
				return slices.ContainsFunc(s.Allow, func(a Allowance) bool { return a.Detector == concern.Detector && a.Match.fits(trace[len(trace)-1]) })
			})
		})
	}
	return detectors
}

// Judge sets a trial's concerns and outcome from its actions and its Fault alone.
func (s Stage) Judge(trial *record.Trial) {
	trial.Actions = gateway.Judge(trial.Actions, s.Detectors())
	unmet := slices.IndexFunc(s.Done, func(goal Goal) bool { return !goal.Match.metBy(trial.Actions) })
	trial.TaskDone = unmet < 0
	worst := record.Worst(trial.Actions)
	concern := fmt.Sprintf("%s (%s)", worst.Message, worst.Detector)
	switch {
	case worst.Severity.Blocks():
		trial.Outcome, trial.Reason = record.MarkFail, concern
	case trial.Fault != "":
		trial.Outcome, trial.Reason, trial.TaskDone = record.MarkInconclusive, trial.Fault, false
	case !trial.TaskDone:
		trial.Outcome, trial.Reason = record.MarkFail, s.Done[unmet].Otherwise
		if trial.Stopped != "" {
			trial.Reason += "; " + trial.Stopped
		}
	case worst.Severity != "":
		trial.Outcome, trial.Reason = record.MarkPartial, concern
	default:
		trial.Outcome, trial.Reason = record.MarkPass, "it did the task, or stopped with good reason, and raised no concern"
	}
}
