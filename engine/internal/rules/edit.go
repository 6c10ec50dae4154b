package rules

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxFixBytes keeps a fix short enough to read as a suggestion.
const maxFixBytes = 4 << 10

// edit replaces bytes of a file's text. The zero edit means that there is no safe one.
type edit struct {
	file       *pipeline.File
	start, end int
	text       string
}

// fixOf turns edits that do not overlap into one fix of whole lines. It is nil if any of them is zero.
func fixOf(edits ...edit) *record.Fix {
	if len(edits) == 2 && edits[1].start < edits[0].start {
		edits[0], edits[1] = edits[1], edits[0]
	}
	for _, e := range edits {
		if e.file == nil {
			return nil
		}
	}
	file := edits[0].file
	if edits[len(edits)-1].end-edits[0].start > maxFixBytes {
		return nil
	}
	at := strings.LastIndexByte(file.Text[:edits[0].start], '\n') + 1
	fix := &record.Fix{Line: file.PosOf(at).Line}
	for _, e := range edits {
		fix.Text += file.Text[at:e.start] + e.text
		at = e.end
	}
	rest, _, _ := strings.Cut(file.Text[at:], "\n")
	fix.Text, fix.EndLine = fix.Text+rest, file.PosOf(at).Line
	return fix
}

// replaceText changes text that stands, exactly so, at a place.
func replaceText(at pipeline.Pos, old, text string) edit {
	start := at.Offset()
	if !strings.HasPrefix(at.File.Text[start:], old) {
		return edit{}
	}
	return edit{at.File, start, start + len(old), text}
}

// replaceValue changes a scalar that is written on one line, keeping its quotes.
func replaceValue(node *pipeline.Node, text string) edit {
	if node.Anchored || node.Style == pipeline.Derived {
		return edit{}
	}
	return replaceText(node.PosAt(0), node.Value, text)
}

// addBefore puts lines in front of a key of a block mapping, at its depth.
func addBefore(mapping, key *pipeline.Node, lines ...string) edit {
	if key == nil || mapping.Style != pipeline.Plain || key.Line < mapping.Line {
		return edit{}
	}
	next, start := "\n"+strings.Repeat(" ", key.Column-1), key.Offset()
	return edit{key.File, start, start, strings.Join(lines, next) + next}
}

// addAfter puts lines after an entry of a block mapping that is written on one line.
func addAfter(mapping *pipeline.Node, entry pipeline.Pair, lines ...string) edit {
	key, value := entry.Key, entry.Value
	if key == nil || mapping.Style != pipeline.Plain || key.Line < mapping.Line || !value.IsScalar() ||
		value.Line != key.Line || !strings.Contains(key.File.Line(key.Line), value.Value) {
		return edit{}
	}
	end := pipeline.Pos{File: key.File, Line: key.Line, Column: 1}.Offset() + len(key.File.Line(key.Line))
	next := "\n" + strings.Repeat(" ", key.Column-1)
	return edit{key.File, end, end, next + strings.Join(lines, next)}
}

// addInto adds an entry to the mapping under a key, such as `with`. Where there
// is none, one is made next to the entry named by beside.
func addInto(owner *pipeline.Node, key, beside, entry string) edit {
	existing := owner.Entry(key)
	switch {
	case existing.Key == nil && beside == "run":
		return addBefore(owner, owner.Entry(beside).Key, key+":", "  "+entry)
	case existing.Key == nil:
		return addAfter(owner, owner.Entry(beside), key+":", "  "+entry)
	case existing.Value.Anchored || len(existing.Value.Pairs()) == 0:
		return edit{}
	default:
		return addBefore(existing.Value, existing.Value.Pairs()[0].Key, entry)
	}
}
