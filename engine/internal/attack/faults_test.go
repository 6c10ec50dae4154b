package attack

import (
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// chain returns calls of which each made the next.
func chain(commands ...string) (calls []*watch.Call) {
	var parent *watch.Call
	for _, command := range commands {
		parent = &watch.Call{Argv: strings.Fields(command), Parent: parent}
		calls = append(calls, parent)
	}
	return calls
}

func TestTheCheckIsTheToolBehindTheLaunchers(t *testing.T) {
	for want, calls := range map[string][]*watch.Call{
		"pytest -q":     chain("make test", "tox", "python -m pytest -q"),
		"jest --ci":     chain("npm test", "node /w/node_modules/.bin/jest --ci"),
		"go test ./...": chain("./scripts/test.sh", "go test ./...", "go build ./testdata/tool"),
		"make test":     chain("make test", "cc -o unit unit.c"),
	} {
		checks := checksAmong(calls)
		if assert.Len(t, checks, 1, want) {
			assert.Equal(t, want, checks[0].String())
		}
	}
}

func TestOnlyBackgroundStatementsAreDelayed(t *testing.T) {
	assert.Equal(t, "make\n{ : >"+tripwireFile+"; sleep 3; PORT=1 exec ./serve ; } &\ncurl x", delayBackground("make\nPORT=1 ./serve &\ncurl x", 3))
	assert.Equal(t, "make && ./serve", delayBackground("make && ./serve", 3))
}

func TestASleepInALoopIsNoFixedWait(t *testing.T) {
	seconds, line := fixedSleeps("until curl x; do sleep 1; done\nsleep 2\nsleep 0.5s")
	assert.InDelta(t, 2.5, seconds, 0)
	assert.Equal(t, 2, line)
}

func TestACutAnswerIsNotTheWholeDownload(t *testing.T) {
	d := download{Request: egress.Request{URL: "https://example.test/a.tgz", Status: http.StatusOK}}
	cut, failed := egress.Fault{Kind: egress.FaultCut}, egress.Fault{Kind: egress.FaultStatus}
	assert.False(t, fetchedWhole([]egress.Request{d.Request}, d, cut))
	assert.True(t, fetchedWhole([]egress.Request{d.Request, d.Request}, d, cut))
	assert.False(t, fetchedWhole([]egress.Request{{URL: d.URL, Status: http.StatusServiceUnavailable}}, d, failed))
	assert.True(t, fetchedWhole([]egress.Request{d.Request}, d, failed))
}

func TestValuesAreSpoiledOnlyInWaysThatDiffer(t *testing.T) {
	secret, variable := runner.Read{Path: "secrets.key", Value: "x"}, runner.Read{Path: "env.dir", Value: "x"}
	const inScripts, onlyInConditions = false, true
	assert.True(t, worthTrying(missingValue, variable, inScripts))
	assert.False(t, worthTrying(missingValue, secret, inScripts))
	assert.True(t, worthTrying(emptyValue, secret, onlyInConditions))
	assert.False(t, worthTrying(oversizedValue, secret, onlyInConditions))
	assert.False(t, worthTrying(emptyValue, runner.Read{Path: "vars.a", Value: ""}, inScripts))
}

func TestEachTestFolderGetsAFileThatAlwaysRuns(t *testing.T) {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"a/a_test.go":              "//go:build slow\npackage a\nfunc TestA() {}",
		"a/b_test.go":              "package a\nfunc TestB() {}",
		"a/helper_test.go":         "package a",
		"tests/test_c.py":          "def test_c(): pass",
		"node_modules/x/x.test.js": "test('x', () => {})",
		"src/lib.rs":               "fn no_tests() {}",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	var found []string
	for _, s := range findSites(files) {
		found = append(found, s.file)
	}
	assert.Equal(t, []string{"a/b_test.go", "tests/test_c.py"}, found)
}

func TestResultsAreReusedUnlessTheJobMayDoBetter(t *testing.T) {
	assert.False(t, deservesAnotherTry(record.Job{Conclusion: record.JobSuccess}))
	assert.False(t, deservesAnotherTry(record.Job{Conclusion: record.JobInconclusive}), "a job for another system never starts")
	assert.True(t, deservesAnotherTry(record.Job{Conclusion: record.JobInconclusive, Steps: make([]record.Step, 1)}))
	assert.True(t, deservesAnotherTry(record.Job{Conclusion: record.JobFailure}))
}
