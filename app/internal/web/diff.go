package web

import (
	"cmp"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

const maxDiffLines = 3000

type diffView struct {
	Files []diffFile
	// Raw is set in place of Files for a patch that cannot be read.
	Raw string
	// Omitted counts the lines beyond what a page shows.
	Omitted int
}

type diffFile struct {
	Name, Note     string
	Added, Deleted int64
	Lines          []diffLine
}

type diffLine struct {
	// Kind is hunk, add, del or same.
	Kind     string
	Old, New int64
	Pieces   []piece
}

func parseDiff(patch string) (view diffView) {
	parsed, _, err := gitdiff.Parse(strings.NewReader(patch))
	if err != nil || len(parsed) == 0 {
		lines := strings.SplitAfter(patch, "\n")
		shown := min(len(lines), maxDiffLines)
		return diffView{Raw: visible(strings.Join(lines[:shown], "")), Omitted: len(lines) - shown}
	}
	room := maxDiffLines
	for _, f := range parsed {
		file := diffFile{Name: visible(cmp.Or(f.NewName, f.OldName)), Note: visible(fileNote(f))}
		for _, hunk := range f.TextFragments {
			file.Added, file.Deleted = file.Added+hunk.LinesAdded, file.Deleted+hunk.LinesDeleted
			file.Lines = append(file.Lines, hunkLines(hunk)...)
		}
		shown := min(room, len(file.Lines))
		view.Omitted, room, file.Lines = view.Omitted+len(file.Lines)-shown, room-shown, file.Lines[:shown]
		view.Files = append(view.Files, file)
	}
	return view
}

func fileNote(f *gitdiff.File) string {
	const linkMode, executable = 0o120000, 0o111
	var notes []string
	note := func(applies bool, text string) {
		if applies {
			notes = append(notes, text)
		}
	}
	note(f.IsNew, "new")
	note(f.IsDelete, "deleted")
	note(f.IsRename, "was "+f.OldName)
	note(f.IsCopy, "copy of "+f.OldName)
	note(f.IsBinary, "binary, not shown")
	note(cmp.Or(f.NewMode, f.OldMode) == linkMode, "symbolic link")
	note(f.NewMode&executable != 0 && f.OldMode&executable == 0, "made executable")
	note(f.NewMode != 0 && f.NewMode&executable == 0 && f.OldMode&executable != 0, "no longer executable")
	return strings.Join(notes, ", ")
}

func hunkLines(hunk *gitdiff.TextFragment) []diffLine {
	lines := []diffLine{{Kind: "hunk", Pieces: []piece{{Text: visible(hunk.Header())}}}}
	oldNumber, newNumber := hunk.OldPosition, hunk.NewPosition
	// Each added line is compared with the oldest deleted one before it that has no partner yet.
	var unpaired []int
	for _, l := range hunk.Lines {
		line := diffLine{Kind: "same", Pieces: []piece{{Text: visible(strings.TrimSuffix(strings.TrimSuffix(l.Line, "\n"), "\r"))}}}
		if l.Old() {
			line.Old, oldNumber = oldNumber, oldNumber+1
		}
		if l.New() {
			line.New, newNumber = newNumber, newNumber+1
		}
		switch l.Op {
		case gitdiff.OpDelete:
			line.Kind, unpaired = "del", append(unpaired, len(lines))
		case gitdiff.OpAdd:
			line.Kind = "add"
			if len(unpaired) > 0 {
				partner := &lines[unpaired[0]]
				partner.Pieces, line.Pieces = markChange(partner.Pieces[0].Text, line.Pieces[0].Text)
				unpaired = unpaired[1:]
			}
		default:
			unpaired = nil
		}
		lines = append(lines, line)
	}
	return lines
}

// markChange marks what lies between the start and the end that two lines share.
func markChange(before, after string) (deleted, added []piece) {
	a, b := []rune(before), []rune(after)
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	split := func(line []rune) []piece {
		return []piece{{Text: string(line[:start])}, {string(line[start : len(line)-end]), start+end > 0}, {Text: string(line[len(line)-end:])}}
	}
	return split(a), split(b)
}
