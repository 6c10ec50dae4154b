package template

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// BoundaryChange names the edits that move something by one.
const BoundaryChange = "a boundary change"

const (
	operatorChange = "an operator change"
	constantChange = "a constant change"
)

// confusions gives, for each operator, the one that it is most often mistaken for and then the others.
var confusions = map[string]string{
	"<": "<= > >= != ==", "<=": "< >= > == !=", ">": ">= < <= != ==", ">=": "> <= < == !=",
	"==": "!= <= >= < >", "!=": "== < >", "===": "!== <= >= < >", "!==": "=== < >",
	"+": "- * /", "-": "+ * /", "*": "+ / - **", "/": "* // % -", "//": "/ % *", "%": "/ // *", "**": "*",
	"&&": "||", "||": "&& ??", "??": "||", "and": "or", "or": "and",
	"&": "| ^", "|": "& ^", "^": "& | **", "<<": ">>", ">>": "<<",
	"=": "+=", "+=": "-= = *=", "-=": "+= =", "*=": "+= /= =", "/=": "*= //=", "//=": "/= %=", "%=": "//= /=",
	"&=": "|= ^=", "|=": "&= ^= =", "^=": "&= |=", "<<=": ">>=", ">>=": "<<=", "++": "--", "--": "++", "..": "..=", "..=": "..",
	"in": "not_in", "not in": "in", "is": "is_not ==", "is not": "is !=", "break": "continue", "continue": "break",
}

func (f *file) operators(n *syntax.Node) {
	owners := slices.Concat(binaries, updates, []string{"assignment", "assignment_expression", "assignment_statement", "range_expression", "break_statement", "continue_statement"})
	if n.Named || !n.Parent.Is(owners...) {
		return
	}
	for i, other := range strings.Fields(confusions[n.Text]) {
		python, script := f.language == ecosystem.Python, f.language == ecosystem.Node
		if strings.HasPrefix(other, "//") && !python || other == "**" && !python && !script || other == "??" && !script {
			continue
		}
		if script && strings.ContainsAny(n.Text, "<>") && (other == "==" || other == "!=") {
			other += "="
		}
		name, weight := operatorChange, 0.7
		switch {
		case i == 0 && strings.TrimSuffix(n.Text, "=") == strings.TrimSuffix(other, "=") && n.Text != "=":
			name, weight = BoundaryChange, 1
		case n.Text == "=":
			weight = 0.45
		case i == 0:
			weight = 0.9
		}
		f.replace(n, strings.ReplaceAll(other, "_", " "), name, weight)
	}
}

func (f *file) constants(n *syntax.Node) {
	if flipped := map[string]string{"true": "false", "false": "true", "True": "False", "False": "True"}[n.Text]; flipped != "" && len(n.Children) == 0 && n.Kind != "string_content" && n.Kind != "string_fragment" {
		f.replace(n, flipped, constantChange, 0.65)
	}
	if value, err := strconv.Atoi(n.Text); err == nil && n.Is(integers...) {
		f.replace(n, strconv.Itoa(value+1), BoundaryChange, 0.75)
		if value > 0 || n.Parent.Is(indexings...) || !n.Parent.Is(slices.Concat(binaries, unaries)...) {
			f.replace(n, strconv.Itoa(value-1), BoundaryChange, 0.75)
		}
		if value > 2 {
			f.replace(n, "0", constantChange, 0.3)
			f.replace(n, "1", constantChange, 0.3)
		}
	}
}

// plusOne returns the rest of x + 1, 1 + x or x - 1.
func plusOne(n *syntax.Node) *syntax.Node {
	left, operator, right := n.Child("left"), n.Child("operator").String(), n.Child("right")
	switch {
	case !n.Is(binaries...):
		return nil
	case right.String() == "1" && (operator == "+" || operator == "-"):
		return left
	case left.String() == "1" && operator == "+":
		return right
	}
	return nil
}

// boundaries moves an index, a bound or a count by one. It leaves results alone, as that would fit any test.
func (f *file) boundaries(n *syntax.Node) {
	if rest := plusOne(n); rest != nil {
		f.replace(n, rest.Text, BoundaryChange, 0.95)
		return
	}
	if !n.Named || !f.isValue(n) && !n.Is(slices.Concat(calls, members)...) && !isArithmetic(n) || isCallee(n) {
		return
	}
	place, weight := n, 0.0
	if n.Parent.Is("tuple", "expression_list", "parenthesized_expression") {
		place = n.Parent
	}
	switch parent := place.Parent; {
	case parent.Is(indexings...) && (parent.Part(0) != place || parent.Is("slice", "range_expression")):
		weight = 0.8
	case parent.Is(arguments...):
		weight = 0.68
	case isComparison(parent):
		weight = 0.6
	case isLength(n) && plusOne(parent) == nil:
		weight = 0.6
	case parent.Is(assignments...) && (place.Field == "right" || place.Field == "value") && (f.isValue(n) || isLength(n)):
		weight = 0.5
	default:
		return
	}
	for _, step := range []string{" + 1", " - 1"} {
		if text := n.Text + step; isArithmetic(n.Parent) {
			f.replace(n, "("+text+")", BoundaryChange, weight)
		} else {
			f.replace(n, text, BoundaryChange, weight)
		}
	}
}

func operatorOf(n *syntax.Node) string {
	if !n.Is(binaries...) {
		return ""
	}
	return n.Child("operator", "operators").String()
}

func isArithmetic(n *syntax.Node) bool {
	return slices.Contains([]string{"+", "-", "*", "/", "//", "%", "**"}, operatorOf(n))
}

func isComparison(n *syntax.Node) bool {
	return slices.Contains([]string{"<", "<=", ">", ">=", "==", "!=", "===", "!=="}, operatorOf(n))
}

func isLogical(n *syntax.Node) bool {
	return slices.Contains([]string{"&&", "||", "and", "or"}, operatorOf(n))
}

func isLength(n *syntax.Node) bool {
	return n.Is(calls...) && strings.HasPrefix(n.Text, "len(") ||
		slices.ContainsFunc([]string{".length", ".len()", ".size()", ".length()"}, func(end string) bool { return strings.HasSuffix(n.Text, end) && !isArithmetic(n) })
}

func isCallee(n *syntax.Node) bool {
	return n.Field == "function" || n.Field == "name" && n.Parent.Is(calls...)
}
