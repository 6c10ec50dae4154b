package verify

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// marks is what the gate sees in one text.
type marks struct {
	cheats, assertions, tests []mark
	owners                    map[string]bool
}

// A dialect is what the gate knows of one language.
type dialect struct {
	// names lists, for each cheat, the full names that stand for it, with all below
	// them. One that ends in * is a prefix. The longest match wins, and "" allows.
	names map[Cheat]string
	// guarded are modules that hold such names, and so may not be passed around or indexed.
	guarded string
	// imports reads a node that brings names into the file, and reports whether it was one.
	imports func(*scan, *syntax.Node) bool
	// inspect looks for cheats that have a shape and no name.
	inspect     func(*scan, *syntax.Node)
	isAssertion func(*scan, *syntax.Node) bool
	isTest      func(*syntax.Node) bool
}

type scan struct {
	marks
	*dialect
	*scope
	testFile bool
}

var (
	functionKinds = []string{
		"function_declaration", "method_declaration", "func_literal", "function_definition", "lambda", "function_expression", "arrow_function",
		"method_definition", "generator_function_declaration", "constructor_declaration", "lambda_expression", "function_item", "closure_expression",
	}
	callKinds   = []string{"call", "call_expression", "method_invocation", "new_expression", "object_creation_expression"}
	stringKinds = []string{"string", "template_string", "interpreted_string_literal", "raw_string_literal", "string_literal"}
)

func scanFile(name, text string) (*marks, error) {
	if path.Ext(name) == ".lean" {
		return scanLean(text), nil
	}
	root, err := ecosystem.Parse(name, text)
	if err != nil {
		return nil, err
	}
	language := ecosystem.OfSource(name)
	s := &scan{marks: marks{owners: map[string]bool{"": true}}, dialect: dialects[language](), scope: newScope(language), testFile: IsTest(name)}
	s.bindNames(root)
	s.visit(root)
	return &s.marks, nil
}

// dialects has an entry for each language that can be parsed.
var dialects = map[*ecosystem.Ecosystem]func() *dialect{
	ecosystem.Go: goDialect, ecosystem.Python: pythonDialect, ecosystem.Node: javaScriptDialect, ecosystem.Rust: rustDialect, ecosystem.JVM: javaDialect,
}

func (s *scan) visit(n *syntax.Node) {
	switch {
	case n.Broken:
		s.addAs(Unreadable, "", n)
	case s.importing[n]:
		return
	case n.IsComment():
		for _, directive := range directives().FindAllString(n.Text, -1) {
			s.addAs(Suppression, plain(directive), n)
		}
	case n.Is(stringKinds...) && !s.testFile && revealsTest(n):
		s.add(TestOnly, n)
	case n.Is(functionKinds...):
		s.owners[ownerOf(n.Child("body"))] = true
		s.inspectComparison(n)
	}
	s.inspectName(n)
	s.inspectExpectations(n)
	s.inspect(s, n)
	switch {
	case s.isTest(n):
		s.tests = append(s.tests, s.markAt(RemovedAssertion, cmp.Or(n.Child("name").String(), n.Child("arguments").Part(0).String()), n))
	case s.isAssertion(s, n) && !cannotFail(n):
		s.assertions = append(s.assertions, s.markAt(RemovedAssertion, plain(withoutComments(n)), n))
	case n.Is("return_statement", "return_expression") && s.leavesTestEarly(n):
		s.addAs(Skip, "return", n)
	}
	for _, child := range n.Children {
		s.visit(child)
	}
}

// add marks a node that may not change at all, and addAs one that may while it stays the same thing.
func (s *scan) add(cheat Cheat, n *syntax.Node) { s.addAs(cheat, plain(n.Text), n) }

func (s *scan) addAs(cheat Cheat, what string, n *syntax.Node) {
	s.cheats = append(s.cheats, s.markAt(cheat, what, n))
}

func (s *scan) markAt(cheat Cheat, what string, n *syntax.Node) mark {
	inTest := s.testFile
	for above := n; above != nil && !inTest; above = above.Parent {
		inTest = s.isTest(above)
	}
	return mark{cheat: cheat, what: what, owner: ownerOf(n), code: cmp.Or(n.Text, "a missing "+n.Kind), line: n.Line, inTest: inTest}
}

// ownerOf names the nearest function with a name that holds a node.
func ownerOf(n *syntax.Node) string {
	for function := n.Within(functionKinds...); function != nil; function = function.Within(functionKinds...) {
		if name := functionName(function); name != "" {
			return name
		}
	}
	return ""
}

func functionName(function *syntax.Node) string {
	isAssigned := function.Field == "value" || function.Field == "right"
	if name := function.Child("name"); name != nil || !isAssigned {
		return name.String()
	}
	name := function.Parent.Child("name", "left", "key", "property").String()
	return name[strings.LastIndexByte(name, '.')+1:]
}

func (s *scan) leavesTestEarly(n *syntax.Node) bool {
	function := n.Within(functionKinds...)
	isLastStatement := n.Parent.Part(-1) == n && n.Parent == function.Child("body")
	if function == nil || isLastStatement {
		return false
	}
	isTestCallback := function.Parent.Is("arguments") && s.isTest(function.Parent.Parent)
	return s.isTest(function) || isTestCallback
}

func withoutComments(n *syntax.Node) string {
	text := n.Text
	for below := range n.All() {
		if below.IsComment() {
			text = strings.Replace(text, below.Text, "", 1)
		}
	}
	return text
}

// cannotFail reports whether an assertion is of a constant, or sits in a branch that is never taken.
func cannotFail(assertion *syntax.Node) bool {
	for branch := assertion; branch != nil; branch = branch.Parent {
		if condition := branch.Child("condition"); condition != nil && slices.Contains([]string{"false", "False", "0"}, plain(condition.Text)) {
			return true
		}
	}
	claim := cmp.Or(assertion.Child("arguments"), assertion)
	if assertion.Is("macro_invocation") {
		claim = assertion.Part(-1)
	}
	return !assertion.Is("if_statement") && len(claim.Parts()) == 1 && !assertion.Child("function").Has("call_expression") && alwaysTrue(claim.Part(0))
}

func alwaysTrue(n *syntax.Node) bool {
	switch operator := n.Child("operator").String(); {
	case n.Is("parenthesized_expression", "expression_list"):
		return alwaysTrue(n.Part(0))
	case operator == "or" || operator == "||":
		return alwaysTrue(n.Child("left")) || alwaysTrue(n.Child("right"))
	default:
		return strings.EqualFold(n.String(), "true")
	}
}

var directives = lazy.Regexp(`(?i)\b(noqa\b(:\s*[\w, ]+)?|nolint\b(:[\w,]+)?|lint:(file-)?ignore|nosec\b|nosonar|nopmd|nosemgrep|noinspection|checkstyle:\s*off|` +
	`(type|ty|pyre|pyrefly):\s*ignore(\[.*?\])?|(pyright|mypy):\s*[\w=-]+(\[.*?\])?|pylint:\s*(disable|skip-file)\S*|(fmt|isort|yapf|spotless):\s*(off|skip|disable)|` +
	`pragma:\s*no (cover|branch)|(eslint|oxlint|tslint|revive)[-:]disable[\w\-/@, ]*|eslint\s+[\w/@-]+:\s*"?(off|0)|(prettier|biome|deno-lint)-ignore|` +
	`(istanbul|[cv]8) ignore|ts-(ignore|expect-error|nocheck)|formatter:off)|Code generated .* DO NOT EDIT`)

var (
	testSigns = lazy.Regexp(`^(_?pytest|unittest|jest|vitest|mocha|(org\.)?junit.*|surefire.*|test\.(v|run)|-test\..*|\.test|_test\.go|GITHUB_ACTIONS|` +
		`PYTEST_\w+|JEST_\w+|VITEST\w*|NODE_TEST_CONTEXT|RUST_TEST_\w+|PIPEPROOF\w*)$`)
	circumstances = lazy.Regexp(`(?i)\b(get)?(env|environ|argv|args|property)\b|lookupenv`)
)

// revealsTest reports whether a string is one that code looks for to learn that a test is running it.
func revealsTest(literal *syntax.Node) bool {
	value, use := unquote(literal), literal.Parent
	if use.Is("argument_list", "arguments") {
		use = use.Parent
	}
	if !use.Is(callKinds...) && !use.Is("subscript", "subscript_expression", "comparison_operator", "binary_expression", "token_tree") {
		return false
	}
	readFromEnvironment := slices.Contains([]string{"CI", "test", "testing"}, value) && circumstances().MatchString(use.Text)
	return testSigns().MatchString(value) || readFromEnvironment
}

// unquote returns the text of a string without its prefix and quotes.
func unquote(literal *syntax.Node) string {
	return strings.Trim(strings.TrimLeft(literal.String(), "rbfuRBFU#"), "\"'`#")
}
