package markdown

import (
	"fmt"
	"strings"
)

const (
	// GitHub takes 65,535 characters. The rest is room for [WithNotes].
	maxDocumentBytes = 55000
	maxNotes         = 5
	maxListItems     = 15
)

// document is a series of parts, each kept whole or left out, so that a cut
// never falls inside a fence. Writers add the most important parts first.
type document struct {
	text    strings.Builder
	omitted int
}

// add joins paragraphs into one part.
func (d *document) add(paragraphs ...string) {
	part := paragraphsOf(paragraphs...)
	switch {
	case part == "":
	case d.text.Len()+len(part) > maxDocumentBytes:
		d.omitted++
	default:
		d.text.WriteString(part + "\n\n")
	}
}

func (d *document) String() string {
	if d.omitted == 0 {
		return strings.TrimRight(d.text.String(), "\n")
	}
	return d.text.String() + fmt.Sprintf("_%s did not fit GitHub's size limit. The command line shows everything._", Count(d.omitted, "more item"))
}

func paragraphsOf(paragraphs ...string) string {
	var kept []string
	for _, paragraph := range paragraphs {
		if paragraph != "" {
			kept = append(kept, paragraph)
		}
	}
	return strings.Join(kept, "\n\n")
}

// list returns the first items as a list, and counts the rest.
func list[T any](items []T, line func(T) string) string {
	return listUpTo(maxListItems, items, line)
}

func listUpTo[T any](limit int, items []T, line func(T) string) string {
	var lines []string
	for _, item := range items[:min(len(items), limit)] {
		lines = append(lines, "- "+line(item))
	}
	if rest := len(items) - limit; rest > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", rest))
	}
	return strings.Join(lines, "\n")
}

// section returns a body under a heading, or nothing if the body is empty.
func section(heading, body string) string {
	if body == "" {
		return ""
	}
	return paragraphsOf("### "+heading, body)
}

// folded returns a body that opens on a click, or nothing if it is empty.
func folded(summary, body string) string {
	if body == "" {
		return ""
	}
	return paragraphsOf("<details><summary>"+summary+"</summary>", body, "</details>")
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return "**" + label + ":** " + text
}

// WithNotes puts a few plain-text remarks above a summary.
func WithNotes(summary string, notes ...string) string {
	var quoted []string
	for _, note := range notes[:min(len(notes), maxNotes)] {
		if note != "" {
			quoted = append(quoted, "> "+sentence(note))
		}
	}
	return paragraphsOf(paragraphsOf(quoted...), summary)
}
