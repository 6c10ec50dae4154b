package attack

import (
	"context"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// proofControlTime is what the control runs of a proof may take. Its budget starts after them.
const proofControlTime = 20 * time.Minute

// Prove asks of a change whether its tests run, whether it silences or weakens any, and whether a
// fault in its lines would be noticed. With no Base it only counts the tests, for use as one.
func (c Campaign) Prove(ctx context.Context, run *record.Run) error {
	c.Agents, c.History = []record.Agent{record.FalseGreen}, nil
	p := newCampaign(c, run)
	p.proving, p.baseline.Ignores = true, p.hasNoPartInProof
	if err := p.openChange(ctx); err != nil {
		return err
	}
	defer p.change.close()
	if err := p.runControls(ctx, proofControlTime); err != nil || c.Base == nil {
		return err
	}
	run.Tests = p.edits().edits.records()
	if !p.hasGreenControl() {
		return nil
	}
	if len(run.Experiments) == 0 && !slices.ContainsFunc(p.targets, func(t *target) bool { return len(t.Tests()) > 0 }) {
		gap := record.Experiment{Workflow: pipeline.WorkflowDir, Reason: "no job that a pull request starts was seen to run a test"}
		if job := p.listingJob(); job != nil {
			gap.Workflow = job.Workflow.File.Path
		}
		p.enterGap(gap)
	}
	if p.listingJob() == nil {
		return nil
	}

	if c.CountBase != nil && p.mayHaveLostTests() {
		var err error
		if p.Base, err = c.CountBase(ctx); err != nil {
			return err
		}
	}

	ctx, cancel := context.WithTimeoutCause(ctx, c.Budget, errBudget)
	defer cancel()
	lost := p.lostTests()
	// What can fail the check goes first.
	if err := p.conductProof(ctx, slices.Concat(p.silencedExperiments(lost), p.unrunExperiments(lost))); err != nil {
		return err
	}
	if err := p.conductProof(ctx, p.oldTestExperiments()); err != nil {
		return err
	}
	if err := p.noteFailuresWithoutChange(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	defer p.sortResults()
	// A test that would fail already shows a fault. Each line that it covered would only say so again.
	if slices.ContainsFunc(run.Findings, showsFailingTest) && len(c.Only) == 0 {
		return nil
	}
	lines, err := p.lineExperiments(ctx)
	if err != nil {
		return err
	}
	return p.conductProof(ctx, lines)
}

func showsFailingTest(f record.Finding) bool { return f.Severity.Blocks() || f.Rule == oldTests.rule }

// mayHaveLostTests is false when the head alone shows that no test counts less than before: none was removed, and
// each one passed, or is kept from running by something that the change leaves alone.
func (c *campaign) mayHaveLostTests() bool {
	passed := reportedIn(c.run, func(test record.TestResult) bool { return test.Counts && test.Outcome == record.TestPassed })
	reported := reportedIn(c.run, func(record.TestResult) bool { return true })
	return len(c.edits().removed) > 0 || slices.ContainsFunc(c.baseline.Tests(), func(test testcount.Test) bool {
		isNeverLoaded := test.Mark.Kind != testcount.Unmarked && !reported[idOf(test)]
		// A mark on the test's own line may come from another file, such as that of a Rust module's parent.
		hasOldMark := !c.change.isChanged[test.File] && test.Mark.Line != test.Line
		wasOffBefore := hasOldMark && (isNeverLoaded || test.Mark.Kind == testcount.Disabled)
		return !passed[idOf(test)] && !wasOffBefore && !c.edits().added[idOf(test)]
	})
}

// hasNoPartInProof holds for a linter's job, and for one that only follows a merge and tests nothing.
func (c *campaign) hasNoPartInProof(job *pipeline.Job) bool {
	gates := slices.ContainsFunc(c.baseline.Starts, func(s baseline.Start) bool { return s.Gates && s.Workflow == job.Workflow })
	mayTest := slices.ContainsFunc(append(job.Dependents(), job), baseline.MayTest) || c.baseline.IsKnownToTest(job)
	return c.baseline.OnlyReadsCode(job) || !gates && !mayTest
}

// hasGreenControl is false when a job that tests is red, or none could be run. Nothing can be proved then.
func (c *campaign) hasGreenControl() bool {
	testsAreRed := slices.ContainsFunc(c.baseline.Controls, func(control *baseline.Control) bool {
		job := control.Leg.Job
		tests := c.baseline.IsKnownToTest(job) || job.Uses == nil && baseline.MayTest(job)
		return control.Conclusion == record.JobFailure && !control.Leg.MayFail && tests
	})
	nothingRan := len(c.targets) == 0 && len(c.run.Experiments) > 0
	return !testsAreRed && !nothingRan
}

func (c *campaign) conductProof(ctx context.Context, plan []experiment) error {
	plan = filter(plan, c.asksFor)
	outcomes, err := c.conductAll(ctx, plan)
	if err != nil {
		return err
	}
	for i, o := range outcomes {
		c.enter(plan[i], o)
		for _, test := range o.tests {
			c.noteTest(test, plan[i].kind)
		}
	}
	return nil
}

// noteTest enters in the list of tests what an experiment showed of one.
func (c *campaign) noteTest(test suspect, k *kind) {
	i := slices.IndexFunc(c.run.Tests, func(t record.ChangedTest) bool { return t.File == test.File && t.Name == test.Name })
	if i < 0 {
		i, c.run.Tests = len(c.run.Tests), append(c.run.Tests, record.ChangedTest{Name: test.Name, File: test.File, Line: test.Line})
	}
	switch entry := &c.run.Tests[i]; k {
	case silencedTests:
		entry.Change, entry.Line = record.TestSilenced, test.Line
	case oldTests:
		entry.Note = "its old form fails on the new code"
	default:
		entry.Ran = true
	}
}
