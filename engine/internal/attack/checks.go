package attack

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A check is a call of a tool whose failure must turn the job red.
type check struct {
	*watch.Call
	kind tool.Kind
}

// taskRunners only start other programs, so a tool beneath one is the better target.
var taskRunners = strings.Fields("npm pnpm yarn bun make gmake just task tox nox hatch sh bash")

// checksAmong picks the tools that do the work. What those call in turn is their own business.
func checksAmong(calls []*watch.Call) []check {
	var chosen []check
	for _, call := range calls {
		found, ok := call.Check()
		if !ok {
			continue
		}
		above := slices.IndexFunc(chosen, func(other check) bool { return descends(call, other.Call) })
		switch {
		case above >= 0 && (onlyLaunches(chosen[above].Call) || slices.Equal(chosen[above].Tool(), call.Tool())):
			chosen[above] = check{call, found.Kind}
		case above < 0:
			chosen = append(chosen, check{call, found.Kind})
		}
	}
	return chosen
}

func onlyLaunches(call *watch.Call) bool {
	program := call.Tool()[0]
	found, _ := call.Check()
	return slices.Contains(taskRunners, tool.Program(program)) || found.Name == program && strings.Contains(program, "/")
}

func descends(call, ancestor *watch.Call) bool {
	return call.Parent != nil && (call.Parent == ancestor || descends(call.Parent, ancestor))
}

func outermost(call *watch.Call) *watch.Call {
	for call.Parent != nil {
		call = call.Parent
	}
	return call
}

func (t *target) tests() []check {
	return slices.DeleteFunc(slices.Clone(t.checks), func(c check) bool { return c.kind != tool.Test })
}

// testSteps lists the steps that run tests, in order.
func (t *target) testSteps() []int {
	var steps []int
	for _, test := range t.tests() {
		steps = append(steps, test.Step)
	}
	return slices.Compact(steps)
}
