// Package testcount counts a project's tests: those that its source declares, from syntax
// trees, and those that a job ran, from each test runner's own report.
//
// An ecosystem has two files: NAME_source.go finds its tests, and NAME_runners.go reads its runners.
package testcount

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Test is a test as its source declares it.
type Test struct {
	// Name has the classes or suites around it. It is unique in its file, and stays the same when lines move.
	File, Name    string
	Line, EndLine int
	// LinesAbove counts those of its decorators or attributes before Line.
	LinesAbove int
	// Mark is what in the source may keep it from running.
	Mark Mark

	// heirs are the plain names of the Java classes that inherit it, with spaces between them.
	heirs string
}

// A language finds the tests in the files of one ecosystem.
type language struct {
	// hint is a quick look at a file, which is parsed only if this holds.
	hint    func(name, text string) bool
	declare func(name string, root *syntax.Node) []declaration
	// link, when set, corrects the tests of a whole project by what other files say of them.
	link func(p *project, tests []Test) []Test
}

var languages = map[*ecosystem.Ecosystem]language{
	ecosystem.Go:     {hint: hintsAtGoTests, declare: declareGo, link: linkGo},
	ecosystem.Python: {hint: hintsAtPythonTests, declare: declarePython},
	ecosystem.Node:   {hint: hintsAtNodeTests, declare: declareNode},
	ecosystem.Rust:   {hint: hintsAtRustTests, declare: declareRust, link: linkRust},
	ecosystem.JVM:    {hint: hintsAtJavaTests, declare: declareJava, link: linkJava},
}

// A declaration is a test with its place in a syntax tree.
type declaration struct {
	Test
	// body is nil for a test that has none.
	body *syntax.Node
	// guard is the last of the statements that decide whether the rest runs, if there are any.
	guard *syntax.Node
	// failure, when set, takes the place of the language's [ecosystem.Defect]. It is whole statements.
	failure string
	// setUp are further edits that the failure needs.
	setUp []edit
}

// newDeclaration takes the node that has the test's name, and the one that spans it.
func newDeclaration(name string, at, whole *syntax.Node) declaration {
	first := whole
	if whole.Parent.Is("decorated_definition") {
		first = whole.Parent
	} else if whole.Parent != nil && whole.Is("function_item") {
		above := whole.Parent.Children[:slices.Index(whole.Parent.Children, whole)]
		for len(above) > 0 && above[len(above)-1].Is("attribute_item") {
			first, above = above[len(above)-1], above[:len(above)-1]
		}
	}
	return declaration{Test: Test{Name: name, Line: at.Line, EndLine: whole.Line + strings.Count(whole.Text, "\n"), LinesAbove: max(at.Line-first.Line, 0)}}
}

const (
	maxFiles = 100_000
	maxTests = 200_000
	// maxSource bounds the bytes that are read of one project.
	maxSource = 256 << 20
)

// A project is the source files of a tree.
type project struct {
	files fs.FS
	names []string
	// unread is what is left of maxSource.
	unread int
}

// read returns "" for a file that is missing or too large.
func (p *project) read(name string) string {
	if p.unread <= 0 {
		return ""
	}
	file, err := p.files.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, err := bounded.Read(file, syntax.MaxBytes)
	if err != nil {
		return ""
	}
	p.unread -= len(data)
	return string(data)
}

// dataFolder matches the folders whose code is input to tests, or a copy of someone else's.
var dataFolder = lazy.Regexp(`(?:^|/)(?:_*(?:tests?[-_]?)?fixtures?_*|tests?[-_]?(?:data|files|projects?|resources)|` +
	`(?:tests?|__tests__)/(?:data|resources|inputs?)|_?vendor(?:ed)?|third[-_]?party|site-packages|bower_components|\.yarn|\.?venv|` +
	`src/it|archetype-resources|[^/]*\{\{[^/]*)$`)

// sampleFolder matches the start of a path whose tests show users something, and need not be part of the project's checks.
var sampleFolder = lazy.Regexp(`^(?:[^/]+/)??(?:_?examples|samples|demos?|templates?|docs?|tutorials?|bench(?:es|marks?)?|playgrounds?)/|^_?(?:example|sample)/`)

// Find returns the project's own tests, in the order of their files and lines.
func Find(files fs.FS) []Test {
	p := &project{files: files, unread: maxSource}
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error { // what cannot be listed has no tests to find
		switch {
		case err != nil:
		case entry.IsDir():
			if ecosystem.IsForeignFolder(entry.Name()) || dataFolder().MatchString(name) {
				return fs.SkipDir
			}
		case len(p.names) == maxFiles:
			return fs.SkipAll
		case entry.Type().IsRegular() && ecosystem.IsSource(name):
			p.names = append(p.names, name)
		}
		return nil
	})
	var all []Test
	for _, e := range ecosystem.All() {
		var tests []Test
		for _, name := range p.names {
			if ecosystem.OfSource(name) == e && len(all)+len(tests) < maxTests {
				tests = append(tests, InFile(name, p.read(name))...)
			}
		}
		if link := languages[e].link; link != nil {
			tests = link(p, tests)
		}
		all = append(all, tests...)
	}
	slices.SortStableFunc(all, func(a, b Test) int { return strings.Compare(a.File, b.File) })
	return all
}

// InFile returns the tests of one file. It cannot see what other files say of them, as [Find] does.
func InFile(name, text string) (tests []Test) {
	for _, d := range declarations(name, text) {
		tests = append(tests, d.Test)
	}
	return tests
}

func declarations(name, text string) []declaration {
	lang, known := languages[ecosystem.OfSource(name)]
	if !known || !lang.hint(name, text) {
		return nil
	}
	root, err := ecosystem.Parse(name, text)
	if err != nil {
		return nil
	}
	found := lang.declare(name, root)
	sample := sampleFolder().FindString(name)
	taken, repeats := map[string]bool{}, map[string]int{}
	for i := range found {
		d := &found[i]
		d.File = name
		for written := d.Name; taken[d.Name]; {
			repeats[written]++
			d.Name = fmt.Sprintf("%s #%d", written, repeats[written]+1)
		}
		taken[d.Name] = true
		if sample != "" {
			d.Mark = strongest(d.Mark, Mark{OnRequest, d.Line, "it is under " + sample})
		}
	}
	return found
}

var repeatNumber = lazy.Regexp(` #\d+$`)

// writtenName is a test's name without the number that tells it from an earlier test of that name.
func writtenName(test Test) string { return repeatNumber().ReplaceAllString(test.Name, "") }

func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }
