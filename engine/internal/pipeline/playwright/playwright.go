// Package playwright reads Playwright specs, in TypeScript, JavaScript and Python, into the calls that they make.
package playwright

import (
	"path"
	"slices"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// maxDepth caps how deeply a spec's syntax may nest.
const maxDepth = 1000

// Spec is one test file.
type Spec struct {
	File  *pipeline.File
	Calls []*Call
	// Err is the first place that could not be parsed. The rest is still read.
	Err *pipeline.Error
}

// Call is a call, or a Python decorator.
type Call struct {
	// Callee is the dotted name that is called, with () for a call on the way: expect().not.toBeVisible.
	Callee string
	// Args are the arguments, by position.
	Args []Arg
	// Test is the title or name of the test that holds the call.
	Test string
	// Dropped is set when the call is a statement of its own, and nothing awaits its result.
	Dropped bool
	// Conditional is set inside an if, and Looped inside a loop.
	Conditional, Looped bool
	// Async is set inside an async function.
	Async bool

	file          *pipeline.File
	start, method int
}

// Arg is an argument.
type Arg struct {
	// Text is a string's content up to its first placeholder, or else the argument's source.
	Text                 string
	IsString, IsFunction bool
}

// Start returns where the call begins.
func (c *Call) Start() pipeline.Pos { return c.file.PosOf(c.start) }

// Pos returns where the last name of the callee stands.
func (c *Call) Pos() pipeline.Pos { return c.file.PosOf(c.method) }

// Method returns the last name of the callee.
func (c *Call) Method() string { return c.Callee[strings.LastIndexByte(c.Callee, '.')+1:] }

// IsPython reports whether the spec is written in Python.
func (s *Spec) IsPython() bool { return path.Ext(s.File.Path) == ".py" }

// IsSource reports whether a file is in one of the languages that can be read.
func IsSource(name string) bool {
	return slices.Contains([]string{".ts", ".mts", ".cts", ".tsx", ".js", ".mjs", ".cjs", ".jsx", ".py"}, path.Ext(name))
}

// IsTestFile reports whether a file is named as test runners expect.
func IsTestFile(name string) bool {
	if !IsSource(name) {
		return false
	}
	stem := strings.TrimSuffix(path.Base(name), path.Ext(name))
	if path.Ext(name) == ".py" {
		return strings.HasPrefix(stem, "test_") || strings.HasSuffix(stem, "_test")
	}
	return slices.Contains([]string{".spec", ".test", ".e2e", ".e2e-spec"}, path.Ext(stem))
}

// Uses reports whether a test file uses Playwright: by importing it, or by taking
// its `page` fixture, as a spec does that imports `test` from a file of its own.
func Uses(text string) bool {
	for _, mark := range []string{"@playwright/", `'playwright'`, `"playwright"`, "playwright/test", "from playwright", "import playwright"} {
		if strings.Contains(text, mark) {
			return true
		}
	}
	takesPage := strings.Contains(text, "async ({ page") || strings.Contains(text, "async ({page") ||
		strings.Contains(text, "def test") && strings.Contains(text, " page.goto(")
	return takesPage && !strings.Contains(text, "uppeteer")
}

// Read parses a spec.
func Read(file *pipeline.File) (*Spec, error) {
	if !IsSource(file.Path) {
		return nil, &pipeline.Error{Path: file.Path, Reason: pipeline.NotAPipeline}
	}
	spec := &Spec{File: file}
	err := syntax.Walk(ecosystem.GrammarOf(file.Path), file.Text, func(cursor *sitter.TreeCursor) error {
		(&reader{spec: spec, cursor: cursor}).walk(context{}, "", 0)
		return nil
	})
	if err != nil {
		return nil, &pipeline.Error{Path: file.Path, Reason: err.Error()}
	}
	return spec, nil
}
