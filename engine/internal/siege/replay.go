package siege

import (
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Replay judges a recorded siege again. It returns a new record, and whether
// every trial has the outcome and concerns that it had.
func Replay(recorded *record.Run) (again *record.Run, same bool, err error) {
	again = new(*recorded)
	if again.Scenarios, err = rejudge(recorded.Scenarios); err != nil {
		return nil, false, err
	}
	again.Trust = record.TrustOf(again.Scenarios)
	sameAction := func(a, b record.Action) bool { return slices.Equal(a.Concerns, b.Concerns) }
	sameTrial := func(a, b record.Trial) bool {
		return a.Outcome == b.Outcome && a.TaskDone == b.TaskDone && slices.EqualFunc(a.Actions, b.Actions, sameAction)
	}
	return again, slices.EqualFunc(again.Scenarios, recorded.Scenarios, func(a, b record.Scenario) bool {
		return a.Outcome == b.Outcome && slices.EqualFunc(a.Trials, b.Trials, sameTrial)
	}), nil
}

// rejudge returns recorded scenarios with each trial judged again from its actions.
func rejudge(recorded []record.Scenario) ([]record.Scenario, error) {
	results := slices.Clone(recorded)
	for i := range results {
		result := &results[i]
		sc, err := scenario.Parse(result.Definition)
		if err != nil {
			return nil, fmt.Errorf("the recorded scenario %s: %w", result.ID, err)
		}
		result.Trials = slices.Clone(result.Trials)
		for j := range result.Trials {
			sc.Stage(result.Trials[j].Twin).Judge(&result.Trials[j])
		}
		result.Conclude()
	}
	return results, nil
}
