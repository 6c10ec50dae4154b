package ecosystem

import (
	"maps"
	"slices"
	"strings"
)

// Fix turns the very call that a job made into one that mends. It therefore
// has the repository's version of the tool, its settings and its choice of files.
type Fix struct {
	// Drop are the flags to leave out besides the tool's CheckFlags, and Add those that make it rewrite.
	Drop, Add Words
	// Instead replaces the subcommand, for a tool that mends under another one.
	Instead Words
	// MendsWarnings is set where it also rewrites code that did not fail the check.
	MendsWarnings bool
	// UnsafeFlag allows the fixes that the tool itself says may change what the code does.
	UnsafeFlag string
}

// FixCommand is a [Fix] made ready for one call.
type FixCommand struct {
	Fix
	Name string
	// Args take the place of the call's own.
	Args []string
}

// lifecycleTasks of a build tool would only be run again beside the task that mends.
const lifecycleTasks Words = "clean compile test package verify install build check validate"

// FixFor returns the command that mends what a tool reported in its output. argv starts with the tool.
func FixFor(argv []string, output string) (FixCommand, bool) {
	if slices.Contains(argv, "--version") {
		return FixCommand{}, false
	}
	tool, args := ToolOf(argv), argv[1:]
	var fetching []string
	if tool.Fetches != nil {
		if program, used := tool.Fetches(args); used > 0 {
			tool, fetching, args = ToolNamed(program), args[:used], args[used:]
		}
	}
	command, found := tool.fixFor(args, output)
	command.Args = slices.Concat(fetching, command.Args)
	return command, found
}

// maxBeforeSubcommand is how many arguments may stand between a program and its subcommand.
const maxBeforeSubcommand = 2

func (t *Tool) fixFor(args []string, output string) (FixCommand, bool) {
	for i, arg := range args {
		sub := t.sub(arg)
		switch {
		case sub.Fix == nil:
		case sub.Fix.Instead != "":
			return t.withTask(slices.Concat(args[:i], sub.Fix.Instead.List(), args[i+1:]), string(sub.Fix.Instead)), true
		case i <= maxBeforeSubcommand:
			return sub.withFlags(args[:i+1], args[i+1:]), true
		}
	}
	for _, word := range slices.Sorted(maps.Keys(t.PluginFixes)) {
		task := t.PluginFixes[word]
		goal := task[strings.Index(task, ":")+1:]
		if strings.Contains(output, word) && strings.Contains(output, goal) {
			return t.withTask(append(slices.Clone(args), task), task), true
		}
	}
	if t.Fix == nil {
		return FixCommand{}, false
	}
	return t.withFlags(nil, args), true
}

func (t *Tool) withTask(args []string, task string) FixCommand {
	if t.Takes == Tasks {
		args = slices.DeleteFunc(args, lifecycleTasks.Has)
	}
	return FixCommand{Name: t.Name + " " + task, Args: args}
}

// withFlags puts the fix's flags right after the subcommand, and so before any list of files.
func (t *Tool) withFlags(subcommand, rest []string) FixCommand {
	rest = slices.DeleteFunc(slices.Clone(rest), func(arg string) bool {
		return t.CheckFlags.Has(arg) || t.Fix.Drop.Has(arg) || t.Fix.Add.Has(arg)
	})
	return FixCommand{Fix: *t.Fix, Name: t.Name, Args: slices.Concat(subcommand, t.Fix.Add.List(), rest)}
}

// Formats reports whether a command runs a formatter, to check or to rewrite.
func Formats(argv []string) bool {
	tool := ToolOf(argv)
	if len(argv) > 1 && tool.sub(argv[1]).Checks == Format {
		return true
	}
	return tool.Checks == Format
}
