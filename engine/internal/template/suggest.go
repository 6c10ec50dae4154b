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
	start, end, found := lineSpan(text, c.Line)
	if !found {
		return nil
	}
	a := &answer{file: parse(c.File, text), Complaint: c, start: start, line: strings.TrimRight(text[start:end], " \t\r\n")}
	a.respell(known)
	a.punctuate()
	a.mendGo()
	a.dropUnused()
	a.handleError()
	a.annotate()
	a.mendPythonLint()
	return a.edits
}

// An answer collects the edits for one complaint.
type answer struct {
	*file
	Complaint
	// start is the offset of the complaint's line, and line its text with no space at the end.
	start int
	line  string
}

// guess proposes an edit that may change what the code does, and mend one that cannot.
func (a *answer) guess(name string, from, to int, with string) {
	a.edits = append(a.edits, Edit{File: a.File, Start: from, End: to, Line: a.Line, Text: with, Name: name})
}

func (a *answer) mend(name string, from, to int, with string) {
	a.guess(name, from, to, with)
	a.edits[len(a.edits)-1].KeepsMeaning = true
}

func (a *answer) guessLine(name, line string) {
	if line != a.line {
		a.guess(name, a.start, a.end(), line)
	}
}

func (a *answer) end() int { return a.start + len(a.line) }

func (a *answer) says(text string) bool { return strings.Contains(a.Message, text) }

// onLine returns the first node of some kinds that starts on the complaint's line, or nil.
func (a *answer) onLine(kinds ...string) *syntax.Node {
	for n := range a.root.All(kinds...) {
		if n.Line == a.Line {
			return n
		}
	}
	return nil
}

func (a *answer) respell(known []string) {
	match := unknownName().FindStringSubmatch(a.Message)
	if match == nil {
		return
	}
	wrong := cmp.Or(match[1:]...)
	for _, right := range a.respellings(wrong, a.Message, known) {
		a.guessLine("guessing "+right+" for "+wrong, replaceWord(a.line, wrong, right))
	}
}

func (a *answer) punctuate() {
	for line := range strings.Lines(a.Message) {
		if match := expected().FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			a.mend("adding the missing punctuation", a.end(), a.end(), strings.Replace(cmp.Or(match[1:]...), "comma", ",", 1))
		}
	}
}

func (a *answer) mendGo() {
	switch {
	case a.says("no new variables on left side"):
		a.guessLine("assigning in place of declaring", strings.Replace(a.line, ":=", "=", 1))
	case a.says("non-constant format string"):
		for call := range a.root.All(calls...) {
			if last := call.Child("arguments").Part(-1); call.Line == a.Line && last != nil && strings.HasSuffix(call.Child("function").Text, "f") {
				a.guess("adding a format string", last.Start, last.Start, `"%s", `)
			}
		}
	case a.says("redundant newline") && strings.Contains(a.line, `Println(`):
		a.guessLine("dropping a line break", strings.Replace(a.line, `\n")`, `")`, 1))
	}
	if match := wrongVerb().FindStringSubmatch(a.Message); match != nil {
		verb := cmp.Or(map[string]string{"int": "%d", "string": "%s"}[match[2]], "%v")
		a.guessLine("changing a format verb", strings.Replace(a.line, match[1], verb, 1))
	}
}

func (a *answer) dropUnused() {
	var drops []Edit
	if match := unusedGo().FindStringSubmatch(a.Message); match != nil {
		drops = a.withoutVariable(cmp.Or(match[1:]...), a.Line)
	}
	if match := unusedName().FindStringSubmatch(a.Message); match != nil {
		drops = append(drops, a.withoutBinding(match[1], a.Line, false)...)
	}
	for _, drop := range drops {
		a.mend("dropping an unused variable", drop.Start, drop.End, drop.Text)
	}
	if code, _, found := strings.Cut(a.line, "# type: ignore"); found && (a.says(`Unused "type: ignore`) || a.says("Unused 'type: ignore")) {
		a.mend("dropping an unused comment", a.start+len(strings.TrimRight(code, " ")), a.end(), "")
	}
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

// withoutVariable removes a Go variable that is never read, and keeps any call that gave it its value.
// An unread error is left alone, since the fault is that nobody handles it.
func (f *file) withoutVariable(name string, line int) (edits []Edit) {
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
		edits = append(edits, edit)
	}
	return edits
}

func hasEffects(n *syntax.Node) bool {
	for call := range n.All(calls...) {
		if !slices.Contains([]string{"len", "cap", "make", "new"}, call.Child("function").String()) {
			return true
		}
	}
	return strings.Contains(n.Text, "<-") || n.Has("new_expression", "await_expression", "update_expression", "assignment_expression")
}
