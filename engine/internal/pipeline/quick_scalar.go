package pipeline

import "strings"

// plainLength measures the unquoted text that starts here, up to the end of its
// line, a comment or a key's colon. It is 0 where no such text can start.
func (q *quickReader) plainLength(inFlow bool) int {
	if c := q.peek(0); strings.IndexByte("?:,[]{}#&*!|>'\"%@`\n", c) >= 0 || q.atDash() {
		return 0
	}
	length := 0
	for i := 0; ; i++ {
		switch c := q.peek(i); c {
		case ' ':
			if q.peek(i+1) == '#' {
				return length
			}
			continue
		case '\n':
			return length
		case ':':
			if inFlow || q.blankAt(i+1) {
				return length
			}
		case ',', '[', ']', '{', '}', '?':
			if inFlow {
				return length
			}
		}
		length = i + 1
	}
}

// word reads a scalar that ends on its line.
func (q *quickReader) word(inFlow bool) *Node {
	switch quote := q.peek(0); quote {
	case '"':
		node := q.node(String, DoubleQuoted)
		text, _, closed := strings.Cut(q.text[min(q.at+1, len(q.text)):], `"`)
		if !closed || strings.ContainsAny(text, "\\\n") {
			return q.giveUp()
		}
		q.at += len(text) + 2
		return q.fill(node, text)
	case '\'':
		node, end := q.node(String, SingleQuoted), 1
		for ; q.peek(end) != '\'' || q.peek(end+1) == '\''; end++ {
			if q.peek(end) == '\n' {
				return q.giveUp()
			} else if q.peek(end) == '\'' {
				end++
			}
		}
		text := q.text[q.at+1 : q.at+end]
		q.at += end + 1
		return q.fill(node, strings.ReplaceAll(text, "''", "'"))
	default:
		node := q.node(String, Plain)
		return q.fill(node, q.plain(inFlow))
	}
}

func (q *quickReader) plain(inFlow bool) string {
	length := q.plainLength(inFlow)
	if length == 0 || q.text[q.at:q.at+length] == "-" {
		q.giveUp()
		return ""
	}
	q.at += length
	return q.text[q.at-length : q.at]
}

// plainLines reads unquoted text, which goes on over the lines that are deeper than its parent.
func (q *quickReader) plainLines(parent int) *Node {
	node := q.node(String, Plain)
	text := q.plain(false)
	for lines := 0; ; lines++ {
		line, commented := q.line, strings.Contains(q.restOfLine(), "#")
		if q.endLine(); q.indent() <= parent {
			return q.fill(node, text)
		}
		if commented || q.line != line+1 || lines > quickMaxKeys {
			return q.giveUp()
		}
		text += " " + q.plain(false)
	}
}

// blockScalar reads the text under |, |-, > or >-.
func (q *quickReader) blockScalar(parent int) *Node {
	node, folded, strip := q.node(String, Block), q.peek(0) == '>', q.peek(1) == '-'
	header := q.restOfLine()
	if marks, _, _ := strings.Cut(header, " #"); q.gaveUp || strings.TrimRight(strings.TrimPrefix(marks[1:], "-"), " ") != "" {
		return q.giveUp()
	}
	q.at += len(header)
	text := q.scratch[:0]
	indent, breaks, previous := -1, 0, ""
	for q.at < len(q.text) {
		line, _, ended := strings.Cut(q.text[q.at+1:], "\n")
		depth := len(line) - len(strings.TrimLeft(line, " "))
		if indent < 0 {
			indent = depth
		}
		blank := depth == len(line)
		if indent <= parent || blank && (depth > indent || previous == "") || !blank && !ended {
			return q.giveUp()
		}
		if !blank && depth < indent {
			break
		}
		q.line, q.lineStart, q.at = q.line+1, q.at+1, q.at+1+len(line)
		if blank {
			breaks++
			continue
		}
		line = line[indent:]
		text = append(append(text, separator(previous, line, breaks, folded)...), line...)
		previous, breaks = line, 0
	}
	if previous == "" {
		return q.giveUp()
	}
	if !strip {
		text = append(text, '\n')
	}
	q.scratch = text
	q.skip()
	return q.fill(node, string(text))
}

// separator is what stands between two lines of a block that have some empty lines between them.
func separator(previous, next string, breaks int, folded bool) string {
	switch {
	case previous == "":
		return ""
	case !folded || previous[0] == ' ' || next[0] == ' ':
		return strings.Repeat("\n", breaks+1)
	case breaks == 0:
		return " "
	default:
		return strings.Repeat("\n", breaks)
	}
}
