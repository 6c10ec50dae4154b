package ecosystem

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

// Check is a command that checks code, and whose failure must turn a pipeline red.
type Check struct {
	Kind Kind
	// Name is the tool without its launchers and flags, such as "pytest" or "go test".
	Name string
}

const (
	// askingFlags make a tool say something about itself, and check nothing.
	askingFlags Words = "--help --version -version --collect-only --co --list --listTests --init"
	// forgivingFlags make a linter mend or overlook what it finds.
	forgivingFlags Words = "--fix --write --exit-zero --issues-exit-code=0"
	writingFlags   Words = "-w --write"
	// housekeeping are the subcommands of a checking tool that check nothing.
	housekeeping Words = "version help list init install clean report show-env archive"
)

// Classify says whether a command checks code. It sees through launchers such as
// `python -m`, `uv run` and `npx`, and judges tasks such as `npm run lint` and
// `make test` by their names. Asking for help or a version is not a check, nor
// is a formatter or linter that was told to rewrite files.
func Classify(argv []string) (Check, bool) {
	argv = Unwrap(argv)
	if len(argv) == 0 || askingFlags.AnyIn(argv[1:]) {
		return Check{}, false
	}
	program, args := Program(argv[0]), argv[1:]
	check := classify(program, args)
	if check.Kind == "" && strings.Contains(argv[0], "/") {
		check = Check{scriptKind(program), argv[0]}
	}
	forgives := check.Kind == Lint && forgivingFlags.AnyIn(args)
	// A formatter's dry run is its way to check.
	isDryRun := check.Kind != Format && slices.Contains(args, "--dry-run")
	if check.Kind == "" || forgives || isDryRun {
		return Check{}, false
	}
	return check, true
}

func classify(program string, args []string) Check {
	tool := ToolNamed(program)
	operands := tool.operands(args)
	if tool.Checks != "" {
		return tool.check(program, args, operands)
	}
	// A flag can do a subcommand's work, as in `node --test`.
	for _, arg := range args {
		if strings.HasPrefix(arg, "--") && tool.sub(arg).Checks != "" {
			return Check{tool.sub(arg).Checks, program + " " + arg}
		}
	}
	if len(operands) > 0 && tool.sub(operands[0]).Checks != "" {
		return tool.sub(operands[0]).check(program+" "+operands[0], args, operands[1:])
	}
	switch tool.Takes {
	case PackageScript, PackageScriptOrProgram:
		return tool.packageScript(program, operands)
	case Tasks:
		return tool.tasks(program, operands)
	case ScriptFile:
		return tool.scriptFile(args, operands)
	}
	return Check{}
}

// check judges a call of a tool that is able to check.
func (t *Tool) check(name string, args, operands []string) Check {
	var checks bool
	if t.CheckFlags != "" {
		checks = t.CheckFlags.AnyIn(args) && !writingFlags.AnyIn(args)
	} else {
		checks = len(operands) == 0 || !housekeeping.Has(operands[0])
	}
	if !checks {
		return Check{}
	}
	return Check{t.Checks, name}
}

func (t *Tool) packageScript(name string, operands []string) Check {
	if len(operands) > 1 && Words("run run-script task").Has(operands[0]) {
		name, operands = name+" "+operands[0], operands[1:]
	}
	if len(operands) == 0 {
		return Check{}
	}
	if kind := taskKind(operands[0]); kind != "" {
		return Check{kind, name + " " + operands[0]}
	}
	if t.Takes == PackageScriptOrProgram {
		check, _ := Classify(operands)
		return check
	}
	return Check{}
}

// tasks picks the first task that tests, or else the first that checks anything.
func (t *Tool) tasks(program string, operands []string) Check {
	tasks := slices.DeleteFunc(operands, func(word string) bool { return strings.Contains(word, "=") })
	if len(tasks) == 0 && t.BuildsByDefault {
		return Check{Build, program}
	}
	var first Check
	for _, task := range tasks {
		kind := taskKind(task)
		if kind == Test || t.TestTasks.Has(task) {
			return Check{Test, program + " " + task}
		}
		if kind != "" && first.Kind == "" {
			first = Check{kind, program + " " + task}
		}
	}
	return first
}

func (t *Tool) scriptFile(args, operands []string) Check {
	if len(operands) == 0 || t.InlineFlags.AnyIn(args) {
		return Check{}
	}
	file := operands[0]
	// Some scripts are tools in their own right, as in `python manage.py test`.
	if len(operands) > 1 {
		if kind := ToolNamed(Program(file) + " " + operands[1]).Checks; kind != "" {
			return Check{kind, file + " " + operands[1]}
		}
	}
	return Check{scriptKind(Program(file)), file}
}
