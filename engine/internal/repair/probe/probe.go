// Package probe measures which lines each test runs, in a sandbox where a job's tests have
// failed, for Go, Python and JavaScript. For Python it also tries many edits at once.
// What it returns came from the repository's code, and may only guide a search.
package probe

import (
	"context"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/sandbox"
)

const dir = sandbox.Temp + "/.pipeproof-probe"

// The outcomes of a [Test].
const (
	Passed = "passed"
	Failed = "failed"
	// Hung is that of a test that did not end in the short time it was given.
	Hung = "hung"
)

// Test is one test's run.
type Test struct {
	Name    string  `json:"test"`
	Outcome string  `json:"outcome"`
	Seconds float64 `json:"seconds"`
	// Lines are by the file's name as the tool gives it.
	Lines map[string][]int `json:"lines,omitempty"`
}

// Target is a call of a test runner that failed.
type Target struct {
	Machine *runner.Machine
	Call    *watch.Call
	// Root is the repository's folder in the sandbox.
	Root string
	// Failed names the tests that failed, as the log does.
	Failed []string
	// Until is when to stop.
	Until time.Time
}

func (t Target) run(ctx context.Context, argv []string, env ...string) (watch.Exit, error) {
	return t.Call.Again(ctx, t.Machine, watch.Command{Argv: argv, Env: env, Timeout: time.Until(t.Until) + 30*time.Second})
}

// take returns what some files of the probe's folder hold, and removes them.
func (t Target) take(ctx context.Context, pattern string) (string, error) {
	return t.Machine.Shell(ctx, nil, `cat "$1"/$2 2>/dev/null | head -c 33554432; rm -f "$1"/$2`, dir, pattern)
}

func outcomeOf(exit watch.Exit) string {
	if exit.Code == 0 {
		return Passed
	}
	return Failed
}
