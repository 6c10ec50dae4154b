// Package template proposes small edits to source code: the kinds that mend most one-line
// bugs, those that a compiler's message asks for, and defects for tests to notice. It runs nothing.
package template

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Edit replaces some bytes of a file.
type Edit struct {
	File             string
	Start, End, Line int
	Text             string
	// Name says what kind of change it is.
	Name string `json:"-"`
	// Weight, from 0 to 1, is higher for an edit that is likelier to be right.
	Weight float64 `json:"-"`
	// InBody is set when it changes only what a function does when it is called.
	InBody bool `json:"-"`
	// Function names the outermost one around it, if that has a name.
	Function string `json:"-"`
	// KeepsMeaning is set when the code can only have meant this. Any other edit is a guess.
	KeepsMeaning bool `json:"-"`
}

// Apply returns the file's text with the edit made.
func (e Edit) Apply(text string) string { return text[:e.Start] + e.Text + text[e.End:] }

// Lines returns the whole lines that the edit touches, as they are and as they become.
func (e Edit) Lines(text string) (before, after []string) {
	start, end := lineStart(text, e.Start), lineEnd(text, e.End)
	return slices.Collect(strings.Lines(text[start:end])), slices.Collect(strings.Lines(text[start:e.Start] + e.Text + text[e.End:end]))
}

// ApplyAll makes the edits of one file, less any that overlaps a later one.
func ApplyAll(text string, edits []Edit) string {
	limit := len(text)
	sorted := slices.SortedStableFunc(slices.Values(edits), func(a, b Edit) int { return b.Start - a.Start })
	for i, edit := range sorted {
		if 0 <= edit.Start && edit.Start <= edit.End && edit.End <= limit && !slices.Contains(sorted[:i], edit) {
			text, limit = edit.Apply(text), edit.Start
		}
	}
	return text
}

func lineStart(text string, at int) int { return strings.LastIndexByte(text[:at], '\n') + 1 }

// lineEnd is just past the line's break.
func lineEnd(text string, at int) int {
	if n := strings.IndexByte(text[at:], '\n'); n >= 0 {
		return at + n + 1
	}
	return len(text)
}

// InName reports whether a character can be part of an identifier.
func InName(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// The kinds of node, over all the grammars.
var (
	functions = []string{
		"function_definition", "function_declaration", "method_declaration", "func_literal", "function_expression", "arrow_function",
		"method_definition", "generator_function_declaration", "constructor_declaration", "function_item",
	}
	binaries    = []string{"binary_expression", "binary_operator", "boolean_operator", "comparison_operator"}
	assignments = []string{"assignment", "assignment_expression", "assignment_statement", "short_var_declaration", "variable_declarator", "let_declaration"}
	updates     = []string{"augmented_assignment", "augmented_assignment_expression", "compound_assignment_expr", "update_expression", "inc_statement", "dec_statement"}
	calls       = []string{"call", "call_expression", "method_invocation"}
	arguments   = []string{"argument_list", "arguments"}
	indexings   = []string{"subscript", "subscript_expression", "index_expression", "array_access", "slice", "slice_expression", "range_expression"}
	members     = []string{"attribute", "member_expression", "selector_expression", "field_access", "field_expression"}
	integers    = []string{"integer", "number", "int_literal", "integer_literal", "decimal_integer_literal"}
	unaries     = []string{"not_operator", "unary_operator", "unary_expression"}
	imports     = []string{"import_statement", "import_from_statement", "import_declaration", "use_declaration", "package_clause", "package_declaration"}
)

// A file is being searched for edits.
type file struct {
	name, text string
	language   *ecosystem.Ecosystem
	root       *syntax.Node
	// score is that of the line in hand.
	score float64
	edits []Edit
	seen  map[Edit]bool
	// variables are by the outermost function, and memberNames are all that follow a dot.
	variables   map[*syntax.Node][]string
	memberNames []string
}

func parse(name, text string) *file {
	root, _ := ecosystem.Parse(name, text) // a nil root has no nodes
	return &file{name: name, text: text, language: ecosystem.OfSource(name), root: root, seen: map[Edit]bool{}, variables: map[*syntax.Node][]string{}}
}

// code yields the nodes that do something, outside of tests and imports.
func (f *file) code(yield func(*syntax.Node) bool) {
	var walk func(n *syntax.Node) bool
	walk = func(n *syntax.Node) bool {
		for i, child := range n.Children {
			isMarkedAsTest := i > 0 && n.Children[i-1].Is("attribute_item") && strings.Contains(n.Children[i-1].Text, "test")
			skip := isMarkedAsTest || child.IsComment() || child.Is(imports...) || child.Is("assert_statement", "attribute_item", "decorator") || child.Field == "type" || child.Field == "return_type"
			if !skip && (!yield(child) || !walk(child)) {
				return false
			}
		}
		return true
	}
	if f.root != nil {
		walk(f.root)
	}
}

// At lists the edits for some lines of a file. Each line's score, from 0 to 1, goes into its edits' weights.
func At(name, text string, scores map[int]float64) []Edit {
	f := parse(name, text)
	for n := range f.code {
		if score, wanted := scores[n.Line]; wanted {
			f.score = score
			for _, propose := range []func(*syntax.Node){f.operators, f.constants, f.boundaries, f.order, f.names, f.conditions, f.simplify, f.clamp} {
				propose(n)
			}
		}
	}
	return f.edits
}

func (f *file) replace(n *syntax.Node, text, name string, weight float64) {
	edit := Edit{File: f.name, Start: n.Start, End: n.End(), Line: n.Line, Text: text}
	if f.seen[edit] || text == n.Text {
		return
	}
	f.seen[edit] = true
	function := outermost(n)
	body := function.Child("body")
	edit.Name, edit.Weight, edit.InBody = name, weight*(0.2+0.8*f.score), body != nil && n.Start >= body.Start
	edit.Function = function.Child("name").String()
	f.edits = append(f.edits, edit)
}

func outermost(n *syntax.Node) (function *syntax.Node) {
	for above := n.Within(functions...); above != nil; above = above.Within(functions...) {
		function = above
	}
	return function
}

// Density counts, for each line, the names, numbers and operators in it that could be wrong.
func Density(name, text string) map[int]int {
	counts := map[int]int{}
	for n := range parse(name, text).code {
		switch isOperator := !n.Named && n.Parent.Is(slices.Concat(binaries, updates)...); {
		case isOperator || n.Is(calls...) || n.Is(indexings...):
			counts[n.Line] += 2
		case len(n.Children) == 0 && n.Named && n.Within("parameters", "parameter_list", "formal_parameters") == nil && n.Field != "name" && !isDocstring(n),
			n.Is("return", "break", "continue"):
			counts[n.Line]++
		}
	}
	return counts
}

func isDocstring(n *syntax.Node) bool {
	return n.Parent.Is("string") && n.Parent.Parent.Is("expression_statement")
}

// Reach lists the lines of the functions that have one of some names or hold one of some lines, of
// those that they call in the same file, and of the file's constants. It may be asked for the constants alone.
func Reach(name, text string, names map[string]bool, traced []int, onlyConstants bool) (lines []int) {
	f := parse(name, text)
	spanOf := func(n *syntax.Node) (first, last int) { return n.Line, n.Line + strings.Count(n.Text, "\n") }
	reached, called := map[*syntax.Node]bool{}, map[string]bool{}
	for range 3 {
		for n := range f.code {
			if !n.Is(functions...) || reached[n] {
				continue
			}
			own, first, last := n.Child("name"), 0, 0
			if own == nil {
				own = n.Parent.Child("name", "left", "key")
			}
			title := own.String()[strings.LastIndexByte(own.String(), '.')+1:]
			first, last = spanOf(n)
			if names[title] || called[title] || slices.ContainsFunc(traced, func(line int) bool { return first <= line && line <= last }) {
				reached[n] = true
				for word := range strings.FieldsFuncSeq(n.Text, func(r rune) bool { return !InName(r) }) {
					called[word] = true
				}
			}
		}
	}
	for n := range f.code {
		isConstant := (n.Is(assignments...) || n.Is("const_spec", "var_spec", "const_item", "static_item")) && outermost(n) == nil &&
			called[n.Child("name", "left").String()] && !n.Has(functions...) && n.Has(integers...)
		if first, last := spanOf(n); isConstant || reached[n] && !onlyConstants {
			for line := first; line <= min(last, first+200); line++ {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
