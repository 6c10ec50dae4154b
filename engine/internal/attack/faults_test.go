package attack

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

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

func TestResultsAreReusedUnlessTheJobMayDoBetter(t *testing.T) {
	assert.False(t, deservesAnotherTry(record.Job{Conclusion: record.JobSuccess}))
	assert.False(t, deservesAnotherTry(record.Job{Conclusion: record.JobInconclusive}), "a job for another system never starts")
	assert.True(t, deservesAnotherTry(record.Job{Conclusion: record.JobInconclusive, Steps: make([]record.Step, 1)}))
	assert.True(t, deservesAnotherTry(record.Job{Conclusion: record.JobFailure}))
}
