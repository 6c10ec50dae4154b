package template

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

const (
	argumentChange  = "an argument change"
	nameChange      = "a change of name"
	conditionChange = "a condition change"
	clamping        = "a clamp"
	simplification  = "a simplification"
	// maxNames bounds the names that one is exchanged for.
	maxNames = 16
)

// order exchanges two arguments, operands, indexes or branches.
func (f *file) order(n *syntax.Node) {
	parts, weight := n.Parts(), 0.0
	switch operator := operatorOf(n); {
	case n.Is(arguments...):
		weight = 0.85
	case n.Is("subscript") && len(parts) > 2:
		parts, weight = parts[1:], 0.8
	case n.Is("tuple", "expression_list", "pattern_list", "tuple_expression", "array", "list"):
		weight = 0.6
	case n.Is("conditional_expression", "ternary_expression"):
		weight = 0.6
	case slices.Contains([]string{"-", "/", "//", "%", "**", "<<", ">>"}, operator):
		weight = 0.75
	// Joining text or lists is no sum.
	case operator == "+" || operator == "in" || isLogical(n):
		weight = 0.55
	}
	if weight == 0 || len(parts) > 6 {
		return
	}
	for i, a := range parts {
		for _, b := range parts[i+1:] {
			if !a.Is("keyword_argument") && !b.Is("keyword_argument") {
				f.replace(n, f.text[n.Start:a.Start]+b.Text+f.text[a.End():b.Start]+a.Text+f.text[b.End():n.End()], argumentChange, weight)
			}
		}
	}
}

// opposites are functions that are easily taken for each other.
var opposites = []string{
	"min max", "Min Max", "any all", "some every", "anyMatch allMatch", "floor ceil round", "Floor Ceil Round", "lower upper", "ToLower ToUpper",
	"toLowerCase toUpperCase", "to_lowercase to_uppercase", "startswith endswith", "startsWith endsWith", "starts_with ends_with", "HasPrefix HasSuffix",
	"TrimPrefix TrimSuffix", "TrimLeft TrimRight", "strip lstrip rstrip", "trimStart trimEnd", "find rfind", "indexOf lastIndexOf", "Index LastIndex",
	"append extend", "push unshift", "pop shift", "pop popleft", "keys values", "first last", "slice splice", "map flatMap", "Before After",
	"union intersection", "is_some is_none", "take skip",
}

// isValue reports whether a node is a use of one of its function's own variables.
func (f *file) isValue(n *syntax.Node) bool {
	return n.Is("identifier") && !declares(n) && !isCallee(n) && !isMemberName(n) && n.Field != "name" && slices.Contains(f.variablesAt(n), n.Text)
}

func isMemberName(n *syntax.Node) bool {
	return n.Parent.Is(members...) && n.Parent.Part(-1) == n || n.Field == "name" && n.Parent.Is("method_invocation")
}

func declares(n *syntax.Node) bool {
	for n.Parent.Is("pattern_list", "tuple_pattern", "array_pattern", "mut_pattern", "reference_pattern") || n.Parent.Is("expression_list") && n.Parent.Field == "left" {
		n = n.Parent
	}
	switch n.Field {
	case "left":
		return !n.Parent.Is(binaries...) && !n.Parent.Is(updates...)
	case "name":
		return !n.Parent.Is(slices.Concat(functions, calls, []string{"keyword_argument", "scoped_identifier"})...)
	default:
		return n.Field == "pattern" || n.Field == "parameter" || n.Parent.Is("parameters", "formal_parameters", "lambda_parameters", "typed_parameter", "closure_parameters")
	}
}

func (f *file) variablesAt(n *syntax.Node) []string {
	function := outermost(n)
	if _, known := f.variables[function]; !known {
		var names []string
		for name := range function.All("identifier") {
			if declares(name) && name.Text != "_" && name.Text != "self" && !slices.Contains(names, name.Text) {
				names = append(names, name.Text)
			}
		}
		f.variables[function] = names
	}
	return f.variables[function]
}

func (f *file) otherVariables(n *syntax.Node) []string {
	names := f.variablesAt(n)
	return names[:min(len(names), maxNames)]
}

// names uses another variable, field or function.
func (f *file) names(n *syntax.Node) {
	if !strings.HasSuffix(n.Kind, "identifier") {
		return
	}
	for _, group := range opposites {
		if words := strings.Fields(group); slices.Contains(words, n.Text) && !declares(n) {
			for _, other := range words {
				f.replace(n, other, nameChange, 0.8)
			}
		}
	}
	switch {
	case f.isValue(n):
		for _, other := range f.otherVariables(n) {
			f.replace(n, other, nameChange, 0.58)
		}
	case isMemberName(n) && !isCallee(n.Parent) && !isCallee(n):
		for _, other := range closest(n.Text, f.fields(), maxNames/2) {
			f.replace(n, other, nameChange, 0.56)
		}
	}
}

// fields lists the names that the file reads after a dot, and does not call.
func (f *file) fields() []string {
	if f.memberNames == nil {
		for n := range f.root.All(members...) {
			if name := n.Part(-1).String(); !isCallee(n) && !slices.Contains(f.memberNames, name) {
				f.memberNames = append(f.memberNames, name)
			}
		}
	}
	return f.memberNames
}

// conditions negates a condition, or makes it look first for a missing or empty value.
func (f *file) conditions(n *syntax.Node) {
	if n.Is(unaries...) && len(n.Parts()) == 1 {
		f.replace(n, n.Part(0).Text, conditionChange, 0.8)
	}
	isBareCondition := n.Field == "condition" && !n.Is("parenthesized_expression", "expression_statement", "let_condition")
	isConditionInBrackets := n.Parent.Is("parenthesized_expression") && n.Parent.Field == "condition"
	condition := isBareCondition || isConditionInBrackets
	isTruthValue := condition || isLogical(n.Parent)
	if !n.Named || !isTruthValue {
		return
	}
	phrases := f.language.Language.Phrases
	not, or, and, missing, present := phrases.Not, " "+phrases.Or+" ", " "+phrases.And+" ", phrases.IsMissing, phrases.IsPresent
	own := n.Text
	if isLogical(n) {
		own = "(" + own + ")"
	}
	if !n.Is(binaries...) && !n.Is(unaries...) {
		f.replace(n, not+own, conditionChange, 0.7)
	}
	if !condition {
		return
	}
	for member := range n.All(members...) {
		if object := member.Part(0); missing != "" && f.isValue(object) {
			f.replace(n, strings.Replace(missing, "%", object.Text, 1)+or+n.Text, conditionChange, 0.55)
			f.replace(n, strings.Replace(present, "%", object.Text, 1)+and+own, conditionChange, 0.55)
		}
	}
	for _, name := range f.otherVariables(n) {
		empty := strings.Replace(phrases.IsEmpty, "%", name, 1)
		switch {
		case strings.EqualFold(n.Text, "true"):
			f.replace(n, name, conditionChange, 0.55)
		case empty != "":
			f.replace(n, empty+or+n.Text, conditionChange, 0.3)
		}
	}
}

// simplify keeps one side of an operator, or drops a call around a value.
func (f *file) simplify(n *syntax.Node) {
	if parts := n.Parts(); (isLogical(n) || isArithmetic(n)) && len(parts) == 2 {
		f.replace(n, parts[0].Text, simplification, 0.4)
		f.replace(n, parts[1].Text, simplification, 0.4)
	}
	if list := n.Child("arguments"); n.Is(calls...) && len(list.Parts()) == 1 && list.Is(arguments...) && !n.Parent.Is("expression_statement") {
		f.replace(n, list.Part(0).Text, simplification, 0.5)
	}
}

// clamp keeps an assigned value from falling below zero or below its old value, and fills an empty result.
func (f *file) clamp(n *syntax.Node) {
	if n.Text == "[]" && n.Named && n.Parent.Is("return_statement") {
		for _, name := range append([]string{"[]"}, f.otherVariables(n)...) {
			f.replace(n, "["+name+"]", constantChange, 0.45)
		}
	}
	holder := n.Parent
	if holder.Is("expression_list") && len(holder.Parts()) == 1 {
		holder = holder.Parent
	}
	phrases := f.language.Language.Phrases
	isResult := holder.Is(assignments...) || holder.Is("return_statement")
	if phrases.Max == "" || !isArithmetic(n) || !isResult {
		return
	}
	f.replace(n, phrases.Max+"(0, "+n.Text+")", clamping, 0.42)
	if phrases.Abs != "" {
		f.replace(n, phrases.Abs+"("+n.Text+")", clamping, 0.35)
	}
	if target := holder.Child("left"); target != nil && holder.Kind != "short_var_declaration" {
		f.replace(n, phrases.Max+"("+target.Text+", "+n.Text+")", clamping, 0.41)
		f.replace(n, phrases.Min+"("+target.Text+", "+n.Text+")", clamping, 0.41)
	}
}

// closest returns up to limit of the names, those spelled most like a word first.
func closest(word string, names []string, limit int) []string {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == word })
	distances := map[string]int{}
	for _, name := range names {
		distances[name] = distance(word, name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return distances[a] - distances[b] })
	return names[:min(len(names), limit)]
}

// distance counts the letters to add, drop, change or exchange to turn one word into another, whatever their case.
func distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			switch {
			case i == 0 || j == 0:
				rows[i][j] = i + j
			case a[i-1] == b[j-1]:
				rows[i][j] = rows[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				rows[i][j] = 1 + min(rows[i-2][j-2], rows[i-1][j], rows[i][j-1])
			default:
				rows[i][j] = 1 + min(rows[i-1][j-1], rows[i-1][j], rows[i][j-1])
			}
		}
	}
	return rows[len(a)][len(b)]
}
