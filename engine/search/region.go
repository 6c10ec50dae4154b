package search

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// A part is the text inside a region, or with no name the text between two, with the lines that mark them.
type part struct{ region, text string }

// marker reads a comment line that begins or ends a region.
func marker(line string) (word, name string) {
	lead, rest, found := strings.Cut(line, "pipeproof:")
	lead = strings.TrimSpace(strings.TrimPrefix(lead, "\ufeff"))
	if !found || lead == "" || strings.ContainsFunc(lead, func(r rune) bool { return unicode.IsLetter(r) || strings.ContainsRune("`\"=", r) }) {
		return "", ""
	}
	words := append(strings.Fields(rest), "", "")
	switch {
	case words[0] == "begin" && strings.ContainsFunc(words[1], func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
		return "begin", words[1]
	case words[0] == "begin" || words[0] == "end":
		return words[0], ""
	}
	return "", ""
}

// splitRegions cuts a text into parts that add up to it. Its error starts with a line number.
func splitRegions(text string) ([]part, error) {
	var parts []part
	open, start, at, number, began := "", 0, 0, 0, 0
	for line := range strings.Lines(text) {
		number++
		switch word, name := marker(line); {
		case word == "begin" && open != "":
			return nil, fmt.Errorf("%d: a region begins inside the region %s", number, open)
		case word == "begin" && name == "":
			return nil, fmt.Errorf("%d: `pipeproof:begin` needs a name after it", number)
		case word == "begin" && slices.ContainsFunc(parts, func(p part) bool { return p.region == name }):
			return nil, fmt.Errorf("%d: there are two regions called %s", number, name)
		case word == "begin":
			parts = append(parts, part{text: text[start : at+len(line)]})
			open, start, began = name, at+len(line), number
		case word == "end" && open == "":
			return nil, fmt.Errorf("%d: `pipeproof:end` ends no region", number)
		case word == "end":
			parts = append(parts, part{open, text[start:at]})
			open, start = "", at
		}
		at += len(line)
	}
	if open != "" {
		return nil, fmt.Errorf("%d: the region %s has no `pipeproof:end`", began, open)
	}
	return append(parts, part{text: text[start:]}), nil
}

// sameOutside reports whether two texts differ only inside these regions.
func sameOutside(before, after string, regions []string) bool {
	old, _ := splitRegions(before)
	now, err := splitRegions(after)
	return err == nil && slices.EqualFunc(old, now, func(a, b part) bool {
		return a.region == b.region && (a.text == b.text || slices.Contains(regions, a.region))
	})
}

// replaceRegion puts a body in a region, with the file's own line ends. Models
// often send the marks, or the whole file, along with it; those are dropped.
func replaceRegion(text, region, body string) (string, bool) {
	if sent, err := splitRegions(body); err == nil {
		if i := slices.IndexFunc(sent, func(p part) bool { return p.region == region }); i >= 0 {
			body = sent[i].text
		}
	}
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += "\n"
	}
	parts, _ := splitRegions(text)
	i := slices.IndexFunc(parts, func(p part) bool { return p.region == region })
	if i < 0 {
		return "", false
	}
	parts[i].text = withLineEndsOf(parts[i-1].text, body)
	var whole strings.Builder
	for _, p := range parts {
		whole.WriteString(p.text)
	}
	return whole.String(), true
}

func withLineEndsOf(file, text string) string {
	if first, _, _ := strings.Cut(file, "\n"); strings.HasSuffix(first, "\r") {
		return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
	}
	return text
}

// fencedBlocks returns the text of each closed block of code in a reply.
func fencedBlocks(reply string) (blocks []string) {
	var fence string
	var block strings.Builder
	for line := range strings.Lines(reply) {
		trimmed := strings.TrimSpace(line)
		ticks := trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, "`"))]
		switch {
		case fence == "" && len(ticks) >= 3 && !strings.Contains(trimmed[len(ticks):], "`"):
			fence = ticks
		case fence != "" && trimmed == ticks && len(ticks) >= len(fence):
			blocks, fence = append(blocks, block.String()), ""
			block.Reset()
		case fence != "":
			block.WriteString(line)
		}
	}
	return blocks
}
