package ecosystem

import (
	"cmp"
	"strings"
	"sync"
)

// Tool is what is known of a program, or of one of its subcommands.
type Tool struct {
	// Names lists the tools that the entry describes, such as "jest" or "go test". Each stands in one entry only.
	Names Commands
	// Aliases are other names of the same program.
	Aliases Words
	// Versioned is set where a version may follow the name, as in python3.12.
	Versioned bool
	// ValueFlags take the next argument as their value.
	ValueFlags Words

	// Checks says what the tool checks. With CheckFlags, it does so only when given one of them.
	Checks     Kind
	CheckFlags Words
	// OnlyPrints is set where the exit code does not tell what the check found.
	OnlyPrints bool
	// Reads lists the endings of files that it is sure to read.
	Reads Words
	// Fix is its own way to mend what it reports.
	Fix *Fix
	// PluginFixes maps a word that a build plugin prints when it fails to the task that mends what it found.
	PluginFixes map[string]string
	// Runner is set for a test runner that reads or builds the sources by itself.
	Runner *TestRunner

	// Wraps is set where its arguments are another command, as for npx.
	Wraps bool
	// Launches lists the subcommands, or flags, after which another command follows, as `run` does for uv.
	Launches Words
	// Starts, when set, finds the command of a tool among this program's arguments, or returns nil.
	Starts func(args []string) []string
	// Fetches, when set, names a tool that this program downloads and runs, and counts the arguments that say so.
	Fetches func(args []string) (program string, used int)
	// Takes says what its arguments name, for a tool that checks whatever the project tells it to.
	Takes Operand
	// TestTasks run tests although their names do not say so.
	TestTasks Words
	// BuildsByDefault is set where no task means the build.
	BuildsByDefault bool
	// InlineFlags make an interpreter run its argument and not a file.
	InlineFlags Words
	// OnlyStartsOthers is set where the real checks are the programs that it starts.
	OnlyStartsOthers bool
	// RunsProject lists the subcommands that run code which the files in the folder choose. A * stands for any use.
	RunsProject Words

	// Name is the tool's main name, and Ecosystem the one that lists it. Both are filled in by [ToolNamed].
	Name      string
	Ecosystem *Ecosystem
}

// Operand says what the arguments of a task runner or an interpreter name.
type Operand int

// The kinds of operand.
const (
	// PackageScript is one script of the project's manifest.
	PackageScript Operand = iota + 1
	// PackageScriptOrProgram falls back on an installed program when no script has the name.
	PackageScriptOrProgram
	// Tasks are any number of targets or goals.
	Tasks
	// ScriptFile is a file to interpret.
	ScriptFile
)

var toolsByName = sync.OnceValue(func() map[string]*Tool {
	tools := map[string]*Tool{}
	for _, e := range all {
		for _, entry := range e.Tools {
			for _, name := range entry.Names.List() {
				tool := entry
				tool.Name, tool.Ecosystem = name, e
				tools[name] = &tool
				// A program of which only subcommands are known needs no entry of its own.
				if program, _, _ := strings.Cut(name, " "); tools[program] == nil {
					tools[program] = &Tool{Name: program, Ecosystem: e}
				}
				for _, alias := range tool.Aliases.List() {
					tools[alias] = &tool
				}
			}
		}
	}
	return tools
})

var unknownTool = &Tool{}

// ToolNamed looks up a program, or a program and its subcommand. Every field of an unknown one is zero.
func ToolNamed(name string) *Tool { return cmp.Or(toolsByName()[name], unknownTool) }

// ToolOf looks up the program that a command starts with.
func ToolOf(argv []string) *Tool { return ToolNamed(Program(argv[0])) }

// sub looks up one of the tool's subcommands.
func (t *Tool) sub(word string) *Tool { return ToolNamed(t.Name + " " + word) }

// Program returns a command's name without its folder, its version or a Windows extension.
func Program(word string) string {
	name := word[strings.LastIndexAny(word, `/\`)+1:]
	for _, extension := range []string{".exe", ".cmd", ".bat"} {
		name = strings.TrimSuffix(name, extension)
	}
	if at := strings.IndexAny(name, "@="); at > 0 {
		name = name[:at]
	}
	if tool := ToolNamed(strings.TrimRight(name, "0123456789.")); tool.Versioned {
		return tool.Name
	}
	return name
}

// RunsProjectCode reports whether a program runs code, or loads plugins, that the files in its folder choose.
func RunsProjectCode(program, subcommand string) bool {
	uses := ToolNamed(program).RunsProject
	return uses.Has("*") || uses.Has(subcommand)
}

// skipFlags drops leading flags, and the values of those that are known to take one.
func (t *Tool) skipFlags(args []string) []string {
	for len(args) > 0 && isFlag(args[0]) {
		if len(args) > 1 && t.ValueFlags.Has(args[0]) {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

// isFlag also holds for the choice of a toolchain, as in `cargo +nightly`.
func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+") }

// operands returns the arguments that are neither flags nor their values.
func (t *Tool) operands(args []string) []string {
	var words []string
	for args = t.skipFlags(args); len(args) > 0; args = t.skipFlags(args[1:]) {
		words = append(words, args[0])
	}
	return words
}
