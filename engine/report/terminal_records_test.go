package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func TestExperimentsThatHeldAreCountedUnlessAllAreAskedFor(t *testing.T) {
	run := &record.Run{Experiments: []record.Experiment{
		{Agent: record.Timing, Fault: "a hang", Verdict: record.Broke},
		{Agent: record.Timing, Fault: "a later date", Verdict: record.Held},
		{Agent: record.Timing, Fault: "another zone", Verdict: record.Held, From: "r1", Retired: true},
	}}
	var brief, all strings.Builder
	require.NoError(t, report.Terminal(&brief, run, report.TerminalOptions{}))
	require.NoError(t, report.Terminal(&all, run, report.TerminalOptions{All: true}))
	assert.Contains(t, brief.String(), "a hang")
	assert.Contains(t, brief.String(), "timing: 2 (1 reused or retired)")
	assert.NotContains(t, brief.String(), "a later date")
	assert.Contains(t, all.String(), "(retired; as in run r1)")
}
