package pipeline

import (
	"strconv"
	"strings"
)

// Kind is the type of a [Node].
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// Style is how a value was written.
type Style uint8

// The styles.
const (
	Plain Style = iota
	SingleQuoted
	DoubleQuoted
	Block // after | or >
	Flow  // in [] or {}
	// Derived values were made by a reader. Their place is that of their origin.
	Derived
)

// Node is a value and its place. Aliases are already resolved, so two parents may
// share a node; never change one. An absent value is nil, and every method takes nil.
type Node struct {
	Pos
	Kind  Kind
	Style Style
	// Anchored is set when an alias may repeat the value elsewhere.
	Anchored bool
	// reference is set on GitLab's !reference.
	reference bool
	// Value is a scalar's text.
	Value string

	// items are a list's items, or the scalars that were joined, a line end after each, to make a script.
	items    []*Node
	pairs    []Pair
	segments []Segment
	// template is the scalar that Value was filled in from.
	template *Node
}

// Pair is one entry of a mapping.
type Pair struct{ Key, Value *Node }

// Text returns a scalar's text. It is "" for anything else.
func (n *Node) Text() string {
	if n == nil {
		return ""
	}
	return n.Value
}

// Is reports whether the value is present and of this kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// IsScalar reports whether the value is a string, number or boolean.
func (n *Node) IsScalar() bool { return n.Is(String) || n.Is(Number) || n.Is(Bool) }

// IsTrue reports whether the value is literally true, quoted or not.
func (n *Node) IsTrue() bool { return strings.EqualFold(n.Text(), "true") }

// IsFalse reports whether the value is literally false, quoted or not.
func (n *Node) IsFalse() bool { return strings.EqualFold(n.Text(), "false") }

// Pairs returns a mapping's entries in order. It is empty for anything else,
// such as an expression that stands where a mapping usually does.
func (n *Node) Pairs() []Pair {
	if n == nil {
		return nil
	}
	return n.pairs
}

// Items returns a list's items. A lone scalar or mapping is a list of one.
func (n *Node) Items() []*Node {
	switch {
	case n == nil || n.Kind == Null:
		return nil
	case n.Kind == List:
		return n.items
	default:
		return []*Node{n}
	}
}

// Strings returns the text of each of [Node.Items] that is a scalar.
func (n *Node) Strings() []string {
	var texts []string
	for _, item := range n.Items() {
		if item.IsScalar() {
			texts = append(texts, item.Value)
		}
	}
	return texts
}

// Entry finds a mapping's entry. An exact match wins over one that differs in case.
func (n *Node) Entry(key string) Pair {
	var found Pair
	for _, pair := range n.Pairs() {
		if pair.Key.Value == key {
			return pair
		}
		if len(pair.Key.Value) == len(key) && strings.EqualFold(pair.Key.Value, key) {
			found = pair
		}
	}
	return found
}

// Get follows keys through mappings. A null value counts as absent.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		n = n.Entry(key).Value
	}
	if n.Is(Null) {
		return nil
	}
	return n
}

// Segments returns a string's text and expressions. It is empty when there is no expression.
func (n *Node) Segments() []Segment {
	if n == nil {
		return nil
	}
	return n.segments
}

// HasExpr reports whether the value is a string with a ${{ }} in it.
func (n *Node) HasExpr() bool { return len(n.Segments()) > 0 }

// Walk calls visit for this value and every value below it.
func (n *Node) Walk(visit func(*Node)) {
	if n == nil {
		return
	}
	if visit(n); n.IsScalar() {
		return
	}
	for _, item := range n.items {
		item.Walk(visit)
	}
	for _, pair := range n.pairs {
		pair.Value.Walk(visit)
	}
}

// Any returns the value as encoding/json would hold it. Expressions stay text.
func (n *Node) Any() any {
	switch {
	case n == nil || n.Kind == Null:
		return nil
	case n.Kind == Bool:
		return n.IsTrue()
	case n.Kind == Number:
		if whole, err := strconv.ParseInt(n.Value, 0, 64); err == nil && strings.ContainsAny(n.Value, "xo") {
			return float64(whole)
		}
		if number, err := strconv.ParseFloat(n.Value, 64); err == nil {
			return number
		}
	case n.Kind == List:
		list := make([]any, len(n.items))
		for i, item := range n.items {
			list[i] = item.Any()
		}
		return list
	case n.Kind == Map:
		mapping := make(map[string]any, len(n.pairs))
		for _, pair := range n.pairs {
			mapping[pair.Key.Value] = pair.Value.Any()
		}
		return mapping
	}
	return n.Value
}

// NewString makes a string that stands at the given place, such as a command from settings.
func NewString(at Pos, text string) *Node {
	node := &Node{Pos: at, Kind: String, Style: Derived, Value: text}
	if strings.Contains(text, exprOpen) {
		node.segments, _ = Split(text) // each segment keeps its own error
	}
	return node
}
