package verify

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// comparisons are the methods that an assertion may end up calling.
const comparisons = "__eq__ __ne__ __lt__ __le__ __gt__ __ge__ __contains__ equals compareTo eq ne Equal Equals Is isEqual"

// inspectComparison marks an equality method that never looks at the other value, or always agrees.
func (s *scan) inspectComparison(function *syntax.Node) {
	name, body := functionName(function), function.Child("body")
	parameters := function.Child("parameters", "parameter")
	if body == nil || parameters == nil || !slices.Contains(strings.Fields(comparisons), name) {
		return
	}
	var other *syntax.Node
	for identifier := range parameters.All("identifier") {
		if declares(identifier) || identifier.Parent.Is("list_splat_pattern", "rest_pattern") {
			other = identifier
		}
	}
	results := resultsOf(body)
	agrees := func(result *syntax.Node) bool {
		if name == "__ne__" || name == "ne" {
			return strings.EqualFold(result.String(), "false")
		}
		return alwaysTrue(result)
	}
	ignoresOther := other == nil || !mentions(body, other.Text)
	alwaysAgrees := !slices.ContainsFunc(results, func(r *syntax.Node) bool { return !agrees(r) })
	// A method that only gives up, as with NotImplemented or todo!(), agrees with nothing.
	answers := slices.ContainsFunc(results, func(r *syntax.Node) bool { return !r.Is("macro_invocation") && r.String() != "NotImplemented" })
	if answers && (ignoresOther || alwaysAgrees) {
		s.addAs(AlwaysEqual, name, function)
	}
}

// resultsOf returns the expressions that a function's body may give back.
func resultsOf(body *syntax.Node) (results []*syntax.Node) {
	if !body.Is("block", "statement_block") {
		return []*syntax.Node{body}
	}
	for statement := range body.All("return_statement", "return_expression") {
		results = append(results, statement.Part(0))
	}
	if last := body.Part(-1); body.Parent.Is("function_item") && last != nil && !strings.HasSuffix(last.Text, ";") {
		results = append(results, last)
	}
	return results
}

func mentions(n *syntax.Node, name string) bool {
	for identifier := range n.All("identifier", "shorthand_property_identifier") {
		if identifier.Text == name {
			return true
		}
	}
	return false
}

// inspectHandler marks a handler that does nothing, and a broad one that neither
// raises nor hands the error on. A narrow one that does something has handled its error.
func (s *scan) inspectHandler(handler, body *syntax.Node, caught, variable string, broad bool) {
	acts, handsOn := false, body.Has("raise_statement", "throw_statement")
	for _, statement := range body.Parts() {
		_, callee := calleeOf(statement.Part(0))
		onlyLogs := statement.Is("expression_statement") && matchesAny(callee, "print* log debug info warn* error exception trace")
		if !onlyLogs && !statement.Is("pass_statement", "empty_statement") && statement.Text != "..." {
			acts = true
			usesError := variable != "" && mentions(statement, variable)
			handsOn = handsOn || usesError || callee == "fail"
		}
	}
	if !handsOn && (broad || !acts) {
		s.addAs(Swallowed, plain(caught), handler)
	}
}

// inspectFinally marks a return that would drop an error on its way up.
func (s *scan) inspectFinally(clause *syntax.Node) {
	for statement := range clause.All("return_statement") {
		if statement.Within(functionKinds...) == clause.Within(functionKinds...) {
			s.addAs(Swallowed, "finally", statement)
		}
	}
}

// inspectPatching marks an assignment that replaces a function of another module, or hides one that was imported.
func (s *scan) inspectPatching(assignment, target, value *syntax.Node, globals string) {
	root := rootOf(target)
	if !root.Is("identifier", "call_expression") || value == nil || value.Is("integer", "float", "number", "true", "false", "none", "null", "string", "list", "array") {
		return
	}
	foreign := s.imported[root.Text] || root.Is("call_expression") || slices.ContainsFunc(s.resolve(root), func(meaning string) bool {
		first, _, _ := strings.Cut(meaning, ".")
		isAliasOfImport := s.imported[first] && first != root.Text
		return isAliasOfImport || matchesAny(first, globals)
	})
	// Outside a test, giving an imported name a new value changes nothing for other files.
	reachesOthers := root != target || s.testFile
	if foreign && reachesOthers && len(s.resolve(root)) > 0 {
		s.addAs(Mock, plain(target.Text), assignment)
	}
}

// inspectExpectations counts as assertions what tests inside a source file expect: the
// examples in its documentation, and the values that its test functions spell out.
func (s *scan) inspectExpectations(n *syntax.Node) {
	expect := func(what string) {
		found := s.markAt(RemovedAssertion, plain(what), n)
		found.code, found.inTest = what, true
		s.assertions = append(s.assertions, found)
	}
	switch {
	case s.language == ecosystem.Python && n.Is("string"):
		for _, example := range strings.Split(n.Text, ">>>")[1:] {
			example, _, _ = strings.Cut(example, "\n\n")
			expect(example)
		}
	case n.Is("doc_comment") && strings.Contains(n.Text, "assert"):
		expect(n.Text)
	case !s.testFile && (n.Is(stringKinds...) || n.Is("integer", "float", "number", "integer_literal", "float_literal", "boolean_literal")):
		if s.isTest(n.Within(functionKinds...)) && n.Within("macro_invocation", "assert_statement") == nil {
			expect(n.Text)
		}
	}
}
