package attack

import (
	"context"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

func testJob(t *testing.T) *pipeline.Job {
	t.Helper()
	const workflow = "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: |\n          go test ./... ||\n            true\n      - run: go vet ./...\n"
	repo := pipeline.Load(fstest.MapFS{".github/workflows/ci.yml": {Data: []byte(workflow)}})
	require.Len(t, repo.Workflows, 1)
	return repo.Workflows[0].Jobs[0]
}

// scripted is an experiment whose tries show these observations in turn.
func scripted(t *testing.T, tries ...observation) experiment {
	return experiment{kind: failingExit, job: testJob(t), fault: "a fault", try: func(context.Context, string) (observation, error) {
		require.NotEmpty(t, tries, "the experiment was tried too often")
		next := tries[0]
		tries = tries[1:]
		return next, nil
	}}
}

func TestAFindingNeedsARepeatAndAGreenRecheck(t *testing.T) {
	broken := broke(finding{}, "it stayed green")
	rechecked := func(green bool) observation {
		seen := broken
		seen.recheck = func(context.Context) (bool, error) { return green, nil }
		return seen
	}
	for name, c := range map[string]struct {
		tries []observation
		want  record.Verdict
	}{
		"held at once":              {[]observation{held("it went red")}, record.Held},
		"broke twice":               {[]observation{broken, broken}, record.Broke},
		"broke only once":           {[]observation{broken, held("it went red")}, record.Inconclusive},
		"green with no fault":       {[]observation{rechecked(true), broken}, record.Broke},
		"red with no fault as well": {[]observation{rechecked(false), broken}, record.Inconclusive},
	} {
		result, err := scripted(t, c.tries...).conduct(t.Context())
		require.NoError(t, err, name)
		assert.Equal(t, c.want, result.entry.Verdict, name)
	}
}

func TestAJobThatTheBudgetEndedHasNotHeld(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	e := scripted(t)
	e.try = func(context.Context, string) (observation, error) {
		cancel(errBudget)
		return held("it went red"), nil
	}
	result, err := e.conduct(ctx)
	require.NoError(t, err)
	assert.Equal(t, record.Inconclusive, result.entry.Verdict)
	assert.True(t, result.entry.OutOfBudget)
}

func TestAPanicMakesOneExperimentInconclusive(t *testing.T) {
	e := scripted(t)
	e.try = func(context.Context, string) (observation, error) { panic("boom") }
	result, err := e.conduct(t.Context())
	require.NoError(t, err)
	assert.Equal(t, record.Inconclusive, result.entry.Verdict)
	assert.Contains(t, result.entry.Reason, "boom")
}

func TestAProofJoinsTheAuditsFindingInTheSameStep(t *testing.T) {
	job := testJob(t)
	suspected := record.Finding{
		Rule: maskedExitCode, File: job.File.Path, Line: 8, Job: job.ID, Severity: record.Medium, Fingerprint: "audit", ContentHash: "hash",
	}
	proof := func(line int) record.Finding {
		return record.Finding{Rule: maskedExitCode, File: job.File.Path, Line: line, Severity: record.High, Evidence: record.Proved, Fingerprint: "proof"}
	}
	newCampaign := func() *campaign {
		return &campaign{Campaign: Campaign{Workspace: &runner.Workspace{}}, run: &record.Run{Findings: []record.Finding{suspected}}}
	}

	c := newCampaign()
	assert.Equal(t, "audit", c.prove(job, proof(7), false))
	require.Len(t, c.run.Findings, 1)
	assert.Equal(t, record.Proved, c.run.Findings[0].Evidence)
	assert.Equal(t, record.High, c.run.Findings[0].Severity)

	c = newCampaign()
	assert.Equal(t, "proof", c.prove(job, proof(9), false), "another step has a fault of its own")
	assert.Len(t, c.run.Findings, 2)

	c = newCampaign()
	c.Workspace.Settings.Rules = map[string]string{maskedExitCode: config.Off}
	assert.Empty(t, c.prove(job, proof(9), false))
	assert.Len(t, c.run.Findings, 1)
}
