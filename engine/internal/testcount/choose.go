package testcount

import (
	"context"
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A testRunner is one whose report can be read.
type testRunner struct {
	// starts reports whether a call is one of this runner.
	starts func(call *watch.Call) bool
	// interprets, when set, names the script that a call runs, which may use this runner as a library.
	interprets func(call *watch.Call) string
	read       func(ctx context.Context, r *reading) (run, error)
	match      matcher
	// builds is set for a build tool, any call of which may run tests.
	builds bool
	// readsFirstRun is set where the report is made from what the watched call started or wrote.
	readsFirstRun bool
	// delegates, when set, reports whether a call below the runner's is its own work, and not that of one of its tests.
	delegates func(runner, below *watch.Call) bool
}

var testRunners = []*testRunner{goTest, python, jest, vitest, mocha, nodeTest, cargoTest, nextest, maven, gradle, ctest}

// A choice is a call that gets a report.
type choice struct {
	Report
	// runner is nil where there is nothing to read.
	runner *testRunner
	// launcher is the outermost call with the same command, such as `uv run pytest` for `pytest`.
	launcher *watch.Call
	// below are the calls that it led to.
	below []*watch.Call
	// isAloneInStep is set where its step has no other call of the same runner.
	isAloneInStep bool
}

// A callTree is a job's calls, with what each started.
type callTree struct {
	children map[*watch.Call][]*watch.Call
	declared *index
}

// choose picks the calls that get a report, in their order.
func choose(calls []*watch.Call, declared *index) []*choice {
	tree := callTree{children: map[*watch.Call][]*watch.Call{}, declared: declared}
	order := map[*watch.Call]int{}
	for i, call := range calls {
		if len(call.Argv) == 0 {
			continue
		}
		parent := call.Parent
		if _, isAmongThem := order[parent]; !isAmongThem {
			parent = nil
		}
		order[call], tree.children[parent] = i, append(tree.children[parent], call)
	}
	chosen := tree.chooseBelow(nil)
	slices.SortStableFunc(chosen, func(a, b *choice) int { return order[a.Call] - order[b.Call] })
	type use struct {
		runner *testRunner
		step   int
	}
	uses := map[use]int{}
	for _, c := range chosen {
		uses[use{c.runner, c.Call.Step}]++
	}
	for _, c := range chosen {
		c.isAloneInStep = uses[use{c.runner, c.Call.Step}] == 1
	}
	return chosen
}

func (t callTree) chooseBelow(call *watch.Call) (chosen []*choice) {
	for _, child := range t.children[call] {
		chosen = append(chosen, t.chooseAt(child)...)
	}
	return chosen
}

func (t callTree) below(call *watch.Call) (calls []*watch.Call) {
	for _, child := range t.children[call] {
		calls = append(append(calls, child), t.below(child)...)
	}
	return calls
}

func (t callTree) chooseAt(call *watch.Call) []*choice {
	if known := runnerOf(call); known != nil {
		return t.chooseRunner(call, known)
	}
	script := t.scriptRunner(call)
	if !isTestCall(call) && script == nil {
		return t.chooseBelow(call)
	}
	unknown := &choice{Report: Report{Call: call, Missed: "the report of `" + call.String() + "` cannot be read"}}
	inner := t.chooseBelow(call)
	isWrapped := len(inner) == 1 && slices.Equal(argsOf(inner[0].Call), argsOf(call))
	switch {
	case isWrapped, len(inner) > 0 && mayLaunch(call) && !t.declared.holdsTests(scriptOf(call, script)):
		return inner
	case script != nil:
		return []*choice{t.toRead(call, call, script)}
	case onlyLaunches(call) && !slices.ContainsFunc(t.children[call], t.mayTest):
		return []*choice{{Report: Report{Call: call}}}
	}
	return []*choice{unknown}
}

func (t callTree) toRead(call, launcher *watch.Call, runner *testRunner) *choice {
	unread := Report{Call: call, Missed: "the job did not get to this step when it was run again"}
	return &choice{Report: unread, runner: runner, launcher: launcher, below: t.below(call)}
}

// chooseRunner goes down to the innermost call with the runner's command, past shims and launchers.
func (t callTree) chooseRunner(launcher *watch.Call, runner *testRunner) []*choice {
	call := launcher
	for _, inner := range t.below(launcher) {
		if inner.DescendsFrom(call) && runnerOf(inner) == runner && slices.Equal(argsOf(inner), argsOf(call)) {
			call = inner
		}
	}
	chosen := []*choice{t.toRead(call, launcher, runner)}
	if runner.delegates == nil {
		return chosen
	}
	for _, other := range t.chooseBelow(call) {
		if other.runner != nil && other.runner != runner && runner.delegates(call, other.launcher) {
			chosen = append(chosen, other)
		}
	}
	return chosen
}

func runnerOf(call *watch.Call) *testRunner {
	for _, runner := range testRunners {
		if runner.starts(call) {
			return runner
		}
	}
	return nil
}

// scriptRunner returns the runner that a script of tests may use as a library.
func (t callTree) scriptRunner(call *watch.Call) *testRunner {
	for _, runner := range testRunners {
		script := scriptOf(call, runner)
		if script == "" {
			continue
		}
		if isTestCall(call) || t.declared.holdsTests(script) {
			return runner
		}
	}
	return nil
}

func scriptOf(call *watch.Call, runner *testRunner) string {
	if runner == nil || runner.interprets == nil {
		return ""
	}
	script := runner.interprets(call)
	if script == "" || path.IsAbs(script) {
		return script
	}
	return path.Join(call.Dir, script)
}

// toolOf is the end of a call's words that names the tool. It also sees through a launcher that node was started for.
func toolOf(call *watch.Call) []string { return ecosystem.Unwrap(call.Tool()) }

func programOf(call *watch.Call) string { return ecosystem.Program(toolOf(call)[0]) }

func argsOf(call *watch.Call) []string { return toolOf(call)[1:] }

// checkName names what a call of a test runner is, such as "go test". It is "" for other calls.
func checkName(call *watch.Call) string {
	if check, _ := call.Check(); check.Kind == ecosystem.Test {
		return check.Name
	}
	return ""
}

func isTestCall(call *watch.Call) bool { return checkName(call) != "" && !onlyCompilesTests(call) }

// runnersOfOthers are test commands that leave the work to a runner that they start.
const runnersOfOthers ecosystem.Words = "gotestsum cargo cross"

// mayLaunch is false for a runner in its own right, below which any other runner is the work of a test.
func mayLaunch(call *watch.Call) bool {
	tool := ecosystem.ToolOf(toolOf(call))
	isProjectScript := tool.Name == ""
	return isProjectScript || tool.Takes != 0 || tool.OnlyStartsOthers || runnersOfOthers.Has(tool.Name)
}

// onlyLaunches holds for a tool that tests nothing by itself. A shell can, and so can `bun test`.
func onlyLaunches(call *watch.Call) bool {
	tool := ecosystem.ToolOf(toolOf(call))
	return tool.OnlyStartsOthers && tool.Takes != ecosystem.ScriptFile && checkName(call) != "bun test"
}

// idlePrograms test nothing, whatever their arguments are.
const idlePrograms ecosystem.Words = "echo printf true env mkdir rm touch dirname basename uname readlink sed cat"

// typeTesters check tests of types, which [Find] leaves out.
const typeTesters ecosystem.Words = "tsd tstyche attw dtslint"

// mayTest reports whether a call, or one that it led to, could have run a declared test.
func (t callTree) mayTest(call *watch.Call) bool {
	check, _ := call.Check()
	onlyReadsCode := slices.Contains([]ecosystem.Kind{ecosystem.Lint, ecosystem.Format, ecosystem.Type}, check.Kind) && !mayLaunch(call)
	if onlyReadsCode || typeTesters.Has(programOf(call)) {
		return false
	}
	return doesWork(call) || slices.ContainsFunc(t.children[call], t.mayTest)
}

func doesWork(call *watch.Call) bool {
	tool := ecosystem.ToolOf(toolOf(call))
	runsInline := tool.OnlyStartsOthers && tool.InlineFlags.AnyIn(argsOf(call))
	return !runsInline && !onlyLaunches(call) && !idlePrograms.Has(programOf(call))
}
