// Package edit changes a few bytes of a pipeline's file, and keeps all the others.
package edit

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxFixBytes keeps a fix short enough to read as a suggestion.
const maxFixBytes = 4 << 10

// Edit replaces bytes of a file's text. The zero edit means that there is no safe one.
type Edit struct {
	file       *pipeline.File
	start, end int
	text       string
}

// Fix turns edits that do not overlap into one fix of whole lines. It is nil if any of them is zero.
func Fix(edits ...Edit) *record.Fix {
	if len(edits) == 2 && edits[1].start < edits[0].start {
		edits[0], edits[1] = edits[1], edits[0]
	}
	for _, e := range edits {
		if e.file == nil {
			return nil
		}
	}
	file := edits[0].file
	at, end := strings.LastIndexByte(file.Text[:edits[0].start], '\n')+1, edits[len(edits)-1].end
	rest, _, _ := strings.Cut(file.Text[end:], "\n")
	if end+len(rest)-at > maxFixBytes {
		return nil
	}
	fix := &record.Fix{Line: file.PosOf(at).Line}
	for _, e := range edits {
		fix.Text += file.Text[at:e.start] + e.text
		at = e.end
	}
	fix.Text, fix.EndLine = fix.Text+rest, file.PosOf(at).Line
	return fix
}

// ReplaceText changes text that stands, exactly so, at a place.
func ReplaceText(at pipeline.Pos, old, text string) Edit {
	start := at.Offset()
	if !strings.HasPrefix(at.File.Text[start:], old) {
		return Edit{}
	}
	return Edit{at.File, start, start + len(old), text}
}

// ReplaceValue changes a scalar that is written on one line, keeping its quotes.
func ReplaceValue(node *pipeline.Node, text string) Edit {
	if node.Anchored || node.Style == pipeline.Derived {
		return Edit{}
	}
	return ReplaceText(node.PosAt(0), node.Value, text)
}

// AddBefore puts lines in front of a key of a block mapping, at its depth.
func AddBefore(mapping, key *pipeline.Node, lines ...string) Edit {
	if key == nil || mapping.Style != pipeline.Plain || key.Line < mapping.Line {
		return Edit{}
	}
	next, start := "\n"+strings.Repeat(" ", key.Column-1), key.Offset()
	return Edit{key.File, start, start, strings.Join(lines, next) + next}
}

// AddAfter puts lines after an entry of a block mapping that is written on one line.
func AddAfter(mapping *pipeline.Node, entry pipeline.Pair, lines ...string) Edit {
	key, value := entry.Key, entry.Value
	if key == nil || mapping.Style != pipeline.Plain || key.Line < mapping.Line || !value.IsScalar() ||
		value.Line != key.Line || !strings.Contains(key.File.Line(key.Line), value.Value) {
		return Edit{}
	}
	end := pipeline.Pos{File: key.File, Line: key.Line, Column: 1}.Offset() + len(key.File.Line(key.Line))
	next := "\n" + strings.Repeat(" ", key.Column-1)
	return Edit{key.File, end, end, next + strings.Join(lines, next)}
}

// AddInto adds an entry to the mapping under a key, such as `with`. Where there
// is none, one is made next to the entry named by beside.
func AddInto(owner *pipeline.Node, key, beside, entry string) Edit {
	existing := owner.Entry(key)
	switch {
	case existing.Key == nil && beside == "run":
		return AddBefore(owner, owner.Entry(beside).Key, key+":", "  "+entry)
	case existing.Key == nil:
		return AddAfter(owner, owner.Entry(beside), key+":", "  "+entry)
	case existing.Value.Anchored || len(existing.Value.Pairs()) == 0:
		return Edit{}
	default:
		return AddBefore(existing.Value, existing.Value.Pairs()[0].Key, entry)
	}
}

// ReplaceSpan changes the bytes of a scalar's Value from start to end, which may span lines.
// Both must follow a character that is written as it reads.
func ReplaceSpan(node *pipeline.Node, start, end int, text string) Edit {
	after := func(offset int) (*pipeline.File, int) {
		at, last := node.PosAt(offset-1), node.Value[offset-1]
		quoted := node.Style == pipeline.SingleQuoted || node.Style == pipeline.DoubleQuoted
		if last <= ' ' || last > '~' || quoted && strings.ContainsRune(`'"\`, rune(last)) || !strings.HasPrefix(at.File.Text[at.Offset():], string(last)) {
			return nil, 0
		}
		return at.File, at.Offset() + 1
	}
	if node.Anchored || start < 1 || end < start || end > len(node.Value) {
		return Edit{}
	}
	file, from := after(start)
	if same, to := after(end); file != nil && same == file {
		return Edit{file, from, to, text}
	}
	return Edit{}
}

// Remove takes out an entry of a block mapping that is written on one line, and is not its only one.
func Remove(mapping *pipeline.Node, key string) Edit {
	entry, pairs := mapping.Entry(key), mapping.Pairs()
	line := AddAfter(mapping, entry)
	if line.file == nil || entry.Value.Anchored || len(pairs) < 2 {
		return Edit{}
	}
	start := pipeline.Pos{File: line.file, Line: entry.Key.Line, Column: 1}.Offset()
	if strings.TrimSpace(line.file.Text[start:entry.Key.Offset()]) == "" {
		return Edit{line.file, start - 1, line.end, ""}
	}
	// It shares its line with a list's dash, which the next entry takes over.
	if next := pairs[1].Key; next.Line > entry.Key.Line && strings.TrimSpace(line.file.Text[line.end:next.Offset()]) == "" {
		return Edit{line.file, entry.Key.Offset(), next.Offset(), ""}
	}
	return Edit{}
}

// Prepend puts a new first item into a list. An item of several lines needs a block list.
func Prepend(list *pipeline.Node, lines ...string) Edit {
	if !list.Is(pipeline.List) || list.Anchored || len(list.Items()) == 0 {
		return Edit{}
	}
	first := list.Items()[0]
	start := first.Offset()
	dash := first.File.Text[strings.LastIndexByte(first.File.Text[:start], '\n')+1 : start]
	switch {
	case first.Anchored:
		return Edit{}
	case list.Style == pipeline.Flow && len(lines) == 1:
		return Edit{first.File, start, start, lines[0] + ", "}
	case list.Style != pipeline.Flow && strings.TrimSpace(dash) == "-":
		return Edit{first.File, start, start, strings.Join(lines, "\n"+strings.Repeat(" ", len(dash))) + "\n" + dash}
	default:
		return Edit{}
	}
}
