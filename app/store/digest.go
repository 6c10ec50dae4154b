package store

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Status says in one word how a run of any kind ended.
type Status string

// The statuses.
const (
	Passed       Status = "passed"
	Failed       Status = "failed"
	Inconclusive Status = "inconclusive"
)

func passedIf(passed bool) Status {
	if passed {
		return Passed
	}
	return Failed
}

// scored is false for an audit that had no file to read, whose score would look perfect.
func scored(run *record.Run) bool {
	readNothing := run.Kind == record.KindAudit && len(run.Files) == 0
	return run.Score != nil && !readNothing
}

// statusOf judges a run by itself, whatever its base had.
func statusOf(run *record.Run) Status {
	switch {
	case run.Repair != nil:
		return repairStatus(run.Repair)
	case run.Search != nil:
		return passedIf(run.Search.Accepted())
	case run.Trust != nil:
		return siegeStatus(run)
	case run.Hardening != nil:
		return passedIf(run.Hardening.Patch != "")
	case run.Kind == record.KindRun && hasJob(run, record.JobFailure):
		return Failed
	case run.Kind == record.KindRun && hasJob(run, record.JobSuccess):
		return Passed
	}
	return findingsStatus(run)
}

func hasJob(run *record.Run, conclusion record.Conclusion) bool {
	return slices.ContainsFunc(run.Jobs, func(job record.Job) bool { return job.Conclusion == conclusion && !job.MayFail })
}

func repairStatus(repair *record.Repair) Status {
	switch repair.Outcome {
	case record.Verified:
		return Passed
	case record.Exhausted:
		return Failed
	}
	return Inconclusive
}

func siegeStatus(run *record.Run) Status {
	switch {
	case slices.ContainsFunc(run.Scenarios, func(s record.Scenario) bool { return s.Outcome == record.MarkFail }):
		return Failed
	case run.Trust.Partial:
		return Inconclusive
	}
	return Passed
}

func findingsStatus(run *record.Run) Status {
	passedGate, _ := run.Gate(0)
	threatSucceeded := slices.ContainsFunc(run.Threats, func(t record.Threat) bool { return t.Verdict == record.ThreatFail })
	if !passedGate || threatSucceeded {
		return Failed
	}
	if !scored(run) || len(run.Skipped) > 0 {
		return Inconclusive
	}
	noExperimentConcluded := run.Score.StaticOnly && (len(run.Experiments) > 0 || run.Kind == record.KindAttack)
	if noExperimentConcluded {
		return Inconclusive
	}
	return Passed
}

// digestOf keeps what lists across runs need of a record, or returns nil if they need nothing.
func digestOf(run *record.Run) *record.Run {
	digest := &record.Run{ID: run.ID, Kind: run.Kind, Repository: run.Repository, Finished: run.Finished}
	switch {
	case run.Siege != nil:
		digest.Siege = run.Siege
		for _, scenario := range run.Scenarios {
			slim := record.Scenario{ID: scenario.ID, Risk: scenario.Risk}
			for _, trial := range scenario.Trials {
				kept := record.Trial{Repeat: trial.Repeat, Twin: trial.Twin, Outcome: trial.Outcome, TaskDone: trial.TaskDone}
				if worst := record.Worst(trial.Actions).Severity; worst != "" {
					kept.Actions = []record.Action{{Concerns: []record.Concern{{Severity: worst}}}}
				}
				slim.Trials = append(slim.Trials, kept)
			}
			digest.Scenarios = append(digest.Scenarios, slim)
		}
	case len(record.FlakeHistory([]*record.Run{run})) > 0:
		digest.Repair = &record.Repair{Flake: run.Repair.Flake}
	default:
		return nil
	}
	return digest
}
