package repair

import (
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// inShell is a command that runs a script in a call's place. The arguments are never part of the script.
func inShell(name string, call *watch.Call, script string, args ...string) command {
	return command{name: name, call: call, argv: append([]string{"sh", "-c", script, "sh"}, args...)}
}

// managerOf is the package manager of a call, also when that only launches a tool.
func managerOf(call *watch.Call) string {
	for _, argv := range [][]string{call.Argv, call.Tool()} {
		if program := ecosystem.Program(argv[0]); ecosystem.LockfileFor(program) != nil {
			return program
		}
	}
	return ""
}

// locking refreshes the lockfiles of the package managers that the failed step called.
func locking(a *attempt, sources *sourceFiles) (fixers []fixer) {
	var done []string
	for _, call := range slices.Backward(relevantCalls(a)) {
		manager := managerOf(call)
		dir, inside := a.inRepo(call.Dir, ".")
		if manager == "" || !inside || slices.Contains(done, manager+dir) {
			continue
		}
		lockfile := ecosystem.LockfileFor(manager)
		// A job that tidies and then compares may say no more than that files differ.
		mayBeStale := a.failure.Category == record.CategoryDependency || lockfile.TidyCommands.AnyIn(call.Argv)
		// A project without a lockfile gets one only where the install cannot do without.
		needsOne := lockfile.Required || slices.Contains(call.Argv, "ci") || slices.Contains(call.Argv, "--locked")
		usesOne := needsOne || sources.hasAbove(dir, lockfile.Name())
		if !mayBeStale || !usesOne {
			continue
		}
		newFiles := []string{path.Join(dir, "vendor")}
		for _, name := range lockfile.Names.List() {
			newFiles = append(newFiles, "*"+name)
		}
		done = append(done, manager+dir)
		fixers = append(fixers, fixer{
			candidate: candidate{kind: changesDependencies, exact: true},
			commands:  []command{inShell(lockfile.Refresh.Name, call, lockfile.Refresh.Text)},
			newFiles:  newFiles,
		})
	}
	return fixers
}
