package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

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

// scored keeps an audit that had no file to read from looking perfect.
func scored(run *record.Run) bool {
	return run.Score != nil && (run.Kind != record.KindAudit || len(run.Files) > 0)
}

// statusOf judges a run by itself, whatever its base had.
func statusOf(run *record.Run) Status {
	ended := func(c record.Conclusion) bool {
		return slices.ContainsFunc(run.Jobs, func(job record.Job) bool { return job.Conclusion == c && !job.MayFail })
	}
	switch passed, _ := run.Gate(0); {
	case run.Repair != nil:
		if outcome := run.Repair.Outcome; outcome == record.Verified || outcome == record.Exhausted {
			return passedIf(outcome == record.Verified)
		}
	case run.Search != nil:
		return passedIf(run.Search.Accepted())
	case run.Trust != nil:
		failed := slices.ContainsFunc(run.Scenarios, func(s record.Scenario) bool { return s.Outcome == record.MarkFail })
		if failed || !run.Trust.Partial {
			return passedIf(!failed)
		}
	case run.Hardening != nil:
		return passedIf(run.Hardening.Patch != "")
	case run.Kind == record.KindRun && (ended(record.JobFailure) || ended(record.JobSuccess)):
		return passedIf(!ended(record.JobFailure))
	case !passed || slices.ContainsFunc(run.Threats, func(t record.Threat) bool { return t.Verdict == record.ThreatFail }):
		return Failed
	case scored(run) && len(run.Skipped) == 0 && (len(run.Experiments) == 0 || !run.Score.StaticOnly):
		return Passed
	}
	return Inconclusive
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

// Digests returns the newest digests of one kind and source, oldest first.
func (s *Store) Digests(ctx context.Context, scope Scope, kind record.Kind, source string, limit int) ([]*record.Run, error) {
	runs, err := scoped(ctx, s, pgx.RowTo[*record.Run], scope, `
		SELECT digest FROM runs WHERE digest IS NOT NULL AND kind = @kind AND source = @source AND `+scope.on("repository_id")+`
		ORDER BY seq DESC LIMIT @limit`, pgx.NamedArgs{"kind": string(kind), "source": source, "limit": limit})
	slices.Reverse(runs)
	return runs, err
}
