package attack

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A check is a call of a tool whose failure must turn the job red.
type check struct {
	*watch.Call
	kind ecosystem.Kind
}

// checksAmong picks the calls that do the checking. It looks through launchers such as make, and
// leaves out what a check starts in turn, such as the compiler that a test runs.
func checksAmong(calls []*watch.Call) []check {
	var chosen []check
	for _, call := range calls {
		found, ok := call.Check()
		if !ok {
			continue
		}
		above := slices.IndexFunc(chosen, func(other check) bool { return call.DescendsFrom(other.Call) })
		switch {
		case above < 0:
			chosen = append(chosen, check{call, found.Kind})
		case onlyLaunches(chosen[above].Call), slices.Equal(chosen[above].Tool(), call.Tool()):
			chosen[above] = check{call, found.Kind}
		}
	}
	return chosen
}

func onlyLaunches(call *watch.Call) bool {
	program := call.Tool()[0]
	found, _ := call.Check()
	isProjectScript := found.Name == program && strings.Contains(program, "/")
	return isProjectScript || ecosystem.ToolOf(call.Tool()).OnlyStartsOthers
}

func outermost(call *watch.Call) *watch.Call {
	for call.Parent != nil {
		call = call.Parent
	}
	return call
}

func (t *target) tests() []check {
	return slices.DeleteFunc(slices.Clone(t.checks), func(c check) bool { return c.kind != ecosystem.Test })
}

// testSteps lists the steps that run tests, in order.
func (t *target) testSteps() []int {
	var steps []int
	for _, test := range t.tests() {
		steps = append(steps, test.Step)
	}
	return slices.Compact(steps)
}
