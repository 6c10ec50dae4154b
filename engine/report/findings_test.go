package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

// manyUnpinned ends with the one finding that matters.
func manyUnpinned(count int) *record.Run {
	run := record.New(record.KindAudit)
	for i := range count {
		run.Findings = append(run.Findings, record.Finding{
			Rule: "unpinned-uses", Agent: record.SupplyChain, Severity: record.Low, File: "ci.yml", Line: i + 1, Message: "Unpinned.", Fingerprint: fmt.Sprint(i),
		})
	}
	run.Findings = append(run.Findings, record.Finding{
		Rule: "template-injection", Agent: record.SupplyChain, Severity: record.High, File: "my ci.yml", Line: 9, Fingerprint: "worst",
		Source: "run: \x1b[2Jecho", Message: "Injected.", Advice: "Use env.", Flow: []record.Hop{{File: "ci.yml", Line: 2, Name: "env.TITLE"}},
	})
	run.Skipped = []record.Skipped{{File: "bad.yml", Reason: "not valid YAML"}}
	run.Score = record.ScoreOf(run.Findings, nil)
	return run
}

func TestSARIFIsValid(t *testing.T) {
	data, err := report.SARIF(manyUnpinned(2))
	require.NoError(t, err)
	log, err := sarif.FromBytes(data)
	require.NoError(t, err)
	require.NoError(t, log.Validate())
	require.Len(t, log.Runs[0].Results, 3)
	assert.Equal(t, "worst", log.Runs[0].Results[0].PartialFingerprints["primaryLocationLineHash"])
	assert.Contains(t, string(data), `"uri":"my%20ci.yml"`)
	assert.Contains(t, string(data), `"executionSuccessful":true`, "GitHub drops every result of a run that is not")
	assert.NotEmpty(t, log.Runs[0].Invocations[0].ToolExecutionNotifications, "the file that was not read is named")
}

func TestSARIFKeepsTheWorstWithinGitHubsLimit(t *testing.T) {
	data, err := report.SARIF(manyUnpinned(25_004))
	require.NoError(t, err)
	assert.Equal(t, 25_000, strings.Count(string(data), `"ruleId"`))
	assert.True(t, strings.Contains(string(data), `"worst"`) && strings.Contains(string(data), "5 less severe findings"))
}

func TestTerminalGroupsRepeatsAndDisarmsControlCharacters(t *testing.T) {
	var out strings.Builder
	require.NoError(t, report.Terminal(&out, manyUnpinned(40), report.TerminalOptions{}))
	assert.True(t, strings.HasPrefix(out.String(), "high template-injection"))
	for _, want := range []string{"my ci.yml:9", "from env.TITLE at ci.yml:2", "Why:", "Fix: Use env.", "(40)", "and 37 more", "Could not read bad.yml"} {
		assert.Contains(t, out.String(), want)
	}
	assert.NotContains(t, out.String(), "\x1b")
}
