package ecosystem

import (
	"slices"
	"strings"
)

// Unwrap strips variable assignments and launchers, and returns the command that does the work.
func Unwrap(argv []string) []string {
	for len(argv) > 0 {
		inner := ToolOf(argv).launched(argv[1:])
		if isAssignment(argv[0]) {
			inner = argv[1:]
		}
		if len(inner) == 0 {
			break
		}
		argv = inner
	}
	return argv
}

// Working is [Unwrap] for a process that was seen to run. It also finds the tool that an interpreter was started for.
func Working(argv []string) []string {
	argv = Unwrap(argv)
	if tool := ToolOf(argv); tool.Starts != nil {
		if inner := tool.Starts(argv[1:]); inner != nil {
			return inner
		}
	}
	return argv
}

func isAssignment(word string) bool {
	name, _, assigns := strings.Cut(word, "=")
	return assigns && name == strings.ToUpper(name)
}

// launched returns the command that the tool is told to run, or nil.
func (t *Tool) launched(args []string) []string {
	rest := t.skipFlags(args)
	flags := args[:len(args)-len(rest)]
	// A flag's value may look like a subcommand, as in `go -C tool test`.
	hasLaunchingFlag := slices.ContainsFunc(flags, func(arg string) bool { return isFlag(arg) && t.Launches.Has(arg) })
	switch {
	case len(rest) == 0:
		return nil
	case t.Name == "command" && len(flags) > 0:
		return nil // `command -v` only looks a program up
	case t.Name == "timeout":
		return rest[1:] // the time comes first
	case t.Wraps, hasLaunchingFlag:
		return rest
	case t.Launches.Has(rest[0]):
		return t.skipFlags(rest[1:])
	}
	// The launcher may be a subcommand, as in `uv tool run`.
	afterSubcommand := t.skipFlags(rest[1:])
	if len(afterSubcommand) > 0 && t.sub(rest[0]).Launches.Has(afterSubcommand[0]) {
		return t.skipFlags(afterSubcommand[1:])
	}
	return nil
}
