package pipeline

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// quickReader reads the everyday subset of YAML straight into nodes, several times
// faster than the library. At anything else, valid or not, it gives up and the
// library reads the file: anchors, tags, tabs, escapes, repeated keys, several
// documents. A fuzz test holds the two to the same tree.
type quickReader struct {
	converter
	text                string
	at, line, lineStart int
	depth               int
	gaveUp              bool
	// spare is a run of nodes allocated together, and stack the pairs of the mappings that are open.
	spare []Node
	stack []Pair
	// scratch is where block scalars are put together.
	scratch []byte
}

const (
	quickMaxDepth  = 32
	quickMaxColumn = 500
	quickMaxKeys   = 256
)

func readQuickly(file *File, expressions bool) (root *Node, ok bool) {
	for _, r := range file.Text {
		if isUnusual(r) {
			return nil, false
		}
	}
	q := &quickReader{converter: converter{file: file, expressions: expressions}, text: file.Text, line: 1}
	if q.skip(); q.indent() == 0 && strings.HasPrefix(q.text[q.at:], "---\n") {
		q.at += len("---")
		q.skip()
	}
	root = q.mapping(q.indent())
	return root, !q.gaveUp && q.at == len(q.text) && q.count < MaxNodes
}

func isUnusual(r rune) bool {
	return r < ' ' && r != '\n' || r >= 0x7f && (r < 0xa0 || r == 0x2028 || r == 0x2029 || r == 0xfeff || r == 0xfffe || r == 0xffff)
}

// giveUp moves to the end, where every loop stops.
func (q *quickReader) giveUp() *Node {
	q.gaveUp, q.at, q.lineStart = true, len(q.text), len(q.text)
	return &Node{}
}

// peek returns a byte ahead, and a line end past the end of the text.
func (q *quickReader) peek(ahead int) byte {
	if q.at+ahead >= len(q.text) {
		return '\n'
	}
	return q.text[q.at+ahead]
}

func (q *quickReader) blankAt(ahead int) bool { return q.peek(ahead) == ' ' || q.peek(ahead) == '\n' }
func (q *quickReader) atDash() bool           { return q.peek(0) == '-' && q.blankAt(1) }

// indent is -1 at the end of the text, which closes every block.
func (q *quickReader) indent() int {
	if q.at >= len(q.text) {
		return -1
	}
	return q.at - q.lineStart
}

// skip passes blanks and comments, and reports whether it left the line.
func (q *quickReader) skip() (newLine bool) {
	for ; q.at < len(q.text); q.at++ {
		switch c := q.text[q.at]; {
		case c == '\n':
			q.line, q.lineStart, newLine = q.line+1, q.at+1, true
		case c == '#' && (q.at == q.lineStart || q.text[q.at-1] == ' '):
			q.at += len(q.restOfLine()) - 1
		case c != ' ':
			return newLine
		}
	}
	return true
}

func (q *quickReader) restOfLine() string {
	line, _, _ := strings.Cut(q.text[q.at:], "\n")
	return line
}

// endLine requires that nothing but a comment follows a value.
func (q *quickReader) endLine() {
	if !q.skip() {
		q.giveUp()
	}
}

func (q *quickReader) node(kind Kind, style Style) *Node {
	if q.at-q.lineStart > quickMaxColumn || q.depth > quickMaxDepth {
		return q.giveUp()
	}
	if len(q.spare) == 0 {
		q.spare = make([]Node, 32)
	}
	node := &q.spare[0]
	q.spare, q.count = q.spare[1:], q.count+1
	node.Pos = Pos{File: q.file, Line: q.line, Column: utf8.RuneCountInString(q.text[q.lineStart:q.at]) + 1}
	node.Kind, node.Style = kind, style
	return node
}

// block reads a value that starts a line or follows a dash, and moves on to the next line with content.
func (q *quickReader) block(parent int) *Node {
	q.depth++
	defer func() { q.depth-- }()
	if q.atDash() {
		return q.sequence(q.indent())
	}
	if q.atKey() {
		return q.mapping(q.indent())
	}
	return q.inline(parent)
}

func (q *quickReader) atKey() bool {
	end := q.plainLength(false)
	if c := q.peek(0); c == '\'' || c == '"' {
		end = strings.IndexByte(q.restOfLine()[1:], c) + 2
	}
	return end > 0 && q.peek(end) == ':' && q.blankAt(end+1)
}

func (q *quickReader) mapping(indent int) *Node {
	node, first := q.node(Map, Plain), len(q.stack)
	for more := true; more; more = q.indent() >= indent && !q.gaveUp {
		if q.indent() != indent || !q.atKey() || strings.HasPrefix(q.text[q.at:], "---") || strings.HasPrefix(q.text[q.at:], "...") {
			return q.giveUp()
		}
		key := q.word(false)
		if q.peek(0) != ':' {
			return q.giveUp()
		}
		q.at++
		q.push(first, key, q.valueOfKey(indent))
	}
	return q.close(node, first)
}

func (q *quickReader) valueOfKey(indent int) *Node {
	at, line, lineStart := q.at, q.line, q.lineStart
	switch {
	case !q.skip():
		return q.inline(indent)
	case q.indent() > indent || q.indent() == indent && q.atDash():
		return q.block(indent)
	default:
		q.count++
		return &Node{Pos: Pos{File: q.file, Line: line, Column: utf8.RuneCountInString(q.text[lineStart:at]) + 1}}
	}
}

func (q *quickReader) push(first int, key, value *Node) {
	if key.Value == "<<" || len(key.Value) > quickMaxColumn || len(q.stack)-first > quickMaxKeys {
		q.giveUp()
	}
	for _, pair := range q.stack[first:] {
		if pair.Key.Value == key.Value {
			q.giveUp()
		}
	}
	q.stack = append(q.stack, Pair{key, value})
}

func (q *quickReader) close(node *Node, first int) *Node {
	node.pairs, q.stack = append([]Pair{}, q.stack[first:]...), q.stack[:first]
	return node
}

func (q *quickReader) sequence(indent int) *Node {
	node := q.node(List, Plain)
	for q.indent() == indent && q.atDash() {
		q.at++
		if q.skip(); q.indent() <= indent {
			return q.giveUp()
		}
		node.items = append(node.items, q.block(indent))
	}
	if q.indent() > indent {
		return q.giveUp()
	}
	return node
}

// inline reads a scalar or a flow collection, and moves on to the next line with content.
func (q *quickReader) inline(parent int) *Node {
	switch q.peek(0) {
	case '|', '>':
		return q.blockScalar(parent)
	case '[', '{', '"', '\'':
		defer q.endLine()
		return q.flow(parent)
	default:
		return q.plainLines(parent)
	}
}

func (q *quickReader) flow(parent int) *Node {
	var closer byte
	var node *Node
	switch q.peek(0) {
	case '[':
		closer, node = ']', q.node(List, Flow)
	case '{':
		closer, node = '}', q.node(Map, Flow)
	default:
		return q.word(true)
	}
	q.depth++
	defer func() { q.depth-- }()
	first := len(q.stack)
	for q.step(1, parent); q.peek(0) != closer && !q.gaveUp; {
		if closer == ']' {
			node.items = append(node.items, q.flow(parent))
		} else if key := q.word(true); q.peek(0) == ':' && q.blankAt(1) {
			q.step(1, parent)
			q.push(first, key, q.flow(parent))
		} else {
			return q.giveUp()
		}
		if q.step(0, parent); q.peek(0) == ',' {
			q.step(1, parent)
		} else if q.peek(0) != closer {
			return q.giveUp()
		}
	}
	q.at = min(q.at+1, len(q.text))
	return q.close(node, first)
}

// step passes punctuation and the blanks after it, inside a flow collection.
func (q *quickReader) step(bytes, parent int) {
	if q.at = min(q.at+bytes, len(q.text)); q.skip() && q.indent() <= parent {
		q.giveUp()
	}
}

func mayBeTyped(text string) bool {
	return text != "" && strings.IndexByte("+-.0123456789~", text[0]) >= 0 ||
		len(text) <= len("false") && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false") || strings.EqualFold(text, "null"))
}

func (q *quickReader) fill(node *Node, text string) *Node {
	tag := "!!str"
	if node.Style == Plain && mayBeTyped(text) {
		tag = (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).ShortTag()
	}
	q.scalar(node, text, tag)
	return node
}
