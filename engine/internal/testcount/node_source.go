package testcount

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// suiteSeparator stands between the titles in the name of a JavaScript test.
const suiteSeparator = " > "

var (
	nodeTestHint = lazy.Regexp(`(?m)(?:^|[\s;{(]|\bt\.|\btap\.)[xf]?(?:it|test|specify)(?:\.\w+)*\s*[(\x60<]`)
	// nodeOtherFile matches tests of types, which a compiler checks and no runner runs, benchmarks and bundles.
	nodeOtherFile  = lazy.Regexp(`[.-](?:test-d|spec-d|tst|d|bench|benchmark|min)\.\w+$`)
	nodeTestImport = lazy.Regexp(`['"](?:node:test|vitest|@jest/globals|mocha|ava|tap|tape|uvu|bun:test|@playwright/test)['"]`)
	nodeAssertion  = lazy.Regexp(`\b(?:expect|assert)\b[.(]|\.should\b`)
	nodeSkip       = lazy.Regexp(`^(?:(?:this|t|ctx|context|test)\.(?:skip|todo|fixme)|skip|pending)$`)
)

func hintsAtNodeTests(name, text string) bool {
	showsTests := ecosystem.IsTest(name) || nodeTestImport().MatchString(text) || nodeAssertion().MatchString(text)
	return showsTests && !nodeOtherFile().MatchString(name) && nodeTestHint().MatchString(text)
}

var nodeFunctions = []string{"arrow_function", "function_expression", "function_declaration", "generator_function", "method_definition"}

var nodeGuards = guards{
	calls: []string{"call_expression"}, functions: nodeFunctions,
	skip: func(call *syntax.Node) Mark {
		callee, arguments := call.Child("function").String(), call.Child("arguments")
		first := arguments.Part(0)
		switch {
		case !nodeSkip().MatchString(callee), arguments.Part(-1).Is(nodeFunctions...):
			return Mark{}
		case first == nil:
			return markAt(Disabled, call)
		case !strings.Contains(callee, "."):
			return Mark{} // a function of the project's
		case first.Is("string", "template_string"):
			return markAt(Disabled, call)
		}
		return skipsIf(first, call)
	},
}

const (
	nodeTestWords  ecosystem.Words = "it test specify xit xtest xspecify fit"
	nodeSuiteWords ecosystem.Words = "describe suite context xdescribe xcontext fdescribe"
	nodeModifiers  ecosystem.Words = "skip only todo fixme failing fails each for concurrent sequential serial parallel shuffle skipIf runIf if"
	nodeHooks      ecosystem.Words = "before beforeEach beforeAll suiteSetup setup test.beforeEach test.beforeAll"
)

// A nodeCall is what a call of a test or a suite says of it.
type nodeCall struct {
	isTest, isSuite bool
	mark            Mark
	// focus is set where it turns the file's other tests off.
	focus *syntax.Node
}

// A nodeFile is one being searched for tests.
type nodeFile struct {
	*guards
	// aliases are the file's own names for tests and suites, such as a skip that depends on the system.
	aliases map[string]nodeCall
	found   []declaration
	// focus is the first `.only`, and focused holds the places in found of the tests that some `.only` keeps.
	focus   *syntax.Node
	focused map[int]bool
}

// A nodeSuite is what lies around a test.
type nodeSuite struct {
	prefix    string
	mark      Mark
	isFocused bool
}

func declareNode(name string, root *syntax.Node) []declaration {
	f := &nodeFile{guards: nodeGuards.withHelpers(root), aliases: map[string]nodeCall{}, focused: map[int]bool{}}
	for variable := range root.All("variable_declarator") {
		value := variable.Child("value")
		if call := f.callee(value); call.isTest || call.isSuite {
			f.aliases[variable.Child("name").String()] = call
		}
	}
	f.search(root, nodeSuite{mark: f.hookMark(root)})
	isEvident := ecosystem.IsTest(name) || nodeTestImport().MatchString(root.Text)
	for i := range f.found {
		d := &f.found[i]
		isEvident = isEvident || nodeAssertion().MatchString(d.body.String())
		if f.focus != nil && !f.focused[i] {
			d.Mark = strongest(d.Mark, markAt(Disabled, f.focus))
		}
	}
	if !isEvident {
		return nil
	}
	return f.found
}

// callee reads what is called, such as describe.skip, it.each(table) or (isWindows ? it.skip : it).
func (f *nodeFile) callee(n *syntax.Node) nodeCall {
	switch {
	case n.Is("identifier"):
		if alias, known := f.aliases[n.Text]; known {
			return alias
		}
		call := nodeCall{isTest: nodeTestWords.Has(n.Text), isSuite: nodeSuiteWords.Has(n.Text)}
		if strings.HasPrefix(n.Text, "x") {
			call.mark = markAt(Disabled, n)
		} else if n.Text == "fit" || n.Text == "fdescribe" {
			call.focus = n
		}
		return call
	case n.Is("parenthesized_expression"):
		return f.callee(n.Part(0))
	case n.Is("ternary_expression"):
		call := f.callee(n.Child("consequence"))
		call.mark = markAt(conditionKind(n.Text), n)
		return call
	case n.Is("member_expression"):
		return f.member(n)
	case n.Is("call_expression"):
		function := n.Child("function")
		call, condition := f.callee(function), n.Child("arguments").Part(0)
		switch function.Child("property").String() {
		case "each", "for", "extend":
		case "skipIf":
			call.mark = strongest(call.mark, skipsIf(condition, n))
		case "runIf", "if":
			call.mark = strongest(call.mark, skipsUnless(condition, n))
		default:
			return nodeCall{}
		}
		return call
	}
	return nodeCall{}
}

func (f *nodeFile) member(n *syntax.Node) nodeCall {
	// Inside a function, t.test is a subtest.
	if ecosystem.Words("t.test tap.test Deno.test").Has(n.Text) {
		return nodeCall{isTest: n.Within(nodeFunctions...) == nil}
	}
	call, property := f.callee(n.Child("object")), n.Child("property").String()
	switch {
	case call.isTest && nodeSuiteWords.Has(property):
		call.isTest, call.isSuite = false, true
	case ecosystem.Words("skip todo fixme failing fails").Has(property):
		call.mark = strongest(call.mark, markAt(Disabled, n))
	case property == "only":
		call.focus = n
	case !nodeModifiers.Has(property) && property != "extend" && !nodeTestWords.Has(property):
		return nodeCall{}
	}
	return call
}

func (f *nodeFile) search(n *syntax.Node, suite nodeSuite) {
	if n.Is("call_expression") && f.declare(n, suite) {
		return
	}
	for _, child := range n.Children {
		f.search(child, suite)
	}
}

// declare reports whether a call is a test or a suite, and notes the tests in it.
func (f *nodeFile) declare(n *syntax.Node, suite nodeSuite) bool {
	function, arguments := n.Child("function"), n.Child("arguments")
	call, title := f.callee(function), arguments.Part(0)
	isKnown := call.isTest || call.isSuite
	isHalfWritten := ecosystem.Words("each for extend skipIf runIf if").Has(function.Child("property").String())
	if !isKnown || isHalfWritten || title == nil || !arguments.Is("arguments") {
		return false
	}
	callback := nodeCallback(arguments)
	hasTitle := title.Is("string", "template_string")
	isAlone := len(arguments.Parts()) == 1
	// With no function it may be a pending test, a skip in Playwright's manner, or another function of that name.
	isPending := isAlone && hasTitle && n.Parent.Is("expression_statement")
	takesNamedFunction := hasTitle && arguments.Part(-1).Is("identifier", "member_expression", "call_expression")
	if callback == nil && !isPending && !takesNamedFunction {
		return false
	}
	mark := strongest(call.mark, nodeOptions(arguments, &call), declaredIf(n), suite.mark)
	if f.focus == nil {
		f.focus = call.focus
	}
	name, isFocused := suite.prefix+nodeTitle(title), suite.isFocused || call.focus != nil
	body := callback.Child("body")
	if call.isSuite {
		if body != nil {
			f.search(body, nodeSuite{name + suiteSeparator, strongest(mark, f.hookMark(body)), isFocused})
		}
		return true
	}
	d := newDeclaration(name, n, n)
	d.Mark = mark
	switch {
	case isPending:
		d.Mark = strongest(mark, markAt(Disabled, n))
	case body.Is("statement_block"):
		f.inspect(&d, body)
	case body != nil:
		d.body = body
	default:
		d.body = arguments.Part(-1)
		d.setUp = []edit{{d.body.Start, d.body.Start, "() => "}}
	}
	f.focused[len(f.found)] = isFocused
	f.found = append(f.found, d)
	return true
}

// nodeCallback finds the function among a call's arguments, also inside a wrapper.
func nodeCallback(arguments *syntax.Node) *syntax.Node {
	for i, argument := range slices.Backward(arguments.Parts()) {
		if argument.Is(nodeFunctions...) {
			return argument
		}
		if inner := argument.Child("arguments").Part(-1); i > 0 && inner.Is(nodeFunctions...) {
			return inner
		}
	}
	return nil
}

// nodeOptions reads an argument such as { skip: true }.
func nodeOptions(arguments *syntax.Node, call *nodeCall) (mark Mark) {
	for _, argument := range arguments.Parts() {
		if !argument.Is("object") {
			continue
		}
		for _, option := range argument.Parts() {
			key, value := option.Child("key").String(), option.Child("value")
			if value == nil {
				key = option.Text
			}
			switch {
			case key == "only" && isTrue(value):
				call.focus = option
			case !ecosystem.Words("skip todo fails").Has(key):
			case value.Is("string"):
				mark = strongest(mark, markAt(Disabled, option))
			default:
				mark = strongest(mark, skipsIf(value, option))
			}
		}
	}
	return mark
}

// hookMark finds a skip in the set-up of a suite or a file, or a return before its tests.
func (f *nodeFile) hookMark(body *syntax.Node) (mark Mark) {
	for _, statement := range body.Parts() {
		call := statement.Part(0)
		if call.Is("call_expression") && nodeHooks.Has(call.Child("function").String()) {
			mark = strongest(mark, f.skipsOf(nodeCallback(call.Child("arguments")).Child("body")))
		}
		if statement.Is("if_statement") {
			mark = strongest(mark, f.returnIn(statement, body))
		}
	}
	return mark
}

// nodeTitle writes what is computed as ${expression}, as a template does.
func nodeTitle(n *syntax.Node) string {
	switch {
	case n.Is("string", "template_string"):
		var title strings.Builder
		for _, part := range n.Parts() {
			switch {
			case part.Is("escape_sequence"):
				title.WriteString(unescaped(part.Text))
			case part.Is("template_substitution"):
				title.WriteString(computed(part.Part(0)))
			default:
				title.WriteString(part.Text)
			}
		}
		return title.String()
	case n.Is("binary_expression") && n.Child("operator").Is("+"):
		return nodeTitle(n.Child("left")) + nodeTitle(n.Child("right"))
	case n.Is(nodeFunctions...):
		return computed(n.Child("name"))
	}
	return computed(n)
}

func computed(n *syntax.Node) string {
	return "${" + strings.NewReplacer("{", "", "}", "", ">", "").Replace(oneLine(n.String())) + "}"
}

func unescaped(sequence string) string {
	if text, err := strconv.Unquote(`"` + sequence + `"`); err == nil {
		return text
	}
	isCharacter := len(sequence) == 2 && !strings.ContainsAny(sequence, "0\n")
	if isCharacter {
		return sequence[1:]
	}
	return "${}"
}
