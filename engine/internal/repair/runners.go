package repair

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
)

// A testCall is a call of a test runner that reads or builds the sources by itself.
type testCall struct {
	*watch.Call
	runner string
}

// testCallOf returns the failed step's last call of such a runner, or nil.
func testCallOf(a *attempt) *testCall {
	var found *testCall
	for _, call := range a.stepCalls(a.FailedStep()) {
		// What a test itself starts is not the runner.
		if found != nil && descends(call, found.Call) && !slices.Equal(call.Tool()[1:], found.Tool()[1:]) {
			continue
		}
		if name := runnerOf(call); name != "" {
			found = &testCall{call, name}
		}
	}
	return found
}

func descends(call, from *watch.Call) bool {
	return call.Parent != nil && (call.Parent == from || descends(call.Parent, from))
}

func runnerOf(call *watch.Call) string {
	check, _ := call.Check()
	switch program := tool.Program(call.Tool()[0]); {
	case check.Kind != tool.Test:
		return ""
	case program == "py.test":
		return "pytest"
	case program == "mvnw" || program == "gradlew":
		return strings.TrimSuffix(program, "w")
	case check.Name == "node --test" || check.Name == "go test" || check.Name == "cargo test":
		return check.Name
	case slices.Contains([]string{"pytest", "unittest", "python", "jest", "vitest", "mocha", "mvn", "gradle"}, program):
		return program
	}
	return ""
}

func (a *attempt) runsQuietly() bool {
	call := testCallOf(a)
	return call != nil && (slices.Contains(call.Argv, "-qq") || call.runner == "mvn" && (slices.Contains(call.Argv, "-q") || slices.Contains(call.Argv, "--quiet")))
}

// plus returns the call with more arguments.
func (c *testCall) plus(args ...string) []string {
	// Node takes all that follows a file for more files.
	if c.runner == "node --test" {
		return c.With(append(args, c.Tool()[1:]...)...)
	}
	return slices.Concat(c.Argv, args)
}

const maxNarrowed = 50

// only returns the call cut down to some tests, by the names that its log gives them, or nil.
func (c *testCall) only(tests []string) []string {
	if len(tests) == 0 || len(tests) > maxNarrowed {
		return nil
	}
	each := func(change func(string) string) (changed []string) {
		for _, test := range tests {
			changed = append(changed, change(test))
		}
		return changed
	}
	anyOf := func(part func(string) string) string {
		return "(" + strings.Join(each(func(test string) string { return regexp.QuoteMeta(part(test)) }), "|") + ")$"
	}
	whole := func(test string) string { return test }
	switch c.runner {
	case "go test":
		return c.plus("-run", "^"+anyOf(func(test string) string { return strings.Split(test, "/")[0] }))
	case "pytest":
		return c.plus("--last-failed")
	case "unittest":
		return c.plus(each(func(test string) string { return "-k*" + cmp.Or(testlog.UnittestID(test), test) })...)
	case "node --test":
		return c.plus("--test-name-pattern=^" + anyOf(whole))
	case "jest", "vitest":
		return c.plus("--testNamePattern=" + anyOf(ownName))
	case "mocha":
		return c.plus("--grep=" + anyOf(whole))
	case "cargo test":
		if slices.Contains(c.Argv, "--") {
			return c.plus(append([]string{"--exact"}, tests...)...)
		}
		return c.plus(append([]string{"--", "--exact"}, tests...)...)
	case "mvn":
		return c.plus("-Dsurefire.failIfNoSpecifiedTests=false", "-Dtest="+strings.Join(each(surefireName), ","))
	}
	return nil
}

// ownName drops the file and the suites from a test's name.
func ownName(test string) string {
	for _, separator := range []string{" › ", " > ", "::"} {
		if at := strings.LastIndex(test, separator); at >= 0 {
			test = test[at+len(separator):]
		}
	}
	return test
}

// surefireName takes Class.method, or the method(Class) of older versions, and gives Class#method.
func surefireName(test string) string {
	name, rest, _ := strings.Cut(strings.Split(test, "[")[0], "(")
	if dot := strings.LastIndex(name, "."); dot >= 0 {
		return name[:dot] + "#" + name[dot+1:]
	}
	return strings.TrimSuffix(rest, ")") + "#" + name
}
