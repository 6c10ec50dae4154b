package repair

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A testCall is a call of a test runner that reads or builds the sources by itself.
type testCall struct {
	*watch.Call
	runner *ecosystem.TestRunner
}

// testCallOf returns the failed step's last call of such a runner, or nil.
func testCallOf(a *attempt) *testCall {
	var found *testCall
	for _, call := range a.stepCalls(a.FailedStep()) {
		// What a test itself starts is not the runner.
		if found != nil && call.DescendsFrom(found.Call) && !slices.Equal(call.Tool()[1:], found.Tool()[1:]) {
			continue
		}
		if runner := ecosystem.RunnerOf(call.Tool()); runner != nil {
			found = &testCall{call, runner}
		}
	}
	return found
}

// plus returns the call with more arguments.
func (c *testCall) plus(args ...string) []string {
	if c.runner.FlagsFirst {
		return c.With(append(args, c.Tool()[1:]...)...)
	}
	return slices.Concat(c.Argv, args)
}

const maxNarrowed = 50

// only returns the call cut down to some tests, by the names that its log gives them, or nil.
func (c *testCall) only(tests []string) []string {
	if len(tests) == 0 || len(tests) > maxNarrowed || c.runner.Only == nil {
		return nil
	}
	return c.plus(c.runner.Only(c.Argv, tests)...)
}
