package pipeline

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// PosAt returns the place in the file of a byte of a scalar's Value, whatever
// quoting, folding or indentation lies between the two.
func (n *Node) PosAt(offset int) Pos {
	if !n.IsScalar() {
		return n.Pos
	}
	for i, part := range n.items {
		if offset <= len(part.Value) || i == len(n.items)-1 {
			return part.PosAt(offset)
		}
		offset -= len(part.Value) + 1
	}
	if n.template != nil {
		return n.template.PosOfLine(1 + strings.Count(n.Value[:max(0, min(offset, len(n.Value)))], "\n"))
	}
	if n.Style == Derived {
		return n.Pos
	}
	return n.File.PosOf(n.sourceOffset(offset))
}

// PosOfLine returns the place in the file of a line of a scalar's Value, counted from 1.
func (n *Node) PosOfLine(line int) Pos {
	offset := 0
	for text := range strings.Lines(n.Value) {
		if line--; line <= 0 {
			break
		}
		offset += len(text)
	}
	return n.PosAt(offset)
}

// sourceOffset relies on YAML changing only blanks, apart from escapes: the nth
// visible character of the value is the nth visible character of its source.
func (n *Node) sourceOffset(offset int) int {
	visible := 0
	for _, r := range n.Value[:max(0, min(offset, len(n.Value)))] {
		if !isBlank(r) {
			visible++
		}
	}
	text := n.File.Text
	at := n.contentStart()
	for at < len(text) {
		r, size := n.sourceRune(text[at:])
		if !isBlank(r) {
			if visible == 0 {
				break
			}
			visible--
		}
		at += size
	}
	return at
}

func isBlank(r rune) bool { return r == ' ' || r == '\t' || r == '\n' || r == '\r' }

// contentStart skips an anchor, a tag, and an opening quote or a block's header.
func (n *Node) contentStart() int {
	text := n.File.Text
	rest := text[n.Offset():]
	for rest != "" && strings.ContainsRune("&!#", rune(rest[0])) {
		stop := " \t\n"
		if rest[0] == '#' {
			stop = "\n"
		}
		end := strings.IndexAny(rest, stop)
		if end < 0 {
			return len(text)
		}
		rest = strings.TrimLeft(rest[end:], " \t\n")
	}
	switch n.Style {
	case Block:
		_, rest, _ = strings.Cut(rest, "\n")
	case SingleQuoted, DoubleQuoted:
		rest = rest[min(1, len(rest)):]
	}
	return len(text) - len(rest)
}

// sourceRune reads one character of the value from its source, undoing an escape.
func (n *Node) sourceRune(source string) (r rune, size int) {
	switch {
	case n.Style == SingleQuoted && strings.HasPrefix(source, "''"):
		return '\'', 2
	case n.Style == DoubleQuoted && source[0] == '\\' && len(source) > 1:
		if r, _, tail, err := strconv.UnquoteChar(source, '"'); err == nil {
			return r, len(source) - len(tail)
		}
		return rune(source[1]), 2
	}
	return utf8.DecodeRuneInString(source)
}
