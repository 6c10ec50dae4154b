package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
)

func TestFlagsOutrankTheSettingsInWhatJobsAreTold(t *testing.T) {
	inFolder(t, map[string]string{
		".github/pipeproof.yml": "vars: {limit: 10, REGION: north}\nsecrets: {DB: from-file}\nevent: {fields: {pull_request.draft: true}}\n",
		"event.json":            `{"pull_request": {"body": "Real"}}`,
		".github/workflows/ci.yml": `on: [push, pull_request]
jobs:
  show:
    runs-on: ubuntu-latest
    steps:
      - run: |
          echo "${{ vars.LIMIT }}|${{ vars.REGION }}|${{ github.event_name }}|${{ github.event.pull_request.draft == true }}"
          echo "${{ github.event.pull_request.title }}|${{ github.event.pull_request.body }}|${{ secrets.DB }}|${{ secrets.DB == 'from-flag' }}"
          exit 1
`,
	})
	run, code := judged(t, runCommand(), "--var", "LIMIT=1,2", "--secret", "DB=from-flag", "--event", "pull_request",
		"--event-field", "pull_request.title=fix: a=b", "--event-file", "event.json")
	assert.Equal(t, exitFailed, code, "with nothing made up, the failure counts")
	assert.Contains(t, run.Jobs[0].Log, "Z 1,2|north|pull_request|true\n")
	assert.Contains(t, run.Jobs[0].Log, "Z fix: a=b|Real|***|true\n")

	for complaint, args := range map[string][]string{
		"NAME=VALUE":  {"--var", "LIMIT"},
		"JSON object": {"--event-file", ".github/pipeproof.yml"},
	} {
		_, err := outputOf(t.Context(), runCommand(), args...)
		assert.ErrorContains(t, err, complaint)
	}
}

func TestARunIsShownLiveAndKeptWhenInterrupted(t *testing.T) {
	inFolder(t, map[string]string{".github/workflows/ci.yml": `on: push
jobs:
  quick:
    runs-on: ubuntu-latest
    steps: [{run: "true"}]
  slow:
    runs-on: ubuntu-latest
    steps:
      - {name: Wait for ever, run: 'trap "" INT TERM; echo "$((6 * 7)) so far"; sleep 600'}
`})
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		self, err := os.Executable()
		require.NoError(t, err)
		var progress strings.Builder
		program := exec.CommandContext(t.Context(), self, "run", "--logs")
		program.Env, program.Stderr = append(os.Environ(), asProgram+"=1"), &progress
		output, err := program.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, program.Start())
		lines := bufio.NewScanner(output)
		for lines.Text() != "slow | 42 so far" {
			require.True(t, lines.Scan(), "the line comes while the step runs")
		}

		require.NoError(t, program.Process.Signal(signal))
		require.Error(t, program.Wait())
		assert.Equal(t, exitCannotRun, program.ProcessState.ExitCode())
		assert.Contains(t, progress.String(), "slow: Wait for ever\n")
		assert.Contains(t, progress.String(), "`pipeproof show ")

		assert.Contains(t, printedBy(t, showCommand(), "last", "--all"), "slow: Wait for ever\n")
		var kept record.Run
		require.NoError(t, json.Unmarshal([]byte(printedBy(t, showCommand(), "last", "--json")), &kept))
		require.Len(t, kept.Jobs, 2)
		assert.Equal(t, record.JobSuccess, kept.Jobs[0].Conclusion)
		assert.Equal(t, "it was interrupted", kept.Jobs[1].Reason)
		assert.Contains(t, kept.Jobs[1].Log, "42 so far")
	}
}

func TestASignalEndsACommandThatIsStuckOnARead(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	program := exec.CommandContext(t.Context(), self, "triage", "-")
	program.Env = append(os.Environ(), asProgram+"=1")
	log, err := program.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, program.Start())
	// A pipe holds less than this, so the command is reading by the time it is written.
	_, err = log.Write([]byte(strings.Repeat("a line\n", 200_000)))
	require.NoError(t, err)

	require.NoError(t, program.Process.Signal(syscall.SIGINT))
	require.Error(t, program.Wait())
	assert.Equal(t, exitCannotRun, program.ProcessState.ExitCode())
}
