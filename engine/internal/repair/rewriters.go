package repair

import (
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// A rewriter is a tool's own way to mend what it complains of. It is the very call that the
// job made, with other flags, so it has the repository's version, settings and choice of files.
type rewriter struct {
	// name is the program, and its subcommand if it has one.
	name string
	// drop are the flags that only check, and add those that rewrite.
	drop, add string
}

var rewriters = []rewriter{
	{"gofmt", "-l -d", "-w"},
	{"gofumpt", "-l -d", "-w"},
	{"goimports", "-l -d", "-w"},
	{"golines", "-l --list-files --dry-run", "-w"},
	{"go fmt", "-n", ""},
	{"go vet", "", "-fix"},
	{"golangci-lint run", "", "--fix"},
	{"golangci-lint fmt", "--diff -d", ""},
	{"ruff check", "--no-fix --diff", "--fix"},
	{"ruff format", "--check --diff", ""},
	{"black", "--check --diff", ""},
	{"isort", "--check --check-only -c --diff", ""},
	{"yapf", "--diff -d --quiet -q", "--in-place"},
	{"autopep8", "--diff -d --exit-code", "--in-place"},
	{"autoflake", "--check -c --check-diff", "--in-place"},
	{"docformatter", "--check -c --diff -d", "--in-place"},
	{"mdformat", "--check", ""},
	{"codespell", "", "--write-changes"},
	{"pre-commit run", "", ""},
	{"prettier", "--check -c --list-different -l", "--write"},
	{"eslint", "", "--fix"},
	{"standard", "", "--fix"},
	{"semistandard", "", "--fix"},
	{"ts-standard", "", "--fix"},
	{"xo", "", "--fix"},
	{"oxlint", "", "--fix"},
	{"stylelint", "", "--fix"},
	{"markdownlint", "", "--fix"},
	{"markdownlint-cli2", "", "--fix"},
	{"next lint", "", "--fix"},
	{"biome check", "", "--write"},
	{"biome lint", "", "--write"},
	{"biome format", "", "--write"},
	{"deno fmt", "--check", ""},
	{"deno lint", "", "--fix"},
	{"cargo fmt", "--check", ""},
	{"rustfmt", "--check", ""},
	{"cargo clippy", "", "--fix --allow-dirty --allow-no-vcs"},
	{"taplo fmt", "--check --diff", ""},
	{"clang-format", "--dry-run -n --Werror -Werror", "-i"},
	{"google-java-format", "--dry-run -n --set-exit-if-changed", "--replace"},
	{"ktlint", "", "--format"},
	{"shfmt", "-d --diff -l", "-w"},
	{"terraform fmt", "-check -diff", ""},
	{"buf format", "--diff -d --exit-code", "--write"},
	{"rubocop", "", "--autocorrect"},
	{"dotnet format", "--verify-no-changes", ""},
	{"mix format", "--check-formatted", ""},
}

// fixingVerbs are for the tools that fix under another verb or goal, by the program and the word that checks.
var fixingVerbs = map[string]string{
	"biome ci": "check --write", "dprint check": "fmt", "gci diff": "write",
	"mvn spotless:check": "spotless:apply", "mvn fmt:check": "fmt:format", "mvn formatter:validate": "formatter:format",
	"mvn spring-javaformat:validate": "spring-javaformat:apply", "mvn impsort:check": "impsort:sort",
	"gradle spotlessCheck": "spotlessApply", "gradle ktlintCheck": "ktlintFormat", "gradle checkFormat": "format",
}

// boundGoals mend what a plugin reports in the course of a whole build, by the program and a word of its report.
var boundGoals = map[string]string{
	"mvn spotless-maven-plugin": "spotless:apply", "mvn fmt-maven-plugin": "fmt:format", "mvn spring-javaformat-maven-plugin": "spring-javaformat:apply",
	"gradle spotlessApply": "spotlessApply", "gradle checkFormat": "format",
}

// fixerPrograms are those that a repair must see called, besides the usual checks.
func fixerPrograms() []string {
	programs := strings.Fields("biome dprint gci diff cmp pipenv bundle composer pip-compile javac git")
	for _, known := range rewriters {
		programs = append(programs, strings.Fields(known.name)[0])
	}
	return programs
}

// A command is a fixer made ready to run where the job made a call.
type command struct {
	name string
	call *watch.Call
	argv []string
	env  []string
}

// programOf names the tool behind a call, and counts the words of [watch.Call.Tool] that do so.
func programOf(call *watch.Call) (string, int) {
	argv := call.Tool()
	switch program := tool.Program(argv[0]); {
	case program == "go" && len(argv) > 2 && argv[1] == "run" && !strings.HasPrefix(argv[2], "."):
		return tool.Program(path.Base(argv[2])), 3
	case program == "@biomejs":
		return "biome", 1
	case program == "mvnw" || program == "gradlew":
		return strings.TrimSuffix(program, "w"), 1
	default:
		return program, 1
	}
}

// rewriting turns a call that checks into one that fixes.
func rewriting(call *watch.Call, output string) (command, bool) {
	program, at := programOf(call)
	argv := call.Tool()
	if slices.Contains(argv, "--version") {
		return command{}, false
	}
	for i, word := range argv {
		if verb := fixingVerbs[program+" "+word]; verb != "" && i >= at {
			// A build tool's other goals would only be run again.
			rest := slices.Concat(argv[1:i], strings.Fields(verb), argv[i+1:])
			if program == "mvn" || program == "gradle" {
				rest = slices.DeleteFunc(rest, isLifecycleGoal)
			}
			return command{name: program + " " + verb, call: call, argv: call.With(rest...)}, true
		}
	}
	for key, goal := range boundGoals {
		if owner, word, _ := strings.Cut(key, " "); owner == program && strings.Contains(output, word) && strings.Contains(output, goal[strings.Index(goal, ":")+1:]) {
			return command{name: program + " " + goal, call: call, argv: call.With(append(slices.DeleteFunc(slices.Clone(argv[1:]), isLifecycleGoal), goal)...)}, true
		}
	}
	for _, known := range rewriters {
		name, verb, hasVerb := strings.Cut(known.name, " ")
		// The flags go after the subcommand, and so before any list of files.
		if i := slices.Index(argv, verb); name != program || hasVerb && (i < at || i > at+2) {
			continue
		} else if hasVerb {
			at = i + 1
		}
		rest := slices.DeleteFunc(slices.Clone(argv[at:]), func(arg string) bool {
			return slices.Contains(strings.Fields(known.drop+" "+known.add), arg)
		})
		return command{name: known.name, call: call, argv: call.With(slices.Concat(argv[1:at], strings.Fields(known.add), rest)...)}, true
	}
	return command{}, false
}

func isLifecycleGoal(word string) bool {
	return slices.Contains([]string{"clean", "compile", "test", "package", "verify", "install", "build", "check", "validate"}, word)
}
