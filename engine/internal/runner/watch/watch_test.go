package watch

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/sandbox"
)

// placesOf is for a script whose first line is line 7 of its workflow.
func placesOf(t *testing.T, script string) *places {
	t.Helper()
	workflow := "on: push\njobs:\n  a:\n    runs-on: x\n    steps:\n      - run: |\n          " + strings.ReplaceAll(script, "\n", "\n          ") + "\n"
	repo := pipeline.Load(fstest.MapFS{".github/workflows/ci.yml": {Data: []byte(workflow)}})
	require.Len(t, repo.Workflows, 1)
	return newPlaces(&runner.Script{Text: script, Node: repo.Workflows[0].Jobs[0].Steps[0].Run}, pipeline.Pos{})
}

func started(parent int, file, command string) sandbox.Program {
	return sandbox.Program{Parent: parent, Path: file, Args: strings.Fields(command)}
}

func TestACallIsPlacedAtTheCommandThatLedToIt(t *testing.T) {
	interpreter := started(3, "/usr/bin/node", "node /usr/bin/npm test")
	interpreter.Replaces = true
	calls := callsOf([]sandbox.Program{
		started(-1, "/bin/bash", "bash step.sh"),
		started(0, "/go", "go vet ./..."),
		started(0, "/go", "go test ./a"),
		started(0, "/usr/bin/npm", "npm test"),
		interpreter,
		started(4, "/w/node_modules/.bin/jest", "jest --ci"),
		started(0, "/go", "go vet ./..."),
		started(-1, "/bin/sleep", "sleep 1"),
	}, 0, "/w", placesOf(t, "go vet ./...\nfor p in a; do\n  go test \"./$p\"\ndone\nCI=1 npm test\ngo vet ./..."))
	var got []string
	for _, call := range calls {
		got = append(got, fmt.Sprint(call.At.Line, " ", call))
	}
	assert.Equal(t, []string{"7 go vet ./...", "9 go test ./a", "11 npm test", "11 jest --ci", "12 go vet ./...", "7 sleep 1"}, got)
	assert.Same(t, calls[2], calls[3].Parent, "the script's interpreter is no call of its own")
}

func TestOnlyTheProjectsOwnProgramsAreJudgedByName(t *testing.T) {
	calls := callsOf([]sandbox.Program{
		started(-1, "/bin/bash", "bash step.sh"),
		started(0, "/w/build/unit_tests", "/w/build/unit_tests"),
		started(0, "/usr/bin/test", "/usr/bin/test -f x"),
		started(0, "/venv/bin/pytest", "/venv/bin/pytest -q"),
	}, 0, "/w", newPlaces(nil, pipeline.Pos{}))
	for i, want := range []bool{true, false, true} {
		_, checks := calls[i].Check()
		assert.Equal(t, want, checks, calls[i].Argv)
	}
}

func TestGosTelemetryProcessIsNoCall(t *testing.T) {
	calls := callsOf([]sandbox.Program{
		started(-1, "/bin/bash", "bash step.sh"),
		started(0, "/go", "go vet ./..."),
		{Parent: 1, Path: "/go", Args: []string{"/go", "** telemetry **"}},
		started(2, "/go", "go mod download golang.org/x/telemetry/config@latest"),
		started(1, "/vet", "vet a.cfg"),
	}, 0, "/w", newPlaces(nil, pipeline.Pos{}))
	assert.Equal(t, "[go vet ./... vet a.cfg]", fmt.Sprint(calls))
}

func TestLongOutputKeepsBothEnds(t *testing.T) {
	var output bothEnds
	for _, part := range []string{"start", strings.Repeat("x", 3*keptOutput), "end"} {
		fmt.Fprint(&output, part)
	}
	assert.Len(t, output.String(), 2*keptOutput)
	assert.True(t, strings.HasPrefix(output.String(), "start") && strings.HasSuffix(output.String(), "end"))
}
