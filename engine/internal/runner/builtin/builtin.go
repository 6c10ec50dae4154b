// Package builtin does the work of the actions that would need GitHub's own
// services or downloads, and gives a job what GitHub's runners come with.
//
// All that concerns one language is in that language's file, which registers an
// [ecosystem]. The runner's core names no language.
package builtin

import (
	"context"
	"embed"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// Action is a built-in action.
type Action struct {
	run func(step, context.Context) error
	// SetsUp marks the steps that stay when the settings give a job a command.
	SetsUp bool
}

func setUpAction(run func(step, context.Context) error) Action { return Action{run: run, SetsUp: true} }

func action(run func(step, context.Context) error) Action { return Action{run: run} }

// Run does the action's work.
func (a Action) Run(ctx context.Context, s running.Step) error { return a.run(step{s}, ctx) }

var actions = map[string]Action{}

// For returns the built-in action that stands in for a `uses`, if there is one.
func For(uses *pipeline.Uses) (Action, bool) {
	found, ok := actions[uses.Name()]
	return found, ok
}

// Names lists every action that is built in.
func Names() []string { return slices.Sorted(maps.Keys(actions)) }

//go:embed scripts
var scripts embed.FS

func script(name string) string {
	data, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err)
	}
	return string(data)
}

// A step is a running step with helpers for its inputs.
type step struct{ running.Step }

// input returns the first of these inputs that is set.
func (s step) input(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(s.Inputs().Text(name)); value != "" {
			return value
		}
	}
	return ""
}

func (s step) flag(name string) bool { return strings.EqualFold(s.input(name), "true") }

// list splits an input at commas and blanks.
func (s step) list(names ...string) []string {
	return strings.Fields(strings.ReplaceAll(s.input(names...), ",", " "))
}

// ref is the action's ref or, for a pinned one, the first word of the comment beside it.
func (s step) ref() string {
	if !s.Uses().Pinned() {
		return s.Uses().Ref
	}
	return s.comment()
}

func (s step) comment() string {
	node := s.Uses().Node
	line, _, _ := strings.Cut(node.File.Text[node.Offset():], "\n")
	_, comment, _ := strings.Cut(line, "#")
	word, _, _ := strings.Cut(strings.TrimSpace(comment), " ")
	return strings.TrimSpace(word)
}

// major is the action's major version. A branch, or a commit with no comment, counts as the newest.
func (s step) major() int {
	digits, _, _ := strings.Cut(strings.TrimPrefix(s.ref(), "v"), ".")
	major, err := strconv.Atoi(digits)
	if err != nil {
		return math.MaxInt
	}
	return major
}
