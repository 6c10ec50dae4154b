package template

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Complaint is what a compiler, a linter or an interpreter said of a line.
type Complaint struct {
	File string
	Line int
	// Message may have several lines.
	Message string
}

var (
	// The groups of these hold the name that is unknown.
	unknownName = lazy.Regexp(`undefined: (?:\w+\.)?(\w+)|\.(\w+) undefined|(?i:undefined (?:name|variable)|name) ['"\x60](\w+)['"\x60]|(\w+)'? is not defined|` +
		`has no (?:attribute|exported member(?: named)?) ['"](\w+)['"]|Property '(\w+)' does not exist|(\w+) is not a function|symbol: +\w+ (\w+)|` +
		`'(\w+)' undeclared|unknown field (\w+)|unexpected keyword argument ['"](\w+)`)
	meantName = lazy.Regexp(`(?i)(?:did you mean:?(?: to write)?|maybe) ['"\x60]([\w.]+)['"\x60]|but does have (?:field |method )?(\w+)`)
	unusedGo  = lazy.Regexp(`declared and not used: (\w+)|(\w+) declared (?:and|but) not used`)
	expected  = lazy.Regexp(`expected '([:;])'$|'([;)])' expected|unexpected newline in .*possibly missing (comma)`)
)

// Suggested lists the edits that a complaint asks for, the likeliest first. known holds names that the project defines elsewhere.
func Suggested(c Complaint, text string, known []string) []Edit {
	f := parse(c.File, text)
	f.score = 1
	start, end, found := lineSpan(text, c.Line)
	if !found {
		return nil
	}
	add := func(from, to int, with string) {
		f.edits = append(f.edits, Edit{File: c.File, Start: from, End: to, Line: c.Line, Text: with})
	}
	line := strings.TrimRight(text[start:end], " \t\r\n")
	if match := unknownName().FindStringSubmatch(c.Message); match != nil {
		wrong := cmp.Or(match[1:]...)
		for _, right := range f.respellings(wrong, c.Message, known) {
			if changed := replaceWord(line, wrong, right); changed != line {
				add(start, start+len(line), changed)
			}
		}
	}
	for first := range strings.Lines(c.Message) {
		if match := expected().FindStringSubmatch(strings.TrimSpace(first)); match != nil {
			add(start+len(line), start+len(line), strings.Replace(cmp.Or(match[1:]...), "comma", ",", 1))
		}
	}
	switch {
	case strings.Contains(c.Message, "no new variables on left side") && strings.Contains(line, ":="):
		add(start, start+len(line), strings.Replace(line, ":=", "=", 1))
	case strings.Contains(c.Message, "non-constant format string"):
		for call := range f.root.All(calls...) {
			if last := call.Child("arguments").Part(-1); call.Line == c.Line && last != nil && strings.HasSuffix(call.Child("function").Text, "f") {
				add(last.Start, last.Start, `"%s", `)
			}
		}
	case strings.Contains(c.Message, "redundant newline") && strings.Contains(line, `Println(`):
		add(start, start+len(line), strings.Replace(line, `\n")`, `")`, 1))
	}
	if match := wrongVerb().FindStringSubmatch(c.Message); match != nil {
		add(start, start+len(line), strings.Replace(line, match[1], cmp.Or(map[string]string{"int": "%d", "string": "%s"}[match[2]], "%v"), 1))
	}
	if match := unusedGo().FindStringSubmatch(c.Message); match != nil {
		f.dropVariable(cmp.Or(match[1:]...), c.Line)
	}
	if match := unusedName().FindStringSubmatch(c.Message); match != nil {
		f.edits = append(f.edits, f.withoutBinding(match[1], c.Line, false)...)
	}
	if code, _, found := strings.Cut(line, "# type: ignore"); found && strings.Contains(c.Message, `Unused "type: ignore`) {
		add(start+len(strings.TrimRight(code, " ")), start+len(line), "")
	}
	return f.edits
}

var wrongVerb = lazy.Regexp(`format (%\w) has arg .* of wrong type (\w+)`)

func lineSpan(text string, number int) (start, end int, found bool) {
	for line := range strings.Lines(text) {
		if number--; number == 0 {
			return start, start + len(line), true
		}
		start += len(line)
	}
	return 0, 0, false
}

// respellings gives the name that the tool suggests, or else the known ones that differ by a slip.
func (f *file) respellings(wrong, message string, known []string) (names []string) {
	if match := meantName().FindStringSubmatch(message); match != nil {
		names = append(names, cmp.Or(match[1:]...))
	}
	known = append(Names(f.name, f.text), known...)
	for _, name := range closest(wrong, slices.Compact(slices.Sorted(slices.Values(known))), 3) {
		if distance(wrong, name) <= min(len(wrong)/3, 2) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Names lists the identifiers in a file.
func Names(name, text string) (names []string) {
	for n := range parse(name, text).root.All() {
		if strings.HasSuffix(n.Kind, "identifier") && len(n.Children) == 0 && len(n.Text) < 100 {
			names = append(names, n.Text)
		}
	}
	return names
}

func replaceWord(line, old, with string) string {
	var out strings.Builder
	for len(line) > 0 {
		end := strings.IndexFunc(line, func(r rune) bool { return !InName(r) })
		if end < 0 {
			end = len(line)
		}
		word := line[:max(end, 1)]
		line = line[len(word):]
		if word == old {
			word = with
		}
		out.WriteString(word)
	}
	return out.String()
}

// dropVariable removes a Go variable that is never read, and keeps any call that gave it its value.
// An unread error is left alone, since the fault is that nobody handles it.
func (f *file) dropVariable(name string, line int) {
	for n := range f.root.All("identifier") {
		declaration := n.Within("short_var_declaration", "range_clause", "var_declaration")
		if n.Text != name || n.Line != line || name == "err" || declaration == nil || !declares(n) {
			continue
		}
		left, right := declaration.Child("left"), declaration.Child("right")
		edit := Edit{File: f.name, Start: n.Start, End: n.End(), Line: line, Text: "_"}
		switch alone := len(left.Parts()) <= 1; {
		case alone && declaration.Is("range_clause"):
			edit.Start, edit.End, edit.Text = declaration.Start, right.Start, "range "
		case alone && !hasEffects(declaration):
			edit.Start, edit.End, edit.Text = lineStart(f.text, declaration.Start), lineEnd(f.text, declaration.End()), ""
		case alone && right != nil:
			edit.End, edit.Text = right.Start, "_ = "
		}
		f.edits = append(f.edits, edit)
	}
}

func hasEffects(n *syntax.Node) bool {
	for call := range n.All(calls...) {
		if !slices.Contains([]string{"len", "cap", "make", "new"}, call.Child("function").String()) {
			return true
		}
	}
	return strings.Contains(n.Text, "<-") || n.Has("new_expression", "await_expression", "update_expression", "assignment_expression")
}
