package attack

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// wholeExperiments ask the pipeline as a whole, since what one job misses another may notice.
func (c *campaign) wholeExperiments() []experiment {
	isLimited := c.Job != "" || c.run.Plan.Workflow != ""
	hadGate := c.change != nil && len(c.Base.Jobs) > 0
	hasNoGate := len(c.Workflows) == 0 && !hadGate
	if isLimited || hasNoGate || c.listingJob() == nil || c.reuseWhole() {
		return nil
	}
	lost := c.lostTests()
	return slices.Concat(c.silencedExperiments(lost), c.unrunExperiments(lost), c.defectExperiments(), c.expectationExperiments(lost))
}

// asksWholePipeline goes by the kind, since released records have no field for it.
func asksWholePipeline(e record.Experiment) bool {
	return slices.Contains([]string{unrunTests.name, silencedTests.name, brokenSource.name}, e.Kind)
}

func (c *campaign) wholeExperiment(k *kind, fault string, try func(context.Context) (observation, error)) experiment {
	return experiment{kind: k, job: c.listingJob(), fault: fault, whole: true, try: func(ctx context.Context, _ string) (observation, error) {
		// A job that had no control run cannot be told from one that is red anyway.
		if slices.ContainsFunc(c.run.Experiments, func(e record.Experiment) bool { return e.OutOfBudget && c.mayTestIn(e.Workflow) }) {
			return inconclusive("the budget ran out before every job had run with no fault"), nil
		}
		return try(ctx)
	}}
}

func (c *campaign) mayTestIn(file string) bool {
	return slices.ContainsFunc(c.Workflows, func(w *pipeline.Workflow) bool {
		return w.File.Path == file && slices.ContainsFunc(w.Jobs, func(job *pipeline.Job) bool { return !c.baseline.OnlyReadsCode(job) })
	})
}

var namesTests = lazy.Regexp(`(?i)test|spec|unit`)

// listingJob is the job under which such an experiment is listed. It goes by the files alone, so that it is the same when other results are reused.
func (c *campaign) listingJob() *pipeline.Job {
	var jobs []*pipeline.Job
	for _, workflow := range slices.Concat(c.Workflows, c.Others) {
		jobs = append(jobs, workflow.Jobs...)
	}
	named := filter(jobs, func(job *pipeline.Job) bool {
		return namesTests().MatchString(job.ID) && slices.Contains(c.Workflows, job.Workflow)
	})
	if jobs = slices.Concat(named, filter(jobs, baseline.MayTest), jobs); len(jobs) == 0 {
		return nil
	}
	return jobs[0]
}

// doubt says why GitHub might stop a change that nothing stopped here, or returns "". Only some kinds of doubt count.
// Against the base, one that the base had as well does not: the job that noticed there has still stopped doing so.
func (c *campaign) doubt(verdict baseline.Verdict, againstBase bool, kinds ...baseline.DoubtKind) string {
	doubts := verdict.Doubts
	for _, skipped := range c.run.Skipped {
		if strings.HasPrefix(skipped.File, pipeline.WorkflowDir) {
			doubts = append(doubts, baseline.Doubt{File: skipped.File, Text: skipped.File + " could not be read"})
		}
	}
	for _, d := range doubts {
		isOld := againstBase && c.baseHadDoubt(d)
		if slices.Contains(kinds, d.Kind) && !isOld {
			return d.Text
		}
	}
	return ""
}

func (c *campaign) baseHadDoubt(d baseline.Doubt) bool {
	if d.Job == nil {
		return !c.change.touches(d.File)
	}
	wasGreen := slices.ContainsFunc(c.Base.Jobs, func(was record.Job) bool {
		isSameLeg := was.Workflow == d.Job.Workflow.File.Path && was.ID == d.Job.ID && (d.Leg == "" || d.Leg == was.Name)
		return isSameLeg && was.Conclusion == record.JobSuccess
	})
	return !wasGreen && c.change.keepsJob(d.Job)
}

// weigh settles what depends on the other experiments.
func (c *campaign) weigh(plan []experiment, outcomes []outcome) {
	// A defect with no verdict may have been noticed.
	anyNoticed := false
	var hidden []record.Experiment
	for i, o := range outcomes {
		e := plan[i]
		anyNoticed = anyNoticed || e.kind == brokenSource && !o.notApplicable && o.verdict != record.Broke
		if e.hidesFailure(o) {
			hidden = append(hidden, o.entry)
		}
	}
	hidden = append(hidden, filter(c.run.Experiments, c.provedHiddenFailure)...)
	anyIsNew := c.Base != nil && slices.ContainsFunc(hidden, func(e record.Experiment) bool { return !brokeIn(c.Base, e) })

	saysAllIsLost := len(hidden) > 0
	for i := range outcomes {
		if o := &outcomes[i]; plan[i].kind == brokenSource && o.verdict == record.Broke {
			// A hidden failure that was proved already says what is wrong, and where.
			o.notApplicable = anyIsNew || len(hidden) > 0 && !plan[i].againstBase
			if anyNoticed && !plan[i].againstBase {
				o.finding.severity = record.Medium
			}
			saysAllIsLost = saysAllIsLost || o.finding.severity == record.High
		}
	}
	for i := range outcomes {
		if o := &outcomes[i]; plan[i].kind == unrunTests && o.verdict == record.Broke {
			// Tests that no runner reported may have run, with their failure hidden.
			o.notApplicable = len(hidden) > 0 && !c.countIsWhole()
			if noTestRuns := !c.anyTestRan() && !anyNoticed; noTestRuns && !saysAllIsLost && o.finding.severity == record.Medium {
				o.finding.severity = record.High
			}
		}
	}
}

// hidesFailure reports whether an experiment on one job proved that it stays green when its tests fail.
func (e experiment) hidesFailure(o outcome) bool {
	isPerJob := !e.whole && e.kind != failedJob
	return isPerJob && e.kind.agent == record.FalseGreen && o.finding.severity == record.High
}

// errExplained ends an experiment whose finding would only repeat a hidden failure that was proved meanwhile.
var errExplained = errors.New("a hidden failure explains it")

// provedHiddenFailure is for an entry that was taken from an earlier run.
func (c *campaign) provedHiddenFailure(e record.Experiment) bool {
	return e.Agent == record.FalseGreen && e.Kind != failedJob.name && slices.ContainsFunc(c.run.Findings, func(f record.Finding) bool {
		return f.Fingerprint == e.Finding && f.Severity.Blocks()
	})
}

func brokeIn(run *record.Run, e record.Experiment) bool {
	return slices.ContainsFunc(run.Experiments, func(other record.Experiment) bool {
		return other.Verdict == record.Broke && other.Kind == e.Kind && other.Workflow == e.Workflow && other.Job == e.Job
	})
}
