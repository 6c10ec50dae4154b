package testcount

import (
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

func hintsAtPythonTests(name, text string) bool {
	return path.Ext(name) == ".py" && path.Base(name) != "conftest.py" && strings.Contains(text, "def test")
}

var (
	pythonTestFile     = lazy.Regexp(`(?:^|/)(?:test_[^/]*|tests?|[^/]*_test)\.py$`)
	pythonTestFunction = lazy.Regexp(`^test(?:$|[_A-Z0-9])`)
	pythonTestClass    = lazy.Regexp(`^_?Test|Tests?(?:Case|Base|Mixin|Suite)?$`)
	pythonAssertion    = lazy.Regexp(`(?m)^\s*assert\b|\bself\.(?:assert|fail)|\bassert_\w+\(|\bpytest\.(?:raises|warns|fail)\b`)
	pythonTestImport   = lazy.Regexp(`(?m)^(?:import|from) (?:pytest|unittest|django\.test)\b`)
	// pythonTypeAssertion matches the calls that do nothing when they run. A type checker reads them.
	pythonTypeAssertion = lazy.Regexp(`\b(?:assert|reveal)_type\(`)
	// pythonNoTest matches the decorators that make a function something else, whatever its name.
	pythonNoTest = lazy.Regexp(`^@[\w.]*(?:fixture|property|setter|contextmanager|abstractmethod|overload|nottest|command|task|session|route|` +
		`\.get|\.post|composite)\b`)
)

// pythonPlainMarks are pytest's and its plugins' marks that choose no tests.
const pythonPlainMarks ecosystem.Words = `parametrize usefixtures filterwarnings asyncio anyio trio tornado gen_test django_db urls timeout flaky
	freeze_time xdist_group order dependency vcr respx httpx_mock no_cover thread_unsafe`

var pythonGuards = guards{
	calls: []string{"call", "raise_statement"}, functions: []string{"function_definition", "lambda"},
	skip: func(call *syntax.Node) Mark {
		callee := call.Child("function").String()
		switch {
		case call.Is("raise_statement") && strings.Contains(call.Text, "SkipTest"):
			return markAt(Disabled, call)
		case call.Parent.Is("decorator"):
		case ecosystem.Words("pytest.skip pytest.xfail self.skipTest").Has(callee):
			return markAt(Disabled, call)
		case lastName(callee) == "importorskip":
			return markAt(OtherSystem, call)
		}
		return Mark{}
	},
}

// A pythonFile is one being searched for tests.
type pythonFile struct {
	*guards
	// values are what the module assigns to names, such as a mark that several tests share.
	values map[string]*syntax.Node
	// classMarks are those of the classes so far, which their subclasses inherit.
	classMarks map[string]Mark
	found      []declaration
	// evident counts the tests that nothing else could be, and others the functions and classes that are no tests.
	evident, others int
}

func declarePython(name string, root *syntax.Node) []declaration {
	f := &pythonFile{guards: pythonGuards.withHelpers(root), values: pythonAssignments(root), classMarks: map[string]Mark{}}
	f.search(root, nil, "", strongest(f.scopeMark(root), f.skipsOf(root)))
	if pythonTestFile().MatchString(name) && ecosystem.IsTest(name) {
		return f.found
	}
	isMostlyTests := pythonTestImport().MatchString(root.Text) || len(f.found) >= f.others || ecosystem.IsTest(name)
	if f.evident == 0 || !isMostlyTests {
		return nil
	}
	return f.found
}

func pythonAssignments(scope *syntax.Node) map[string]*syntax.Node {
	values := map[string]*syntax.Node{}
	for _, statement := range scope.Parts() {
		if assignment := statement.Part(0); assignment.Is("assignment") {
			values[assignment.Child("left").String()] = assignment.Child("right")
		}
	}
	return values
}

// search goes through a module or the body of a class, and the branches in it.
func (f *pythonFile) search(scope, class *syntax.Node, prefix string, outer Mark) {
	for _, n := range scope.Parts() {
		switch {
		case n.Is("class_definition"):
			mark := strongest(outer, f.decoratorMark(n), declaredIf(n), f.scopeMark(n.Child("body")))
			for _, base := range n.Child("superclasses").Parts() {
				mark = strongest(mark, f.classMarks[base.Text])
			}
			name, before := n.Child("name").String(), len(f.found)
			f.classMarks[name] = f.decoratorMark(n)
			f.search(n.Child("body"), n, prefix+name+"::", mark)
			if len(f.found) == before {
				f.others++
			}
		case n.Is("function_definition"):
			f.function(n, class, prefix, outer)
		case n.Is("except_clause"), n.Is("else_clause") && scope.Is("try_statement"):
			f.search(n, class, prefix, strongest(outer, Mark{OtherSystem, scope.Line, "it is declared in a branch of a try"}))
		case n.Is("decorated_definition", "block", "if_statement", "elif_clause", "else_clause", "try_statement", "with_statement"):
			f.search(n, class, prefix, outer)
		}
	}
}

func (f *pythonFile) function(function, class *syntax.Node, prefix string, outer Mark) {
	name, body := function.Child("name").String(), function.Child("body")
	code := pythonTypeAssertion().ReplaceAllString(body.String(), "")
	asserts := pythonAssertion().MatchString(code)
	inTestClass := pythonTestClass().MatchString(class.Child("name").String()) || strings.Contains(class.Child("superclasses").String(), "Test")
	var isTest bool
	switch {
	case inTestClass:
		isTest = strings.HasPrefix(name, "test")
	case class != nil:
		isTest = pythonTestFunction().MatchString(name) && asserts
	default:
		// The two names are those of unittest's old ways to gather a module's tests.
		gathers := ecosystem.Words("test_suite test_main").Has(name) && !asserts
		isTest = pythonTestFunction().MatchString(name) && !gathers
	}
	for _, decorator := range pythonDecorators(function) {
		isTest = isTest && !pythonNoTest().MatchString(decorator.Text)
	}
	if !isTest {
		if class == nil {
			f.others++
		}
		return
	}
	isMixin := strings.Contains(body.String(), "self.assert")
	isWhereTestsStand := class == nil || inTestClass || isMixin
	if asserts && isWhereTestsStand {
		f.evident++
	}
	d := newDeclaration(prefix+name, function, function)
	d.Mark = strongest(f.decoratorMark(function), declaredIf(function), outer)
	if onlyChecksTypes := code != body.String() && !asserts; onlyChecksTypes {
		d.Mark = strongest(d.Mark, Mark{OnRequest, d.Line, "it is written for a type checker"})
	}
	f.inspect(&d, body)
	// A fixture of the same file may skip the tests that ask for it.
	for _, parameter := range function.Child("parameters").Parts() {
		fixture, _, _ := strings.Cut(parameter.Text, ":")
		d.Mark = strongest(d.Mark, f.skipsOf(f.helpers[fixture]))
	}
	f.found = append(f.found, d)
}

func pythonDecorators(definition *syntax.Node) []*syntax.Node {
	if !definition.Parent.Is("decorated_definition") {
		return nil
	}
	parts := definition.Parent.Parts()
	return parts[:len(parts)-1]
}

func (f *pythonFile) decoratorMark(definition *syntax.Node) (mark Mark) {
	for _, decorator := range pythonDecorators(definition) {
		mark = strongest(mark, f.markOf(decorator.Part(0)))
	}
	return mark
}

const pythonSetUps ecosystem.Words = "setUp asyncSetUp setUpClass setUpModule setup setup_method setup_class setup_module setup_function"

// scopeMark is what a module or a class says of all its tests.
func (f *pythonFile) scopeMark(scope *syntax.Node) (mark Mark) {
	values := pythonAssignments(scope)
	if isFalse(values["__test__"]) {
		mark = markAt(Disabled, values["__test__"].Parent)
	}
	marks := []*syntax.Node{values["pytestmark"]}
	if marks[0].Is("list", "tuple") {
		marks = marks[0].Parts()
	}
	for _, expression := range marks {
		mark = strongest(mark, f.markOf(expression))
	}
	for _, n := range scope.Parts() {
		isAutomatic := n.Is("decorated_definition") && strings.Contains(n.Part(0).String(), "autouse=True")
		if n.Is("decorated_definition") {
			n = n.Child("definition")
		}
		if isAutomatic || pythonSetUps.Has(n.Child("name").String()) {
			mark = strongest(mark, f.skipsOf(n.Child("body")))
		}
	}
	return mark
}

var pythonConditionalDecorator = lazy.Regexp(`(?i)skip|^_?(?:requires?|needs?|only|unless|if)(?:_|$)|_only$|^(?:not_)?on_|xfail`)

// markOf judges a decorator, or an entry of pytestmark.
func (f *pythonFile) markOf(expression *syntax.Node) Mark {
	if shared := f.values[expression.String()]; shared != nil {
		mark := pythonMark(shared)
		if mark.Kind != Unmarked {
			return Mark{mark.Kind, expression.Line, mark.Text}
		}
	}
	return pythonMark(expression)
}

func pythonMark(expression *syntax.Node) Mark {
	callee := expression.String()
	if expression.Is("call") {
		callee = expression.Child("function").String()
	}
	var condition *syntax.Node
	for _, argument := range expression.Child("arguments").Parts() {
		if !argument.Is("keyword_argument") {
			condition = argument
			break
		}
		if argument.Child("name").String() == "condition" {
			condition = argument.Child("value")
		}
	}
	switch name := lastName(callee); {
	case name == "skip", name == "expectedFailure", name == "xfail" && condition == nil:
		return markAt(Disabled, expression)
	case name == "skipif", name == "skipIf", name == "xfail":
		return skipsIf(condition, expression)
	case name == "skipUnless":
		return skipsUnless(condition, expression)
	case pythonConditionalDecorator().MatchString(name):
		return markAt(conditionKind(expression.Text), expression)
	case name == "tag", strings.HasSuffix(callee, "mark."+name) && !pythonPlainMarks.Has(name):
		return markAt(OnRequest, expression)
	}
	return Mark{}
}
