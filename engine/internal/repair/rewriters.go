package repair

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A command is a fixer made ready to run where the job made a call.
type command struct {
	name string
	call *watch.Call
	argv []string
	env  []string
}

// rewriting turns a call that checks into one that fixes.
func rewriting(call *watch.Call, output string) (command, ecosystem.Fix, bool) {
	fix, found := ecosystem.FixFor(call.Tool(), output)
	if !found {
		return command{}, ecosystem.Fix{}, false
	}
	return command{name: fix.Name, call: call, argv: call.With(fix.Args...)}, fix.Fix, true
}

// rewritingAll joins the fixes of all the tools that the failed step called, in their order. A tool's unsafe fixes come after that.
func rewritingAll(a *attempt) []fixer {
	if a.failsInTests() {
		return nil
	}
	safe := fixer{candidate: candidate{kind: tidies, exact: true, partial: true}}
	var unsafe []fixer
	for _, call := range relevantCalls(a) {
		found, fix, ok := rewriting(call, a.output())
		if !ok || slices.ContainsFunc(safe.commands, func(c command) bool { return call.DescendsFrom(c.call) }) {
			continue
		}
		// Its warnings are not why the step failed, and mending them would only widen the patch.
		if passed := call.Code == 0; passed && fix.MendsWarnings && !judgesTree(a) {
			continue
		}
		safe.commands = append(safe.commands, found)
		if fix.MendsWarnings {
			safe.exact = false
		}
		if fix.UnsafeFlag != "" && strings.Contains(a.output(), fix.UnsafeFlag) {
			found.argv = append(slices.Clone(found.argv), fix.UnsafeFlag)
			unsafe = append(unsafe, fixer{candidate: candidate{kind: tidies, exact: true, review: unsafeFix}, commands: []command{found}})
		}
	}
	if len(safe.commands) == 0 {
		return nil
	}
	return append([]fixer{safe}, unsafe...)
}

const unsafeFix = "ruff calls this fix unsafe, as it could change what the code does"
