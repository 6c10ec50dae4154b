package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// ignoreComment is `# pipeproof: ignore[a, b]`, or zizmor's comment of the same form.
type ignoreComment struct {
	// line is the one that it ends, or else the next that is not a comment.
	line   int
	rules  []string
	zizmor bool
}

func ignoreComments(file *pipeline.File) []ignoreComment {
	if !strings.Contains(file.Text, "ignore[") {
		return nil
	}
	var comments []ignoreComment
	for n := 1; n <= file.LineCount(); n++ {
		parts := strings.Split(file.Line(n), "ignore[")
		for i, rest := range parts[1:] {
			before := strings.TrimRight(parts[i], " ")
			list, _, closed := strings.Cut(rest, "]")
			zizmor := strings.HasSuffix(before, "zizmor:")
			commented := strings.Contains(parts[0], "#") || strings.Contains(parts[0], "//")
			isForAnotherTool := !zizmor && !strings.HasSuffix(before, "pipeproof:")
			if !closed || !commented || isForAnotherTool {
				continue
			}
			line := n
			for line < min(file.LineCount(), n+maxCommentLines) && indentOf(file.Line(line)) < 0 {
				line++
			}
			comments = append(comments, ignoreComment{line, strings.Fields(strings.ReplaceAll(list, ",", " ")), zizmor})
		}
	}
	return comments
}

// maxCommentLines is how far above its line a comment may stand.
const maxCommentLines = 20

// ignoredBy holds for a comment on the finding's line, or on a line that it is
// nested under. zizmor's comments may stand anywhere in the same step or block.
func (o *occurrence) ignoredBy(c ignoreComment) bool {
	if !slices.Contains(c.rules, o.Rule) {
		return false
	}
	if nestedUnder(o.file, o.Line, c.line) {
		return true
	}
	block := o.stepLine
	if block == 0 {
		block = parentLine(o.file, o.Line)
		if block == 0 || strings.HasPrefix(o.file.Line(block), "jobs:") || strings.HasPrefix(o.file.Line(block), "updates:") {
			block = o.Line
		}
	}
	return c.zizmor && nestedUnder(o.file, c.line, block)
}

// nestedUnder reports whether a line is the head, or part of the block that the head opens.
func nestedUnder(file *pipeline.File, line, head int) bool {
	for line > head {
		line = parentLine(file, line)
	}
	return line == head
}

func parentLine(file *pipeline.File, line int) int {
	indent := indentOf(file.Line(line))
	for line--; line > 0; line-- {
		if above := indentOf(file.Line(line)); above >= 0 && (above < indent || indent < 0) {
			break
		}
	}
	return line
}

// indentOf is -1 for a line that is blank or a comment. A list's item counts as
// a little deeper than its dash, since it may stand level with its key.
func indentOf(line string) int {
	text := strings.TrimLeft(line, " \t")
	if text == "" || text[0] == '#' || strings.HasPrefix(text, "//") {
		return -1
	}
	if strings.HasPrefix(text, "- ") {
		return len(line) - len(text) + 1
	}
	return len(line) - len(text)
}
