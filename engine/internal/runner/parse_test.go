package runner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
)

func TestAssignments(t *testing.T) {
	values, err := parseAssignments("A=1=2\n\nB<<END\nx\n\nA=no\nEND\nC<<E\nE\nD=a<<b")
	require.NoError(t, err)
	assert.Equal(t, eval.ObjectOf("A", "1=2", "B", "x\n\nA=no", "C", "", "D", "a<<b"), values)

	_, err = parseAssignments("A<<END\nx\n END\n")
	require.ErrorContains(t, err, "never closed")
	_, err = parseAssignments("just text")
	assert.ErrorContains(t, err, "neither NAME=value")
}

func FuzzAssignments(f *testing.F) {
	f.Add("A=1\nB<<E\nx\nE\n")
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := parseAssignments(text)
		for name := range values.All {
			require.NotEmpty(t, name)
		}
	})
}

func readOutput(chunks ...string) (log string, obeyed []workflowCommand) {
	reader := &commandReader{log: newStepLog(strings.Clone), obey: func(c workflowCommand) { obeyed = append(obeyed, c) }}
	for _, chunk := range chunks {
		_, _ = reader.Write([]byte(chunk))
	}
	_ = reader.close()
	return ownOutput("##[endgroup]\n" + reader.log.String()), obeyed
}

func TestWorkflowCommands(t *testing.T) {
	log, obeyed := readOutput("::set-out", "put name=a%3Ab::x%0Ay\r\n::error file=f::bad\n::stop-commands::t\n::add-mask::shown\n::t::\n::debug::x\nend")
	assert.Equal(t, "##[error]bad\n::add-mask::shown\n::t::\nend\n", log)
	assert.Equal(t, []workflowCommand{{"set-output", "x\ny", map[string]string{"name": "a:b"}}}, obeyed)
}

func TestALongLogKeepsItsStartAndEnd(t *testing.T) {
	log := newStepLog(strings.Clone)
	log.line("first")
	for range 50_000 {
		log.line(strings.Repeat("x", 100))
	}
	log.line("last")
	text := log.String()
	assert.Less(t, len(text), logHead+logTail+1000)
	assert.Regexp(t, `(?s)^\S+ first\n.*lines left out.* last\n$`, text)
}

func FuzzOutput(f *testing.F) {
	f.Add("::set-output name=a::b\n::stop-commands::x\n")
	f.Fuzz(func(_ *testing.T, text string) { readOutput(text) })
}

func TestMatrix(t *testing.T) {
	for matrix, want := range map[string][]string{
		`{"a": [1, 2], "b": ["x", "y"], "exclude": [{"a": 1, "b": "y"}]}`:           {"1, x: 1, x", "2, x: 2, x", "2, y: 2, y"},
		`{"a": [1, 2], "include": [{"c": "all"}, {"a": 2, "c": "two"}, {"a": 3}]}`:  {"1: 1, all", "2: 2, two", "3: 3"},
		`{"a": [1], "include": [{"extra": true, "a": 2}]}`:                          {"1: 1", "2, true: true, 2"},
		`{"include": [{"a": 1}, {"a": 1, "b": 2}]}`:                                 {"1: 1", "1, 2: 1, 2"},
		`{"os": [{"n": "l", "v": 1}, {"n": "w"}], "exclude": [{"os": {"n": "l"}}]}`: {"w: w"},
	} {
		value, err := eval.FromJSON(matrix)
		require.NoError(t, err)
		legs, err := combinations(value.(*eval.Object))
		require.NoError(t, err)
		var got []string
		for _, leg := range legs {
			got = append(got, leg.label+": "+labelOf(leg.values))
		}
		assert.Equal(t, want, got, matrix)
	}
}

func TestAMatrixPastGitHubsLimitIsRefused(t *testing.T) {
	axis := make([]any, 100)
	for _, matrix := range []*eval.Object{eval.ObjectOf("a", axis, "b", axis), eval.ObjectOf("a", axis, "b", axis, "c", axis, "d", axis)} {
		_, err := combinations(matrix)
		assert.ErrorContains(t, err, "256")
	}
}

func TestAPanicWhileReadingOutputBecomesAnError(t *testing.T) {
	reader := &commandReader{log: newStepLog(func(string) string { panic("boom") })}
	_, _ = reader.Write([]byte("a line\n"))
	assert.ErrorContains(t, reader.close(), "boom")
}
