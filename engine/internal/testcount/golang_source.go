package testcount

import (
	"go/build"
	"go/build/constraint"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

func isGoTestFile(name string) bool { return strings.HasSuffix(name, "_test.go") }

func hintsAtGoTests(name, text string) bool {
	return isGoTestFile(name) || strings.Contains(text, "\nfunc Test")
}

var (
	goTestName      = lazy.Regexp(`^(Test|Fuzz|Example)(?:$|\P{Ll})`)
	goTestParameter = lazy.Regexp(`^\*(?:\w+\.)?[TF]$`)
	goExampleOutput = lazy.Regexp(`(?im)^\s*(?://|/\*)\s*(?:unordered )?output:`)
	goSkip          = lazy.Regexp(`^(?:t|tb|tt|f|\w+\.T\(\))\.Skip(?:f|Now)?$`)
)

var goGuards = guards{
	calls: []string{"call_expression"}, functions: []string{"function_declaration", "method_declaration", "func_literal"},
	skip: func(call *syntax.Node) Mark {
		if goSkip().MatchString(call.Child("function").String()) {
			return markAt(Disabled, call)
		}
		return Mark{}
	},
}

func declareGo(name string, root *syntax.Node) (found []declaration) {
	g := goGuards.withHelpers(root)
	fileMark := strongest(goConstraint(root), goFileName(name))
	hasSuites := isGoTestFile(name) && strings.Contains(root.Text, `testify/suite"`)
	for _, function := range root.Parts() {
		id, body := function.Child("name"), function.Child("body")
		match := goTestName().FindStringSubmatch(id.String())
		if match == nil || body == nil {
			continue
		}
		d := newDeclaration(id.Text, function, function)
		parameters := function.Child("parameters").Parts()
		switch {
		case function.Is("method_declaration"):
			if !hasSuites || match[1] != "Test" || len(parameters) > 0 {
				continue
			}
			receiver := function.Child("receiver").Part(0)
			d.Name = strings.TrimPrefix(receiver.Child("type").String(), "*") + "." + id.Text
			d.failure = goFailure(d.nameOf(receiver) + ".T()")
		case match[1] == "Example":
			// An example with no output is only compiled.
			if !isGoTestFile(name) || !goExampleOutput().MatchString(body.Text) {
				continue
			}
			if strings.Contains(body.Text, "fmt.Print") {
				d.failure = `fmt.Println("pipeproof")`
			}
		case len(parameters) == 1 && goTestParameter().MatchString(parameters[0].Child("type").String()):
			d.failure = goFailure(d.nameOf(parameters[0]))
		default:
			continue
		}
		d.Mark = fileMark
		g.inspect(&d, body)
		found = append(found, d)
	}
	return found
}

// goFailure fails a test as it ends, since any function that it calls may still skip it.
func goFailure(t string) string {
	return "defer func() {\n\tif !" + t + ".Skipped() {\n\t\t" + t + ".Error(\"pipeproof\")\n\t}\n}()"
}

// nameOf returns the name of a parameter, and gives it one if it has none.
func (d *declaration) nameOf(parameter *syntax.Node) string {
	const given = "pipeproof"
	name := parameter.Child("name")
	switch {
	case parameter == nil:
	case name == nil:
		d.setUp = append(d.setUp, edit{parameter.Start, parameter.Start, given + " "})
	case name.Text == "_":
		d.setUp = append(d.setUp, edit{name.Start, name.End(), given})
	default:
		return name.Text
	}
	return given
}

// goSystemTags are set by the toolchain, beside the names of systems and architectures.
const goSystemTags ecosystem.Words = "unix cgo gc gccgo tinygo appengine boringcrypto"

func goConstraint(root *syntax.Node) Mark {
	for _, comment := range root.Children {
		if !comment.IsComment() {
			break
		}
		expression, err := constraint.Parse(comment.Text)
		if err != nil {
			continue
		}
		if ecosystem.Words("ignore never skip disabled").Has(expression.String()) {
			return markAt(Disabled, comment)
		}
		kind := OnRequest
		expression.Eval(func(tag string) bool {
			isRelease := strings.HasPrefix(tag, "go1.") || strings.HasPrefix(tag, "goexperiment.")
			if isRelease || goSystemTags.Has(tag) || namesGoSystem("x_"+tag+".go") {
				kind = OtherSystem
			}
			return false
		})
		return markAt(kind, comment)
	}
	return Mark{}
}

func goFileName(name string) Mark {
	base := path.Base(name)
	if namesGoSystem(strings.TrimLeft(base, "_.")) {
		return Mark{OtherSystem, 1, "the name " + base}
	}
	return Mark{}
}

// namesGoSystem reports whether a file's name ends in a system or an architecture. Only go/build has their list.
func namesGoSystem(base string) bool {
	nowhere := build.Context{GOOS: "none", GOARCH: "none", OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	matches, err := nowhere.MatchFile(".", base)
	return err == nil && !matches
}

// linkGo drops the functions outside _test.go files that other code calls, which are shared suites, and
// marks the tests of a package whose TestMain may leave before it runs them.
func linkGo(p *project, tests []Test) []Test {
	misplaced := map[string]string{}
	for _, test := range tests {
		if !isGoTestFile(test.File) {
			misplaced[test.Name] = test.File
		}
	}
	type guardedMain struct {
		file string
		mark Mark
	}
	called, mains := map[string]bool{}, map[string]guardedMain{}
	for _, name := range p.names {
		isWorthReading := isGoTestFile(name) || len(misplaced) > 0
		if path.Ext(name) != ".go" || !isWorthReading {
			continue
		}
		text := p.read(name)
		for _, use := range goTestUse().FindAllStringSubmatch(text, -1) {
			called[use[1]] = true
		}
		if strings.Contains(text, "\nfunc TestMain(") {
			mains[path.Dir(name)] = guardedMain{name, goMainGuard(name, text)}
		}
	}
	for i := range tests {
		main := mains[path.Dir(tests[i].File)]
		tests[i].markFrom(main.file, main.mark)
	}
	return slices.DeleteFunc(tests, func(test Test) bool { return !isGoTestFile(test.File) && called[test.Name] })
}

var goTestUse = lazy.Regexp(`(?:[.(\t]|, )((?:Test|Fuzz)\w*)[(),]`)

// goMainGuard finds a green way out of TestMain that comes before the tests.
func goMainGuard(name, text string) Mark {
	root, err := ecosystem.Parse(name, text)
	if err != nil {
		return Mark{}
	}
	for function := range root.All("function_declaration") {
		if function.Child("name").String() != "TestMain" {
			continue
		}
		m, body := function.Child("parameters").Part(0).Child("name").String(), function.Child("body")
		for n := range body.All("identifier", "call_expression", "return_statement") {
			if n.Text == m {
				break
			}
			leaves := n.Text == "os.Exit(0)" || n.Text == "return"
			if leaves && n.Within("func_literal") == nil {
				return under(markAt(Disabled, n), n, body)
			}
		}
	}
	return Mark{}
}
