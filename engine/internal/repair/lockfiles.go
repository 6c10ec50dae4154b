package repair

import (
	"path"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A locker brings a lockfile in line with its manifest, and upgrades nothing else.
type locker struct {
	name, lockfile, script string
}

// lockers are by the program that heeds the lockfile.
var lockers = map[string]locker{
	"go":       {"go mod tidy", "go.sum", `go mod tidy && if [ -d vendor ]; then go mod vendor; fi`},
	"npm":      {"npm install", "package-lock.json", `npm install --package-lock-only --ignore-scripts --no-audit`},
	"pnpm":     {"pnpm install", "pnpm-lock.yaml", `pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts`},
	"yarn":     {"yarn install", "yarn.lock", `case $(yarn --version) in 1.*) yarn install --ignore-scripts ;; *) yarn install --no-immutable --mode update-lockfile ;; esac`},
	"uv":       {"uv lock", "uv.lock", `env -u UV_LOCKED -u UV_FROZEN uv lock`},
	"poetry":   {"poetry lock", "poetry.lock", `poetry lock --no-update || poetry lock`},
	"pdm":      {"pdm lock", "pdm.lock", `pdm lock --update-reuse`},
	"pipenv":   {"pipenv lock", "Pipfile.lock", `pipenv lock`},
	"cargo":    {"cargo update", "Cargo.lock", `cargo update --workspace`},
	"bundle":   {"bundle lock", "Gemfile.lock", `BUNDLE_FROZEN=false BUNDLE_DEPLOYMENT=false bundle lock`},
	"composer": {"composer update", "composer.lock", `composer update --lock --no-scripts`},
}

// inShell is a command that runs a script in a call's place. The arguments are never part of the script.
func inShell(name string, call *watch.Call, script string, args ...string) command {
	return command{name: name, call: call, argv: append([]string{"sh", "-c", script, "sh"}, args...)}
}

// managerOf is the package manager of a call, also when that only launches a tool.
func managerOf(call *watch.Call) string {
	for _, argv := range [][]string{call.Argv, call.Tool()} {
		if program := tool.Program(argv[0]); lockers[program].name != "" {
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
		// A check of tidiness may say no more than that files differ.
		tidied := manager == "go" && (slices.Contains(call.Argv, "tidy") || slices.Contains(call.Argv, "vendor"))
		if manager == "" || !inside || slices.Contains(done, manager+dir) || a.failure.Category != record.CategoryDependency && !tidied {
			continue
		}
		known := lockers[manager]
		// Only a manager that insists on a lockfile gets a new one.
		if insists := manager == "go" || slices.Contains(call.Argv, "ci") || slices.Contains(call.Argv, "--locked"); !insists && !sources.hasAbove(dir, known.lockfile) {
			continue
		}
		done, fixers = append(done, manager+dir), append(fixers, fixer{
			candidate: candidate{kind: changesDependencies, exact: true},
			commands:  []command{inShell(known.name, call, known.script)},
			newFiles:  []string{"*" + known.lockfile, path.Join(dir, "vendor")},
		})
	}
	return fixers
}
