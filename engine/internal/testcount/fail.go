package testcount

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// An edit puts a text in place of some bytes of a file.
type edit struct {
	start, end int
	text       string
}

// MakeFail returns a file in which some of its tests fail if they really run, which is after any guard that skips
// them. The file still builds and lints. Tests of other files, and those with no body, are passed over.
func MakeFail(name, text string, tests []Test) string {
	wanted := map[string]bool{}
	for _, test := range tests {
		if test.File == name {
			wanted[test.Name] = true
		}
	}
	var edits []edit
	for _, d := range declarations(name, text) {
		if wanted[d.Name] && d.body != nil {
			edits = append(edits, d.setUp...)
			edits = append(edits, d.failingEdits(text)...)
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	lineEnd := "\n"
	if strings.Contains(text, "\r\n") {
		lineEnd = "\r\n"
	}
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(text[done:max(e.start, done)])
		out.WriteString(strings.ReplaceAll(e.text, "\n", lineEnd))
		done = max(e.end, done)
	}
	return out.String() + text[done:]
}

func (d declaration) failingEdits(text string) []edit {
	defect := ecosystem.OfSource(d.File).Language.Defect
	if !d.body.Is("block", "statement_block") {
		return failExpression(d.body, defect)
	}
	failure := d.failure
	if failure == "" {
		failure = defect.Statement + semicolon(defect, text)
	}
	statements := d.body.Parts()
	if d.failsAtItsEnd() {
		d.guard = statements[len(statements)-1]
	}
	hasBraces := strings.HasPrefix(d.body.Text, "{") && strings.HasSuffix(d.body.Text, "}")
	if len(statements) > 0 && startsLine(text, statements[0]) {
		return []edit{d.amongStatements(text, failure)}
	}
	if !hasBraces {
		return []edit{{d.body.Start, d.body.Start, failure + "; "}}
	}
	// The body is empty, or shares a line with its brace. A formatter wants a line for each statement.
	outer := indentAt(text, d.body.Start)
	inner := outer + indentUnit(d.File, text)
	inside := strings.TrimSpace(d.body.Text[1 : len(d.body.Text)-1])
	lines := []string{indented(failure, inner), strings.ReplaceAll(inside, "\r\n", "\n")}
	if inside == "" {
		lines = lines[:1]
	} else if d.guard != nil && d.guard == statements[len(statements)-1] {
		slices.Reverse(lines)
	}
	return []edit{{d.body.Start, d.body.End(), "{\n" + inner + strings.Join(lines, "\n"+inner) + "\n" + outer + "}"}}
}

// failsAtItsEnd holds for a test that may run with its failure ignored, as a todo does. If it failed
// sooner it would cover less code, and a threshold on coverage would seem to have noticed.
func (d declaration) failsAtItsEnd() bool {
	language, last := ecosystem.OfSource(d.File), d.body.Part(-1)
	mayRunAnyway := d.Mark.Kind == Disabled && (language == ecosystem.Node || language == ecosystem.Python)
	return mayRunAnyway && last != nil && !last.Is("return_statement")
}

// amongStatements puts the failure on lines of its own, after the guard or a docstring.
func (d declaration) amongStatements(text, failure string) edit {
	first := d.body.Part(0)
	indent := indentAt(text, first.Start)
	after := d.guard
	if after == nil && isDocstring(first) {
		after = first
	}
	if after == nil {
		return edit{first.Start, first.Start, indented(failure, indent) + "\n" + indent}
	}
	// A comment at the end of the guard's line stays there.
	end := after.End()
	if rest := strings.IndexAny(text[end:], "\r\n"); rest >= 0 && end+rest <= d.body.End() {
		end += rest
	}
	return edit{end, end, "\n" + indent + indented(failure, indent)}
}

// failExpression is for an arrow function with no block.
func failExpression(body *syntax.Node, defect ecosystem.Defect) []edit {
	if defect.Spares != nil && defect.Spares(body.Parent) {
		return []edit{{body.Start, body.Start, defect.Statement + " && ("}, {body.End(), body.End(), ")"}}
	}
	return []edit{{body.Start, body.Start, defect.Statement + " && "}}
}

func semicolon(defect ecosystem.Defect, text string) string {
	fileHasThem := strings.Contains(text, ";\n") || strings.Contains(text, ";\r\n")
	followsFile := defect.Semicolon == ecosystem.OptionalSemicolon && fileHasThem
	if defect.Semicolon == ecosystem.AlwaysSemicolon || followsFile {
		return ";"
	}
	return ""
}

func lineBefore(text string, at int) string {
	return text[strings.LastIndexByte(text[:at], '\n')+1 : at]
}

func startsLine(text string, n *syntax.Node) bool {
	return strings.TrimSpace(lineBefore(text, n.Start)) == ""
}

func indentAt(text string, at int) string {
	line := lineBefore(text, at)
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// indentUnit is one level of a file's indentation.
func indentUnit(name, text string) string {
	switch {
	case strings.Contains(text, "\n\t") || ecosystem.OfSource(name) == ecosystem.Go:
		return "\t"
	case strings.Count(text, "\n  ") > strings.Count(text, "\n   "):
		return "  "
	}
	return "    "
}

// indented indents all lines but the first.
func indented(lines, indent string) string { return strings.ReplaceAll(lines, "\n", "\n"+indent) }
