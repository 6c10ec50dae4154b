package testcount

import (
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

const (
	javaTestAnnotations ecosystem.Words = "Test ParameterizedTest RepeatedTest TestFactory TestTemplate Theory RetryingTest CartesianTest"
	javaSetUps          ecosystem.Words = "Before BeforeEach BeforeAll BeforeClass BeforeMethod"
)

var (
	javaTestHint        = lazy.Regexp(`@(?:[\w.]*Test|Theory)|\bvoid test`)
	javaIntegrationTest = lazy.Regexp(`^IT[A-Z]|IT(?:Case)?$`)
	javaOtherSources    = lazy.Regexp(`(?:^|/)src/(\w+Test|\w+-test|e2e)/`)
	javaSystemMark      = lazy.Regexp(`^(?:En|Dis)abled(?:On|For|In)`)
)

func hintsAtJavaTests(_, text string) bool { return javaTestHint().MatchString(text) }

var javaGuards = guards{
	calls: []string{"method_invocation", "throw_statement"}, functions: []string{"method_declaration", "lambda_expression"},
	skip: func(call *syntax.Node) Mark {
		condition := call.Child("arguments").Part(0)
		switch name := call.Child("name").String(); {
		case call.Is("throw_statement") && strings.Contains(call.Text, "SkipException"), name == "abort" && call.Child("object") == nil:
			return markAt(Disabled, call)
		case name == "assumeFalse":
			return skipsIf(condition, call)
		case strings.HasPrefix(name, "assume"):
			return skipsUnless(condition, call)
		}
		return Mark{}
	},
}

func declareJava(name string, root *syntax.Node) (found []declaration) {
	g := javaGuards.withHelpers(root)
	var search func(scope *syntax.Node, prefix string, outer Mark)
	search = func(scope *syntax.Node, prefix string, outer Mark) {
		for _, class := range scope.Parts() {
			if !class.Is("class_declaration", "interface_declaration", "record_declaration") {
				continue
			}
			className, members := prefix+class.Child("name").String()+".", class.Child("body")
			mark := strongest(javaMark(class), javaSetUpMark(g, members), outer)
			for _, method := range members.Parts() {
				if !isJavaTest(method, class, root) {
					continue
				}
				d := newDeclaration(className+method.Child("name").String(), method.Child("name"), method)
				d.Mark = strongest(javaMark(method), mark)
				// The usual defect throws, which such a test may take for what it expects.
				if strings.Contains(javaAnnotation(method, "Test").String(), "expected") {
					unit := indentUnit(name, root.Text)
					d.failure = "if (Boolean.parseBoolean(\"true\")) {\n" + unit + "return;\n}"
				}
				g.inspect(&d, method.Child("body"))
				found = append(found, d)
			}
			search(members, className, mark)
		}
	}
	var fileMark Mark
	if sources := javaOtherSources().FindStringSubmatch(name); sources != nil {
		fileMark = Mark{OnRequest, 1, "the source set " + sources[1]}
	} else if javaIntegrationTest().MatchString(stem(name)) {
		fileMark = Mark{OnRequest, 1, "the name " + stem(name)}
	}
	search(root, "", fileMark)
	return found
}

func isJavaTest(method, class, root *syntax.Node) bool {
	if !method.Is("method_declaration") || method.Child("body") == nil || method.Child("name") == nil {
		return false
	}
	if javaAnnotation(method, javaTestAnnotations) != nil {
		return true
	}
	// JUnit 3 goes by names. Its classes extend TestCase, often through one of the project's.
	isNamedAsTest := strings.HasPrefix(method.Child("name").Text, "test") && len(method.Child("parameters").Parts()) == 0
	isPublicVoid := mentions(javaModifiers(method).String(), "public") && method.Child("type").String() == "void"
	usesAnnotations := strings.Contains(root.Text, "@Test")
	return isNamedAsTest && isPublicVoid && !usesAnnotations && strings.Contains(class.Child("superclass").String(), "Test")
}

func javaModifiers(definition *syntax.Node) *syntax.Node {
	if first := definition.Part(0); first.Is("modifiers") {
		return first
	}
	return nil
}

func javaAnnotation(definition *syntax.Node, names ecosystem.Words) *syntax.Node {
	for _, annotation := range javaModifiers(definition).Parts() {
		if names.Has(lastName(annotation.Child("name").String())) {
			return annotation
		}
	}
	return nil
}

func javaMark(definition *syntax.Node) (mark Mark) {
	for _, annotation := range javaModifiers(definition).Parts() {
		name := lastName(annotation.Child("name").String())
		arguments := strings.ReplaceAll(annotation.Child("arguments").String(), " ", "")
		kind := Unmarked
		switch {
		case name == "Disabled", name == "Ignore", name == "Test" && strings.Contains(arguments, "enabled=false"):
			kind = Disabled
		case javaSystemMark().MatchString(name):
			kind = OtherSystem
		case strings.HasPrefix(name, "Enabled"), strings.HasPrefix(name, "Disabled"):
			kind = conditionKind(annotation.Text)
		case ecosystem.Words("Tag Tags Category IfProfileValue").Has(name), strings.Contains(arguments, "groups="),
			strings.Contains(arguments, "disabledWithoutDocker=true"):
			kind = OnRequest
		}
		mark = strongest(mark, markAt(kind, annotation))
	}
	return mark
}

func javaSetUpMark(g *guards, members *syntax.Node) (mark Mark) {
	for _, method := range members.Parts() {
		if javaAnnotation(method, javaSetUps) != nil {
			mark = strongest(mark, g.skipsOf(method.Child("body")))
		}
	}
	return mark
}

// linkJava notes the classes that inherit each test. A report names only them, and may give the test a display name.
func linkJava(p *project, tests []Test) []Test {
	if len(tests) == 0 {
		return tests
	}
	children := javaSubclasses(p)
	byClass := map[string]string{}
	for i, test := range tests {
		class := lastName(test.Name[:strings.LastIndexByte(test.Name, '.')])
		if _, known := byClass[class]; !known {
			byClass[class] = strings.Join(descendants(children, class), " ")
		}
		tests[i].heirs = byClass[class]
	}
	return tests
}

// javaSubclasses lists the classes that extend or implement each class, by their plain names.
func javaSubclasses(p *project) map[string][]string {
	children := map[string][]string{}
	for _, name := range p.names {
		if path.Ext(name) != ".java" || strings.Contains(name, "src/main/") {
			continue
		}
		text := p.read(name)
		if !strings.Contains(text, "extends") && !strings.Contains(text, "implements") {
			continue
		}
		root, err := ecosystem.Parse(name, text)
		if err != nil {
			continue
		}
		for clause := range root.All("superclass", "super_interfaces", "extends_interfaces") {
			for parent := range clause.All("type_identifier") {
				if parent.Within("type_arguments") == nil {
					children[parent.Text] = append(children[parent.Text], clause.Parent.Child("name").String())
				}
			}
		}
	}
	return children
}

func descendants(children map[string][]string, class string) []string {
	found, seen := []string{class}, map[string]bool{class: true}
	for i := 0; i < len(found); i++ {
		for _, child := range children[found[i]] {
			if !seen[child] {
				seen[child], found = true, append(found, child)
			}
		}
	}
	return found[1:]
}
