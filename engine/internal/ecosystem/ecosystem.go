// Package ecosystem is the one home for what Pipeproof knows of each language and its
// tools: the role of a path, manifests and lockfiles, tools and their flags, test
// runners, and what their logs mean. It runs nothing.
//
// Each ecosystem is a value in a file of its own. The other files hold the types of
// its parts, and the functions that ask all ecosystems at once.
package ecosystem

import (
	"path"
	"slices"
	"strings"
)

// Ecosystem is a language with the tools that are made for it. Every part is optional.
type Ecosystem struct {
	Name     string
	Language Language
	Files    Files
	Tools    []Tool
	Packages Packages
	Logs     Logs
}

// All lists the ecosystems.
func All() []*Ecosystem { return all }

var all = []*Ecosystem{Go, Python, Node, Rust, JVM, ruby, php, dotnet, common}

// Words is a list that is written with white space between its entries.
type Words string

// List returns the entries.
func (w Words) List() []string { return strings.Fields(string(w)) }

// Has reports whether a word is one of the entries.
func (w Words) Has(word string) bool {
	for entry := range strings.FieldsSeq(string(w)) {
		if entry == word {
			return true
		}
	}
	return false
}

// AnyIn reports whether one of the entries is among some arguments.
func (w Words) AnyIn(args []string) bool { return slices.ContainsFunc(args, w.Has) }

// match takes the entries for patterns, and compares each with the end of a path.
// One with no slash is for the base name.
func (w Words) match(name string) bool {
	for pattern := range strings.FieldsSeq(string(w)) {
		if matched, _ := path.Match(pattern, lastParts(name, 1+strings.Count(pattern, "/"))); matched {
			return true
		}
	}
	return false
}

func lastParts(name string, count int) string {
	start := len(name)
	for ; count > 0 && start >= 0; count-- {
		start = strings.LastIndexByte(name[:start], '/')
	}
	return name[start+1:]
}

// Commands is a list of programs, each with any subcommands, that is written with commas between them.
type Commands string

// List returns the commands.
func (c Commands) List() (commands []string) {
	for command := range strings.SplitSeq(string(c), ",") {
		command = strings.TrimSpace(command)
		if command != "" {
			commands = append(commands, command)
		}
	}
	return commands
}
