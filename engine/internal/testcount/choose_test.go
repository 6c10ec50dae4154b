package testcount

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// chain makes calls of which each started the next.
func chain(commands string) (calls []*watch.Call) {
	var parent *watch.Call
	for command := range strings.SplitSeq(commands, " > ") {
		parent = &watch.Call{Argv: strings.Fields(command), Dir: "/w", Parent: parent}
		calls = append(calls, parent)
	}
	return calls
}

func TestAScriptIsMissedOnlyIfItMayHaveRunTests(t *testing.T) {
	for commands, isMissed := range map[string]bool{
		"npm run test:typescript > sh -c tstyche > tstyche":        false,
		"npm run test:all > sh -c tsd > tsd > node worker.js":      false,
		"npm test > sh -c eslint > eslint . > git ls-files":        false,
		"npm test > sh -c tsc > tsc --noEmit":                      false,
		"npm test > sh -c ava > ava":                               true,
		"npm test > sh -c all > npm run lint > sh -c own > ./tool": true,
	} {
		chosen := choose(chain(commands), newIndex(nil))
		if assert.Len(t, chosen, 1, commands) {
			assert.Equal(t, isMissed, chosen[0].Missed != "", commands)
		}
	}
}

func TestBuildingAProgramOfTestsGetsNoReport(t *testing.T) {
	for _, commands := range []string{
		"cmake --build . > gmake -s -f CMakeFiles/test_a.dir/build.make CMakeFiles/test_a.dir/build > cc -c test_a.c",
		"cargo test --no-run > rustc --test src/lib.rs",
	} {
		assert.Empty(t, choose(chain(commands), newIndex(nil)), commands)
	}
}

func TestTheReportOfGotestsumIsFound(t *testing.T) {
	for commands, want := range map[string]string{
		"gotestsum --jsonfile out/a.json > go test -json": "/w/out/a.json",
		"gotestsum --jsonfile=/a.json > go test -json":    "/a.json",
		"gotestsum > go test -json":                       "",
		"other --jsonfile a.json > go test -json":         "",
	} {
		assert.Equal(t, want, gotestsumReport(chain(commands)[1]), commands)
	}
}
