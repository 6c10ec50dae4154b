package repair

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A fixer is a tool's own way to mend what it complains of. It is the very call
// that the job made, with other flags, so it has the repository's version,
// settings and choice of files.
type fixer struct {
	// name is the program, and its subcommand if it has one.
	name string
	// drop are the flags that only check, and add those that rewrite.
	drop, add string
	// files are the git pathspecs that it may change, each a star and an ending.
	files string
}

const (
	goFiles     = "*.go"
	pythonFiles = "*.py *.pyi *.ipynb"
	scriptFiles = "*.js *.cjs *.mjs *.jsx *.ts *.cts *.mts *.tsx *.vue *.svelte"
	moduleFiles = "*go.mod *go.sum *go.work.sum"
)

var fixers = []fixer{
	{"gofmt", "-l -d", "-w", goFiles},
	{"gofumpt", "-l -d", "-w", goFiles},
	{"goimports", "-l -d", "-w", goFiles},
	{"go fmt", "-n", "", goFiles},
	{"go mod tidy", "-diff", "", moduleFiles},
	{"golangci-lint run", "", "--fix", goFiles},
	{"ruff check", "--no-fix --diff", "--fix", pythonFiles},
	{"ruff format", "--check --diff", "", pythonFiles + " *.md"},
	{"black", "--check --diff", "", pythonFiles},
	{"isort", "--check --check-only -c --diff", "", pythonFiles},
	{"prettier", "--check -c --list-different -l", "--write", "*"},
	{"eslint", "", "--fix", scriptFiles},
	{"cargo fmt", "--check", "", "*.rs"},
}

// A command is a fixer made ready from a call that the job was seen to make.
type command struct {
	fixer
	call *watch.Call
	args []string
}

// commandsFor lists the fixers that bear on a failure, in the order that the job called their tools.
func commandsFor(red *attempt) []command {
	// A failing test can pass by chance, and a formatter would get the credit.
	if red.failure.Category == record.CategoryTest {
		return nil
	}
	// A step that looks for changes in the tree judges what earlier steps rewrote.
	judgesEarlier := strings.Contains(red.failure.Script, "git diff") || strings.Contains(red.failure.Script, "git status")
	var commands []command
	var lastGo *watch.Call
	for _, call := range red.calls {
		if call.Step != red.FailedStep() && (!judgesEarlier || call.Step > red.FailedStep()) {
			continue
		}
		if found, ok := commandFrom(call); ok && !slices.ContainsFunc(commands, found.covers) {
			commands = append(commands, found)
		}
		if tool.Program(call.Argv[0]) == "go" && len(call.Tool()) == len(call.Argv) {
			lastGo = call
		}
	}
	tidies := slices.ContainsFunc(commands, func(c command) bool { return c.files == moduleFiles })
	if red.failure.Category == record.CategoryDependency && lastGo != nil && !tidies {
		return []command{{fixer{name: "go mod tidy", files: moduleFiles}, lastGo, []string{"mod", "tidy"}}}
	}
	return commands
}

// covers reports whether another command is the launcher that started this one.
func (c command) covers(other command) bool {
	for parent := c.call.Parent; parent != nil; parent = parent.Parent {
		if parent == other.call {
			return true
		}
	}
	return false
}

func commandFrom(call *watch.Call) (command, bool) {
	argv := call.Tool()
	for _, f := range fixers {
		words := strings.Fields(f.name)
		if tool.Program(argv[0]) != words[0] || slices.Contains(argv, "--version") {
			continue
		}
		// The flags go after the subcommand, and so before any list of files.
		at := 1
		if len(words) > 1 {
			if at = slices.Index(argv, words[len(words)-1]) + 1; at == 0 || !slices.Contains(argv[:at], words[1]) {
				continue
			}
		}
		rest := slices.DeleteFunc(slices.Clone(argv[at:]), func(arg string) bool {
			return slices.Contains(strings.Fields(f.drop+" "+f.add), arg)
		})
		return command{f, call, slices.Concat(argv[1:at], strings.Fields(f.add), rest)}, true
	}
	return command{}, false
}
