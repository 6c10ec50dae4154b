package watch

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

func TestTheRecorderGoesBeforeToolsAndNothingElse(t *testing.T) {
	script := `go() { echo mine; }
go test
command -v pytest || A=1 ./ci/test.sh "$(ruff check)"
. ./venv/bin/activate; echo pytest
exec pytest`
	want := `go() { echo mine; }
go test
command -v pytest || A=1 @ 3 ./ci/test.sh "$(@ 3 ruff check)"
. ./venv/bin/activate; echo pytest
exec pytest`
	assert.Equal(t, want, strings.ReplaceAll(withRecorder(script, func(line int) int { return line }), recorder, "@"))
}

func TestCallsKnowTheirParentAndItsPlace(t *testing.T) {
	list := strings.Join([]string{
		"0.7", "1", "/w", "2", "npm", "test",
		"0.7.9", "0", "/w", "4", "node", "--no-warnings", "/w/node_modules/.bin/jest", "--ci",
		"0.8", "0", "/w", "9", "cut", "short",
	}, "\x00")
	calls := parseCalls(list, 2, []pipeline.Pos{{Line: 14}}, pipeline.Pos{Line: 1})
	require.Len(t, calls, 2)
	assert.Same(t, calls[0], calls[1].Parent)
	assert.Equal(t, 14, calls[1].At.Line)
	assert.Equal(t, []string{"jest", "--ci"}, calls[1].Tool())
}

func FuzzCalls(f *testing.F) {
	f.Add("0.1\x001\x00/\x002\x00node\x00node_modules/\x00")
	f.Fuzz(func(t *testing.T, list string) {
		for _, call := range parseCalls(list, 0, nil, pipeline.Pos{}) {
			require.NotEmpty(t, call.Tool())
			require.NotContains(t, call.id, "/")
		}
	})
}
