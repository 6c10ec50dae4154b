package baseline

import (
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A Check is a call of a tool whose failure must turn the job red.
type Check struct {
	*watch.Call
	Kind ecosystem.Kind
}

// ChecksAmong picks the calls that do the checking. It looks through launchers such as make, and
// leaves out what a check starts in turn, such as the compiler that a test runs.
func ChecksAmong(calls []*watch.Call) []Check {
	var chosen []Check
	for _, call := range calls {
		found, ok := call.Check()
		if !ok || call.Code == skippedExit || isProbe(call) {
			continue
		}
		above := slices.IndexFunc(chosen, func(other Check) bool { return call.DescendsFrom(other.Call) })
		switch {
		case above < 0:
			chosen = append(chosen, Check{call, found.Kind})
		case onlyLaunches(chosen[above].Call), slices.Equal(chosen[above].Tool(), call.Tool()):
			chosen[above] = Check{call, found.Kind}
		}
	}
	return chosen
}

// skippedExit is how a test tells Automake or Meson that it did not run.
const skippedExit = 77

// isProbe holds for a call by which a configure script finds out what the machine can do. Such a call may fail.
func isProbe(call *watch.Call) bool {
	isConfigure := func(word string) bool { return ecosystem.Words("configure config.status").Has(path.Base(word)) }
	for above := call.Parent; above != nil; above = above.Parent {
		// A script is the first word, or follows its shell.
		followsShell := len(above.Argv) > 1 && ecosystem.Words("sh bash dash").Has(path.Base(above.Argv[0])) && isConfigure(above.Argv[1])
		if isConfigure(above.Argv[0]) || followsShell {
			return true
		}
	}
	return false
}

func onlyLaunches(call *watch.Call) bool {
	program := call.Tool()[0]
	found, _ := call.Check()
	isProjectScript := found.Name == program && strings.Contains(program, "/")
	return isProjectScript || ecosystem.ToolOf(call.Tool()).OnlyStartsOthers
}

// IsStatic reports whether the check only reads the code.
func (c Check) IsStatic() bool {
	return c.Kind == ecosystem.Lint || c.Kind == ecosystem.Format || c.Kind == ecosystem.Type
}

// Language returns the ecosystem whose tests the command runs. It is nil for a task runner, which may run any.
func (c Check) Language() *ecosystem.Ecosystem {
	tool := ecosystem.ToolOf(c.Tool())
	runsAnyScript := tool.Takes == ecosystem.PackageScript || tool.Takes == ecosystem.PackageScriptOrProgram
	if tool.Ecosystem == nil || tool.Ecosystem.Language.Grammars == nil || runsAnyScript {
		return nil
	}
	return tool.Ecosystem
}
