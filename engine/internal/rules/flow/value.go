// Package flow follows values through a repository's pipelines: through
// expressions, env, scripts, outputs, matrices and the inputs of called actions
// and workflows. It tells the rules who can choose the text that reaches a place.
package flow

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Trust says who can choose a value's text.
type Trust uint8

// The levels, from harmless to hostile.
const (
	// Safe is a literal, a boolean, a number, an enum or a hash.
	Safe Trust = iota
	// Opaque comes from somewhere that cannot be seen, such as an action's code.
	Opaque
	// Insider is any text, from someone with write access or from an unknown caller.
	Insider
	// Outsider is any text, from anyone who can open an issue or a pull request.
	Outsider
)

// Mark says what a value stands for, whatever its text.
type Mark uint8

// The marks.
const (
	// ForkCommit names a pull request's commit, as it was when the event fired.
	ForkCommit Mark = 1 << iota
	// ForkBranch names a pull request's code in a way that follows later pushes.
	ForkBranch
	// PullNumber is the number of a pull request or issue.
	PullNumber
	// AgentOutput was written by an AI agent.
	AgentOutput
)

// maxTexts caps the list of a value's possible texts.
const maxTexts = 64

// Value is what is known about the text at some place. The zero value is safe.
type Value struct {
	Trust Trust
	Marks Mark
	// Origin names where the least trusted part came from, such as github.head_ref.
	Origin string
	// Texts lists all that the value can be. It is nil when that is not known.
	Texts []string

	// events are those that supply the origin. Nil means any.
	events []string
	// byActor is set when the origin was written by whoever fired the event.
	byActor bool
	// oneLine is set when the text cannot hold a line end.
	oneLine bool
	last    *hop
}

// Hop is one place that a value passed through.
type Hop struct {
	pipeline.Pos
	Name string
}

// hop keeps an offset, since finding a place costs a walk and few are ever shown.
type hop struct {
	node   *pipeline.Node
	offset int
	name   string
	before *hop
}

func literal(text string) Value { return Value{Texts: []string{text}} }

var opaque = Value{Trust: Opaque}

// Path returns the places that the value passed through, from its origin on.
func (v Value) Path() []Hop {
	var path []Hop
	for h := v.last; h != nil; h = h.before {
		path = append(path, Hop{h.node.PosAt(h.offset), h.name})
	}
	slices.Reverse(path)
	return path
}

// OneLine reports whether an outsider's text cannot hold a line end, as with a title or a branch's name.
func (v Value) OneLine() bool { return v.oneLine }

// Has reports whether the value carries any of these marks.
func (v Value) Has(marks Mark) bool { return v.Marks&marks != 0 }

func (v Value) through(node *pipeline.Node, offset int, name string) Value {
	if v.Trust > Opaque || v.Marks != 0 {
		v.last = &hop{node, offset, name, v.last}
	}
	return v
}

// harmless is the value after something that leaves no room for code, such as a hash function.
func (v Value) harmless() Value {
	v.Trust, v.Texts, v.Marks = Safe, nil, v.Marks&^AgentOutput
	return v
}

// changed is the value after an edit that keeps what an attacker wrote.
func (v Value) changed() Value {
	v.Texts = nil
	return v
}

func worse(a, b Value) Value {
	worst := a
	addsPath := a.last == nil && b.last != nil
	saysMore := addsPath || b.Marks > a.Marks
	winsTie := b.Trust == a.Trust && saysMore
	if b.Trust > a.Trust || winsTie {
		worst = b
	}
	if a.Trust == Outsider && b.Trust == Outsider {
		worst.byActor, worst.oneLine, worst.events = a.byActor && b.byActor, a.oneLine && b.oneLine, nil
		if a.events != nil && b.events != nil {
			worst.events = union(a.events, b.events)
		}
	}
	worst.Marks, worst.Texts = a.Marks|b.Marks, nil
	return worst
}

// either is a value that may be one or the other.
func either(a, b Value) Value {
	v := worse(a, b)
	if a.Texts != nil && b.Texts != nil && len(a.Texts)+len(b.Texts) <= maxTexts {
		v.Texts = union(a.Texts, b.Texts)
	}
	return v
}

// concat is one value followed by another.
func concat(a, b Value) Value {
	v := worse(a, b)
	if len(a.Texts)*len(b.Texts) > maxTexts {
		return v
	}
	for _, first := range a.Texts {
		for _, second := range b.Texts {
			if len(first)+len(second) > 1<<10 {
				return v.changed()
			}
			v.Texts = append(v.Texts, first+second)
		}
	}
	return v
}

func union(a, b []string) []string {
	all := slices.Clip(a)
	for _, text := range b {
		if !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return all
}

// choices gathers alternatives. With none, it is the empty text.
type choices struct {
	value Value
	any   bool
}

func (c *choices) add(v Value) {
	if c.any {
		v = either(c.value, v)
	}
	c.value, c.any = v, true
}

func (c *choices) result() Value {
	if !c.any {
		return literal("")
	}
	return c.value
}
