package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/engine/record"
)

const samplePatch = "diff --git a/a.sh b/a.sh\nold mode 100644\nnew mode 100755\n--- a/a.sh\n+++ b/a.sh\n@@ -7,2 +7,2 @@\n same\n-x = 1;\n+x = \u202e2;\n"

func TestDiffNumbersLinesAndHidesNothing(t *testing.T) {
	file := parseDiff(samplePatch).Files[0]
	assert.Equal(t, "made executable", file.Note)
	assert.Equal(t, []diffLine{
		{"same", 7, 7, []piece{{"same", false}}},
		{"del", 8, 0, []piece{{"x = ", false}, {"1", true}, {";", false}}},
		{"add", 0, 8, []piece{{"x = ", false}, {"‹U+202E›2", true}, {";", false}}},
	}, file.Lines[1:])
	assert.Equal(t, 5, parseDiff(strings.Repeat("no diff\n", maxDiffLines+4)).Omitted)
}

func TestLogKeepsItsEndAsPlainText(t *testing.T) {
	view := parseLog(strings.Repeat("noise\n", maxLogLines) + "2026-01-01T00:00:00.0000000Z ##[error]\x1b[31mIt failed\x1b[0m\r\n")
	assert.Equal(t, 1, view.Omitted)
	assert.Equal(t, logLine{maxLogLines + 1, "error", "It failed"}, view.Lines[len(view.Lines)-1])
}

func TestJobsStandRightOfWhatTheyNeed(t *testing.T) {
	graph := jobGraphs(&record.Run{Jobs: []record.Job{{ID: "c", Needs: []string{"b", "a"}}, {ID: "b", Needs: []string{"a"}}, {ID: "a"}}})[0]
	assert.Greater(t, graph.Nodes[0].X, graph.Nodes[1].X)
	assert.Greater(t, graph.Nodes[1].X, graph.Nodes[2].X)
	assert.Len(t, graph.Edges, 3)
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{samplePatch, "", "/runs?a=b", "//host", "/\\host", "/\t/host", "https://host", "`a`b\x00\xff\x1b[1m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parseDiff(text)
		prose(text)
		for _, line := range parseLog(text).Lines {
			assert.NotContains(t, line.Text, "\x1b")
		}
		target, err := (&url.URL{Scheme: "https", Host: "own"}).Parse(ownPath(text))
		require.NoError(t, err)
		assert.Equal(t, "own", target.Host)
	})
}

// FuzzPublishedRecord holds that whatever is accepted can be shown.
func FuzzPublishedRecord(f *testing.F) {
	const start = `{"schema":1,"run_id":"a","kind":"attack","started":"2026-01-01T00:00:00Z"`
	for _, rest := range []string{
		`}`, `,"repair":{},"hardening":{"fixes":[{}]},"search":{"episodes":[{"turns":[{"actions":[9]}]}],"advice":[{}]},"score":{},"findings":[{}]}`,
		`,"siege":{},"scenarios":[{"trials":[{"actions":[{}]}]}],"jobs":[{"job":"a","needs":["b"]},{"job":"b","needs":["a"]}],"experiments":[{"job":"a"}]}`,
		`,"trust":{"spread":{}},"threats":[{}],"events":[{}],"skipped":[{}],"not_run":[{}],"usage":{"calls":1,"input_tokens":-100}}`,
	} {
		f.Add([]byte(start + rest))
	}
	page, err := pageTemplate("run")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		if run, err := parseRecord(data); err == nil {
			screen := runScreen{Summary: &dashboard.RunSummary{Score: new(0)}, Record: run}
			require.NoError(t, page.Execute(io.Discard, frame{Data: screen, call: &call{Request: httptest.NewRequest(http.MethodGet, "/", nil)}}))
		}
	})
}
