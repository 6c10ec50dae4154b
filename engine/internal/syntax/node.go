package syntax

import (
	"iter"
	"slices"
	"strings"
)

// Node is a part of a file. Its methods take nil for a part that is not there.
type Node struct {
	// Kind is the grammar's name for it, or for a keyword or an operator its text.
	// Field is its role in its parent.
	Kind, Field string
	Text        string
	// Start is an offset in bytes, and Line is counted from 1.
	Start, Line int
	// Named is false for keywords and punctuation.
	Named bool
	// Broken is set where the text does not follow the grammar.
	Broken   bool
	Parent   *Node
	Children []*Node
}

// End is the offset just past it.
func (n *Node) End() int { return n.Start + len(n.Text) }

func (n *Node) String() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Is reports whether it is of one of these kinds.
func (n *Node) Is(kinds ...string) bool { return n != nil && slices.Contains(kinds, n.Kind) }

// IsComment reports whether it is a comment of any style.
func (n *Node) IsComment() bool { return n != nil && strings.HasSuffix(n.Kind, "comment") }

// Child returns the first child that has one of these roles.
func (n *Node) Child(fields ...string) *Node {
	if n != nil {
		for _, child := range n.Children {
			if slices.Contains(fields, child.Field) {
				return child
			}
		}
	}
	return nil
}

// Parts returns the children, less keywords, punctuation and comments.
func (n *Node) Parts() (parts []*Node) {
	if n != nil {
		for _, child := range n.Children {
			if child.Named && !child.IsComment() {
				parts = append(parts, child)
			}
		}
	}
	return parts
}

// Part returns one of its Parts. A negative index counts from the end.
func (n *Node) Part(index int) *Node {
	parts := n.Parts()
	if index < 0 {
		index += len(parts)
	}
	if index < 0 || index >= len(parts) {
		return nil
	}
	return parts[index]
}

// Within returns the nearest node above it that is of one of these kinds.
func (n *Node) Within(kinds ...string) *Node {
	for n != nil {
		n = n.Parent
		if n.Is(kinds...) {
			return n
		}
	}
	return nil
}

// All yields it and all below it in the order of the text, or only those of these kinds.
func (n *Node) All(kinds ...string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(kinds, yield) }
}

// Has reports whether it or a node below it is of one of these kinds.
func (n *Node) Has(kinds ...string) bool { return !n.walk(kinds, func(*Node) bool { return false }) }

func (n *Node) walk(kinds []string, yield func(*Node) bool) bool {
	if n == nil {
		return true
	}
	if (len(kinds) == 0 || n.Is(kinds...)) && !yield(n) {
		return false
	}
	for _, child := range n.Children {
		if !child.walk(kinds, yield) {
			return false
		}
	}
	return true
}
