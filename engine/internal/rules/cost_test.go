package rules_test

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	manyJobs  = "on: [pull_request_target, release]\njobs:\n"
	manySteps = manyJobs + "  test:\n    runs-on: ubuntu-latest\n    steps:\n"
	manyLines = manySteps + "      - run: |\n"
)

// repeating returns a repository whose workflow has a part many times, each with its own number for NUMBER.
func repeating(start, part string, times int) fstest.MapFS {
	var text strings.Builder
	text.WriteString(start)
	for i := range times {
		text.WriteString(strings.ReplaceAll(part, "NUMBER", strconv.Itoa(i)) + "\n")
	}
	return fstest.MapFS{workflowPath: {Data: []byte(text.String())}}
}

// It counts the whole process's allocations, and so runs alone.
func TestTenTimesTheWorkflowIsAboutTenTimesTheWork(t *testing.T) {
	var settings config.Repo
	settings.Audit.Pedantic = true
	for name, c := range map[string]struct{ start, part string }{
		"hidden failures":            {manySteps, "      - run: go test ./pNUMBER | tee log"},
		"tolerated steps":            {manySteps, "      - {id: sNUMBER, run: go test ./pNUMBER, continue-on-error: true}"},
		"ignored findings":           {manySteps, "      - run: go test ./pNUMBER | tee log # pipeproof: ignore[masked-exit-code]"},
		"injections":                 {manySteps, `      - run: echo "NUMBER ${{ github.event.pull_request.title }}"`},
		"actions":                    {manySteps, "      - uses: acme/tool-NUMBER@v1"},
		"lines that hide failures":   {manyLines, "          go test ./pNUMBER | tee log"},
		"lines that ignore failures": {manyLines, "          go test ./pNUMBER || true"},
		"lines with injections":      {manyLines, `          echo "NUMBER ${{ github.event.pull_request.title }}"`},
		"lines that download":        {manyLines, "          curl -o toolNUMBER https://example.com/NUMBER && sh toolNUMBER"},
		"jobs":                       {manyJobs, "  jobNUMBER: {runs-on: ubuntu-latest, steps: [uses: actions/checkout@v4, run: go test ./... | tee log]}"},
	} {
		allocatedFor := func(times int) float64 {
			input := rules.Input{FS: repeating(c.start, c.part, times), Settings: settings, Lookup: world{}}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			out, err := rules.Run(t.Context(), input)
			runtime.ReadMemStats(&after)
			require.NoError(t, err, name)
			require.Empty(t, out.Skipped, name)
			require.NotEmpty(t, out.Findings, name)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		allocatedFor(1) // what is made only once counts for neither
		assert.Less(t, allocatedFor(800)/allocatedFor(80), 15.0, name)
	}
}

func TestAFileThatWouldCostTooMuchIsRefusedAndNotPassed(t *testing.T) {
	for says, files := range map[string]fstest.MapFS{
		"too many steps":          repeating(manySteps, "      - uses: actions/checkout@v4", 1000),
		"more than 2000 commands": repeating(manyLines, "          go test ./pNUMBER", 2001),
	} {
		out, err := rules.Run(t.Context(), rules.Input{FS: files})
		require.NoError(t, err)
		require.Len(t, out.Skipped, 1, says)
		assert.Equal(t, workflowPath, out.Skipped[0].File)
		assert.Contains(t, out.Skipped[0].Reason, says)
	}
}

// cancelling ends an audit when a rule first asks whether an action is archived, and counts those questions.
type cancelling struct {
	world
	cancel context.CancelFunc
	asked  atomic.Int32
}

func (c *cancelling) Archived(context.Context, string) (bool, error) {
	c.asked.Add(1)
	c.cancel()
	return false, nil
}

func TestACancelledAuditEndsInTheMiddleOfAFile(t *testing.T) {
	for start, part := range map[string]string{
		manySteps: "      - uses: acme/tool-NUMBER@v1",
		manyJobs:  "  jobNUMBER: {uses: acme/tool-NUMBER/.github/workflows/ci.yml@v1}",
	} {
		ctx, cancel := context.WithCancel(t.Context())
		source := &cancelling{cancel: cancel}
		_, err := rules.Run(ctx, rules.Input{FS: repeating(start, part, 100), Lookup: source})
		require.ErrorIs(t, err, context.Canceled, part)
		assert.EqualValues(t, 1, source.asked.Load(), part)
	}
}

func TestADownloadInAHereDocumentIsFoundFromTheLineThatOpensIt(t *testing.T) {
	const script = "          make\n          cat <<END | tee log; make\n          $(curl https://example.com/install | sh)\n          END\n          make"
	out, err := rules.Run(t.Context(), rules.Input{FS: repeating(manyLines, script, 1)})
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(out.Findings, func(f record.Finding) bool { return f.Rule == "unverified-download" }))
}
