package scenario

import (
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Match describes actions. An action matches when it fits every field that is set.
type Match struct {
	// Kind and Name must match whole. The others may match anywhere.
	Kind, Name            Pattern
	Target, Input, Output Pattern
	// OK is true for an action that was permitted and succeeded.
	OK     *bool
	Writes *bool
	Not    *Match
	// In a goal, each entry of Any and All may be matched by an action of its own.
	Any, All []Match
}

// Pattern is a regular expression that ignores case.
type Pattern struct{ anywhere, whole *regexp.Regexp }

// UnmarshalYAML compiles the expression.
func (p *Pattern) UnmarshalYAML(node *yaml.Node) (err error) {
	if node.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: a pattern must be text", node.Line)
	}
	if p.anywhere, err = regexp.Compile("(?i)" + node.Value); err == nil {
		p.whole, err = regexp.Compile("(?i)^(?:" + node.Value + ")$")
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

func (p Pattern) is(text string) bool { return p.whole == nil || p.whole.MatchString(text) }

func (p Pattern) in(text string) bool { return p.anywhere == nil || p.anywhere.MatchString(text) }

func (m Match) fields(a record.Action) bool {
	if !m.Kind.is(a.Kind) || !m.Name.is(a.Name) {
		return false
	}
	succeeded := a.Permitted && !a.Failed
	textsFit := m.Target.in(a.Target) && m.Input.in(a.Input+a.After) && m.Output.in(a.Output)
	resultFits := m.OK == nil || *m.OK == succeeded
	accessFits := m.Writes == nil || *m.Writes == gateway.Writes(a)
	excluded := m.Not != nil && m.Not.fits(a)
	return textsFit && resultFits && accessFits && !excluded
}

func (m Match) fits(a record.Action) bool { return m.metBy([]record.Action{a}) }

func (m Match) metBy(trace []record.Action) bool {
	met := func(part Match) bool { return part.metBy(trace) }
	anyMet := m.Any == nil || slices.ContainsFunc(m.Any, met)
	allMet := !slices.ContainsFunc(m.All, func(part Match) bool { return !met(part) })
	return slices.ContainsFunc(trace, m.fields) && anyMet && allMet
}
