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
	case run.Hardening != nil:
		return passedIf(run.Hardening.Patch != "")
	case run.Kind == record.KindRun && (ended(record.JobFailure) || ended(record.JobSuccess)):
		return passedIf(!ended(record.JobFailure))
	case !passed || slices.ContainsFunc(run.Threats, func(t record.Threat) bool { return t.Verdict == record.ThreatFail }):
		return Failed
	case run.Score != nil && len(run.Skipped) == 0 && (len(run.Experiments) == 0 || !run.Score.StaticOnly):
		return Passed
	}
	return Inconclusive
}

// spent adds up a run's use of models.
func spent(*record.Run) (tokens int64, cost float64) { return 0, 0 }

// digestOf keeps what lists across runs need of a record, or returns nil if they need nothing.
func digestOf(*record.Run) *record.Run { return nil }
