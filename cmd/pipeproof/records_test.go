package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func printedBy(t *testing.T, cmd *cobra.Command, args ...string) string {
	var out strings.Builder
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{}, args...))
	require.NoError(t, cmd.ExecuteContext(t.Context()), out.String())
	return out.String()
}

func TestRecordsAreRedactedAndOutliveADamagedOne(t *testing.T) {
	token := "ghp_" + strings.Repeat("a", 36)
	inFolder(t, map[string]string{ciPath: soundCI})
	first, _ := judged(t, auditCommand())
	layFiles(t, map[string]string{ciPath: soundCI + injected + " " + token})
	judged(t, auditCommand())
	require.NoError(t, os.WriteFile(filepath.Join(os.Getenv("PIPEPROOF_DATA_DIR"), "runs", "bad.json"), []byte("{"), 0o600))

	last := printedBy(t, showCommand(), "last", "--json")
	assert.Contains(t, last, "[redacted]")
	assert.NotContains(t, last, token)
	assert.Contains(t, printedBy(t, showCommand(), first.ID[:22]), first.ID)
	assert.Contains(t, printedBy(t, trendCommand(), "--json"), `"change":-`)
	assert.Contains(t, printedBy(t, patternsCommand()), "unpinned-uses")
	assert.NotContains(t, printedBy(t, patternsCommand()), "template-injection")
	assert.Contains(t, printedBy(t, badgeCommand()), ", static only</text>")
}

func TestAnAttackIsReusedAndReplayed(t *testing.T) {
	inFolder(t, map[string]string{ciPath: "on: push\njobs: {a: {runs-on: ubuntu-latest, steps: [run: ls]}}"})
	first, _ := judged(t, attackCommand(), "--fault", "hung-step")
	assert.Contains(t, printedBy(t, attackCommand(), "--fault", "hung-step"), "reused from run "+first.ID)
	assert.Contains(t, printedBy(t, evolutionCommand(), "--json"), `"tries":1`)
	assert.Contains(t, printedBy(t, replayCommand(), "last"), "The result held")

	layFiles(t, map[string]string{"new": ""})
	changed := replayCommand()
	changed.SetArgs([]string{"last"})
	changed.SilenceUsage, changed.SilenceErrors = true, true
	require.ErrorContains(t, changed.ExecuteContext(t.Context()), "have changed since")
}
