package rules

import (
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

// ignores answers which findings the comments of one file hide, at a cost that grows only with the depth of a line.
type ignores struct {
	file *pipeline.File
	// parents holds the line that each line is nested under, or 0.
	parents []int
	// onLine holds each comment's own line. inBlock also holds every line that a comment of zizmor's is nested under.
	onLine, inBlock map[ruleAt]bool
}

type ruleAt struct {
	rule string
	line int
}

func ignoresIn(file *pipeline.File) *ignores {
	all := &ignores{file: file, onLine: map[ruleAt]bool{}, inBlock: map[ruleAt]bool{}}
	comments := ignoreComments(file)
	if len(comments) > 0 {
		all.parents = parentLines(file)
	}
	for _, c := range comments {
		for _, rule := range c.rules {
			all.onLine[ruleAt{rule, c.line}] = true
			for line := c.line; c.zizmor && line > 0 && !all.inBlock[ruleAt{rule, line}]; line = all.parent(line) {
				all.inBlock[ruleAt{rule, line}] = true
			}
		}
	}
	return all
}

func (all *ignores) parent(line int) int {
	if line < 0 || line >= len(all.parents) {
		return 0
	}
	return all.parents[line]
}

// covers holds for a comment on a line, or on one that it is nested under.
func (all *ignores) covers(rule string, line int) bool {
	for ; line > 0; line = all.parent(line) {
		if all.onLine[ruleAt{rule, line}] {
			return true
		}
	}
	return false
}

// hides also heeds zizmor's comments, which may stand anywhere in the same step or block.
func (all *ignores) hides(o *occurrence) bool {
	block := o.stepLine
	if block == 0 {
		block = all.parent(o.Line)
		if block == 0 || strings.HasPrefix(all.file.Line(block), "jobs:") || strings.HasPrefix(all.file.Line(block), "updates:") {
			block = o.Line
		}
	}
	return all.covers(o.Rule, o.Line) || all.inBlock[ruleAt{o.Rule, block}]
}

// Ignored reports whether an ignore comment hides a rule at a place. Findings
// that experiments make heed the same comments as the audit's.
func Ignored(rule string, at pipeline.Pos) bool { return ignoresIn(at.File).covers(rule, at.Line) }

func parentLines(file *pipeline.File) []int {
	type opened struct{ line, indent int }
	parents, open := make([]int, file.LineCount()+1), []opened{{0, -1}}
	for line := 1; line < len(parents); line++ {
		indent := indentOf(file.Line(line))
		for indent >= 0 && open[len(open)-1].indent >= indent {
			open = open[:len(open)-1]
		}
		parents[line] = open[len(open)-1].line
		if indent >= 0 {
			open = append(open, opened{line, indent})
		}
	}
	return parents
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
