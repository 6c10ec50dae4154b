// Package tool recognises the commands that check code, whose failure must turn a pipeline red.
package tool

import (
	"slices"
	"strings"
)

// Kind says what a command checks.
type Kind string

// The kinds of check.
const (
	Test   Kind = "test"
	Lint   Kind = "lint"
	Format Kind = "format"
	Type   Kind = "type"
	Build  Kind = "build"
)

// Check is a command that checks code.
type Check struct {
	Kind Kind
	// Name is the tool without its launchers and flags, such as "pytest" or "go test".
	Name string
}

// Classify says whether a command checks code. It sees through launchers such as
// `python -m`, `uv run` and `npx`, and judges tasks such as `npm run lint` and
// `make test` by their names. Asking for help or a version is not a check, nor
// is a formatter or linter that was told to rewrite files.
func Classify(argv []string) (Check, bool) {
	argv = Unwrap(argv)
	if len(argv) == 0 || hasAny(argv[1:], notRunning...) {
		return Check{}, false
	}
	program, args := Program(argv[0]), argv[1:]
	check := classify(program, args)
	if check.Kind == "" && strings.Contains(argv[0], "/") {
		check = Check{taskKind(scriptName(program)), argv[0]}
	}
	if check.Kind == Lint && hasAny(args, "--fix", "--write", "--exit-zero", "--issues-exit-code=0") {
		return Check{}, false
	}
	return check, check.Kind != ""
}

var notRunning = []string{"--help", "--version", "-version", "--collect-only", "--co", "--list", "--listTests", "--dry-run", "--init"}

func classify(program string, args []string) Check {
	if kind, ok := programs[program]; ok {
		if slices.Contains(housekeeping, firstWord(args)) {
			return Check{}
		}
		return Check{kind, program}
	}
	if flags, ok := formatters[program]; ok {
		return formatCheck(program, args, flags)
	}
	words := operands(program, args)
	if len(words) > 0 {
		name := program + " " + words[0]
		if flags, ok := formatters[name]; ok {
			return formatCheck(name, args, flags)
		}
		if len(words) > 1 && slices.Contains(housekeeping, words[1]) {
			return Check{}
		}
		if kind, ok := subcommands[name]; ok {
			return Check{kind, name}
		}
	}
	switch program {
	case "npm", "pnpm", "yarn", "bun", "deno", "composer", "turbo", "nx", "lerna":
		return packageScript(program, words)
	case "make", "gmake", "just", "task", "rake", "mage", "ninja", "invoke", "poe", "sbt", "mvn", "mvnw", "gradle", "gradlew", "ant":
		return buildTasks(program, words)
	case "sh", "bash", "zsh", "python", "node", "ruby", "pwsh":
		return interpreted(program, args, words)
	case "cmake":
		if hasAny(args, "--build") {
			return Check{Build, "cmake --build"}
		}
	}
	return Check{}
}

func formatCheck(name string, args, checkFlags []string) Check {
	if hasAny(args, checkFlags...) && !hasAny(args, "-w", "--write") {
		return Check{Format, name}
	}
	return Check{}
}

func packageScript(program string, words []string) Check {
	name := program
	if len(words) > 1 && slices.Contains([]string{"run", "run-script", "task"}, words[0]) {
		name, words = name+" "+words[0], words[1:]
	}
	if len(words) == 0 {
		return Check{}
	}
	if kind := taskKind(words[0]); kind != "" {
		return Check{kind, name + " " + words[0]}
	}
	// Unlike npm, these run an installed program when no script has its name.
	if program == "yarn" || program == "pnpm" || program == "bun" {
		check, _ := Classify(words)
		return check
	}
	return Check{}
}

func buildTasks(program string, words []string) Check {
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.Contains(word, "=") })
	if len(words) == 0 && (program == "make" || program == "ninja") {
		return Check{Build, program}
	}
	var best Check
	for _, word := range words {
		kind := taskKind(word)
		if strings.HasPrefix(program, "mvn") && (word == "install" || word == "package" || word == "verify") ||
			strings.HasPrefix(program, "gradle") && word == "build" {
			kind = Test
		}
		if kind != "" && (best.Kind == "" || kind == Test && best.Kind != Test) {
			best = Check{kind, program + " " + word}
		}
	}
	return best
}

func interpreted(program string, args, words []string) Check {
	switch {
	case program == "node" && hasAny(args, "--test"):
		return Check{Test, "node --test"}
	case len(words) == 0 || hasAny(args, "-c") || program == "node" && hasAny(args, "-e", "-p"):
		return Check{}
	case len(words) > 1 && words[1] == "test" && slices.Contains([]string{"manage.py", "setup.py"}, Program(words[0])):
		return Check{Test, words[0] + " test"}
	}
	return Check{taskKind(scriptName(Program(words[0]))), words[0]}
}

func scriptName(file string) string {
	name, _, _ := strings.Cut(file, ".")
	return name
}

// taskKind judges a task, target or script by the words of its name.
func taskKind(name string) Kind {
	words := splitWords(name)
	if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(notChecking, word) }) {
		return ""
	}
	has := func(wanted ...string) bool { return hasAny(words, wanted...) }
	switch {
	case has("fmt", "format", "formatting", "prettier", "spotless", "gofmt"):
		if has("check", "verify", "lint", "test") {
			return Format
		}
		return ""
	case has("typecheck", "tsc", "mypy", "pyright") || has("type", "types") && has("check", "test"):
		return Type
	case has("lint", "eslint", "vet", "clippy", "checkstyle", "flake8", "ruff", "staticcheck"):
		return Lint
	case len(words) > 0 && slices.Contains([]string{"build", "compile", "assemble", "all"}, words[0]):
		return Build
	case has("test", "tests", "unittest", "unittests", "runtests", "pytest", "e2e", "spec", "jest", "vitest"), name == "t", name == "check":
		return Test
	}
	return ""
}

// splitWords cuts at punctuation and where camel case starts a word.
func splitWords(name string) []string {
	var spaced strings.Builder
	for i, r := range name {
		if i > 0 && 'A' <= r && r <= 'Z' && 'a' <= name[i-1] && name[i-1] <= 'z' {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
	}
	return strings.FieldsFunc(strings.ToLower(spaced.String()), func(r rune) bool { return strings.ContainsRune(" :-_./", r) })
}

func hasAny(args []string, wanted ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(wanted, arg) })
}

func firstWord(args []string) string {
	if words := operands("", args); len(words) > 0 {
		return words[0]
	}
	return ""
}
