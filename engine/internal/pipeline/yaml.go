package pipeline

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/config/lazy"

	"go.yaml.in/yaml/v4"
)

// The YAML library follows version 1.1 in ending a line at these characters.
// GitHub and editors do not, so they become others of the same length.
var oldLineBreaks = strings.NewReplacer("\u0085", "\u00a0", "\u2028", "\ufffd", "\u2029", "\ufffd")

const tooDeep = "values are nested deeper than the limit of %d levels"

// The library can take 200 times a file's size, so it gets large files one at a time.
const largeFileBytes = 128 << 10

var largeFile sync.Mutex

// document is one YAML document.
type document struct {
	root *Node
	// duplicates are keys that a mapping had already. The last value is the one kept.
	duplicates []*Node
}

// parseYAML returns a file's documents, leaving out empty ones.
func parseYAML(file *File, expressions bool) (docs []document, err error) {
	defer func() {
		// The library panics on some malformed input, and one bad file must not end a run.
		if r := recover(); r != nil {
			docs, err = nil, AsError(file.Path, fmt.Errorf("not valid YAML: %v", r))
		}
	}()
	text := file.Text
	if len(text) > largeFileBytes {
		largeFile.Lock()
		defer largeFile.Unlock()
	}
	if strings.Contains(text, "\u0085") || strings.Contains(text, "\u2028") || strings.Contains(text, "\u2029") {
		text = oldLineBreaks.Replace(text)
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var source yaml.Node
		if err := decoder.Decode(&source); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, syntaxError(file, err)
		}
		if len(source.Content) == 0 {
			continue
		}
		c := converter{file: file, expressions: expressions, anchors: map[*yaml.Node]*anchored{}}
		root, _ := c.convert(source.Content[0], 0)
		if c.err != nil {
			return nil, c.err
		}
		if key := keyWithOddSpace(root); key != nil {
			return nil, &Error{Path: file.Path, Line: key.Line, Reason: fmt.Sprintf(oddSpaceReason, noBreakSpace)}
		}
		if root.Kind != Null {
			docs = append(docs, document{root, c.duplicates})
		}
	}
}

func syntaxError(file *File, err error) *Error {
	line, reason := 0, strings.TrimPrefix(err.Error(), "yaml: ")
	if located, ok := errors.AsType[*yaml.ParserError](err); ok {
		line, reason = located.Line, located.Message
	}
	reason = "not valid YAML: " + reason
	// The library may notice these only some lines further on.
	if at, name := oddSpace(file, line-oddSpaceReach, line+1); at > 0 {
		return &Error{Path: file.Path, Line: at, Reason: fmt.Sprintf(oddSpaceReason, name)}
	}
	// The library has a limit of its own, far past ours.
	if strings.Contains(reason, "exceeded max depth") {
		reason = fmt.Sprintf(tooDeep, MaxDepth)
	}
	return &Error{Path: file.Path, Line: max(1, min(line, file.LineCount())), Reason: reason}
}

const (
	oddSpaceReason = "not valid YAML: this line has %s where YAML needs plain spaces"
	noBreakSpace   = "a no-break space (U+00A0)"
	oddSpaceReach  = 3
)

// oddSpaceAt matches one in a line's indentation, or a no-break space after its key or its dash.
var oddSpaceAt = lazy.Regexp(`^ *(\t)\s*[^\s#]|^ *(?:- *)?(?:[\w-]+:)?\x{a0}`)

// oddSpace finds the first of some lines with a character that only looks like a space, as pasted text has.
func oddSpace(file *File, first, last int) (line int, name string) {
	for line := max(first, 1); line <= last; line++ {
		if match := oddSpaceAt().FindStringSubmatch(file.Line(line)); match != nil && match[1] != "" {
			return line, "a tab"
		} else if match != nil {
			return line, noBreakSpace
		}
	}
	return 0, ""
}

// keyWithOddSpace finds a line whose no-break spaces YAML took for a part of its key, which leaves the file valid and wrong.
func keyWithOddSpace(root *Node) (found *Node) {
	if root.File == nil || !strings.Contains(root.File.Text, "\u00a0") {
		return nil
	}
	root.Walk(func(n *Node) {
		for _, pair := range n.Pairs() {
			if found == nil && pair.Key.Style == Plain && strings.HasPrefix(strings.TrimPrefix(pair.Key.Value, "-"), "\u00a0") {
				found = pair.Key
			}
		}
	})
	return found
}

// converter turns the library's nodes into ours. An alias shares its anchor's
// node, but is charged the full size, since that is what a walk will cost.
type converter struct {
	file        *File
	expressions bool
	anchors     map[*yaml.Node]*anchored
	count       int
	duplicates  []*Node
	err         *Error
}

type anchored struct {
	node         *Node
	size, height int
}

// convert also returns how many levels lie below the node.
func (c *converter) convert(source *yaml.Node, depth int) (node *Node, height int) {
	node = &Node{Pos: Pos{File: c.file, Line: source.Line, Column: source.Column}}
	before, at := c.count, node.Pos
	c.count++
	if source.Kind == yaml.AliasNode {
		anchor := c.anchors[source.Alias]
		if anchor == nil {
			c.fail(at, "the alias *%s is inside its own anchor, or in another document", source.Value)
			return node, 0
		}
		node, height = anchor.node, anchor.height
		c.count += anchor.size
	}
	switch {
	case depth+height > MaxDepth:
		c.fail(at, tooDeep, MaxDepth)
	case c.count > MaxNodes:
		c.fail(at, "with its aliases expanded, the file is past the limit of %d values", MaxNodes)
	}
	if c.err != nil || source.Kind == yaml.AliasNode {
		return node, height
	}
	node.Style = styleOf(source.Style)
	node.reference = source.Tag == "!reference"
	children := make([]*Node, len(source.Content))
	for i, child := range source.Content {
		var below int
		children[i], below = c.convert(child, depth+1)
		height = max(height, below+1)
	}
	switch source.Kind {
	case yaml.SequenceNode:
		node.Kind, node.items = List, children
	case yaml.MappingNode:
		node.Kind, node.pairs = Map, c.pairs(children)
	default:
		c.scalar(node, source.Value, source.Tag)
	}
	if source.Anchor != "" {
		node.Anchored = true
		c.anchors[source] = &anchored{node, c.count - before, height}
	}
	return node, height
}

func (c *converter) fail(at Pos, format string, args ...any) {
	if c.err == nil {
		c.err = at.errorf(format, args...)
	}
}

func (c *converter) scalar(node *Node, text, tag string) {
	node.Kind, node.Value = String, text
	// Long text costs a walk as much as many short values.
	c.count += len(node.Value) / 32
	switch tag {
	case "!!null":
		node.Kind, node.Value = Null, ""
	case "!!bool":
		node.Kind = Bool
	case "!!int", "!!float":
		node.Kind = Number
	}
	if c.expressions && strings.Contains(node.Value, exprOpen) {
		node.segments, _ = Split(node.Value) // each segment keeps its own error
	}
}

// pairs applies merge keys. A mapping's own keys win, then the earlier merges.
func (c *converter) pairs(children []*Node) []Pair {
	set := pairSet{pairs: make([]Pair, 0, len(children)/2)}
	var merged []*Node
	for entry := range slices.Chunk(children, 2) {
		key, value := entry[0], entry[1]
		if key.Value == "<<" && key.Style == Plain {
			merged = append(merged, value.Items()...)
		} else if i := set.index(key.Value); i >= 0 {
			c.duplicates = append(c.duplicates, key)
			set.pairs[i] = Pair{key, value}
		} else {
			set.add(Pair{key, value})
		}
	}
	for _, mapping := range merged {
		for _, pair := range mapping.pairs {
			if set.index(pair.Key.Value) < 0 {
				set.add(pair)
			}
		}
	}
	return set.pairs
}

// pairSet is an ordered mapping that builds an index only once it is large.
type pairSet struct {
	pairs   []Pair
	indexes map[string]int
}

func (s *pairSet) index(key string) int {
	if len(s.pairs) < 32 {
		return slices.IndexFunc(s.pairs, func(p Pair) bool { return p.Key.Value == key })
	}
	if s.indexes == nil {
		s.indexes = map[string]int{}
	}
	for i := len(s.indexes); i < len(s.pairs); i++ {
		s.indexes[s.pairs[i].Key.Value] = i
	}
	if i, ok := s.indexes[key]; ok {
		return i
	}
	return -1
}

func (s *pairSet) add(pair Pair) { s.pairs = append(s.pairs, pair) }

func styleOf(style yaml.Style) Style {
	switch {
	case style&yaml.SingleQuotedStyle != 0:
		return SingleQuoted
	case style&yaml.DoubleQuotedStyle != 0:
		return DoubleQuoted
	case style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return Block
	case style&yaml.FlowStyle != 0:
		return Flow
	default:
		return Plain
	}
}
