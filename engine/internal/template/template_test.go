package template

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func everyLine(text string) map[int]float64 {
	scores := map[int]float64{}
	for line := range strings.Count(text, "\n") + 1 {
		scores[line+1] = 1
	}
	return scores
}

func results(name, text string) (texts []string) {
	for _, edit := range At(name, text, everyLine(text)) {
		texts = append(texts, edit.Apply(text))
	}
	return texts
}

func TestEachKindOfSlipHasItsEdit(t *testing.T) {
	frames := map[string]string{
		"a.py": "def f(a, b):\n    %\n", "a.go": "package a\nfunc f(a, b int) {\n\t%\n}\n", "a.ts": "function f(a: T, b: T) {\n  %\n}\n",
		"A.java": "class A { void f(int a, int b) {\n  %\n} }\n", "a.rs": "fn f(a: T, b: T) {\n    %\n}\n",
	}
	for _, c := range [][3]string{
		{"a.py", "return a < b", "return a <= b"},
		{"a.py", "return g(a, b)", "return g(b, a)"},
		{"a.py", "return a[b]", "return a[b - 1]"},
		{"a.py", "return a not in b", "return a in b"},
		{"a.py", "if a.x: pass", "if a is None or a.x: pass"},
		{"a.go", "a -= b", "a += b"},
		{"a.go", "g(a[:b+1])", "g(a[:b])"},
		{"a.go", "if !g(a) { return }", "if g(a) { return }"},
		{"a.ts", "return Math.min(a, b);", "return Math.max(a, b);"},
		{"a.ts", "return a && b;", "return a || b;"},
		{"a.ts", "return a.x * a.x;", "return a.x * b.x;"},
		{"A.java", "if (a > 0) b++;", "if (a > 0) b--;"},
		{"A.java", "g(true);", "g(false);"},
		{"a.rs", "g(a..b)", "g(a..=b)"},
	} {
		frame := frames[c[0]]
		assert.Contains(t, results(c[0], strings.Replace(frame, "%", c[1], 1)), strings.Replace(frame, "%", c[2], 1))
	}
}

func TestTestsAndAssertionsAreLeftAlone(t *testing.T) {
	assert.Empty(t, results("a.rs", "#[cfg(test)]\nmod tests {\n    fn f(a: u8) -> bool { a < 1 }\n}\n"))
	assert.Empty(t, results("a.py", "def f(a):\n    assert a < 1  # 1 < 2\n"))
}

func TestSuggestions(t *testing.T) {
	for _, c := range [][4]string{
		{"a.py", "NameError: name 'totl' is not defined. Did you mean: 'total'?", "print(totl, totls)", "print(total, totls)"},
		{"a.py", "SyntaxError: expected ':'", "if a", "if a:"},
		{"a.ts", "error TS2339: Property 'lenght' does not exist", "a.lenght + b.length", "a.length + b.length"},
		{"a.go", "non-constant format string in call to fmt.Errorf", "package a; var e = fmt.Errorf(m)", `package a; var e = fmt.Errorf("%s", m)`},
		{"a.go", "declared and not used: x", "package a; func f() { x := g() }", "package a; func f() { _ = g() }"},
		{"a.go", "declared and not used: err", "package a; func f() { err := g() }", ""},
	} {
		got := ""
		if edits := Suggested(Complaint{c[0], 1, c[1]}, c[2], nil); len(edits) > 0 {
			got = edits[0].Apply(c[2])
		}
		assert.Equal(t, c[3], got, c[1])
	}
}

func TestImports(t *testing.T) {
	for _, c := range [][4]string{
		{"a.go", "undefined: bytes", "package a\n\nimport \"os\"\n", "package a\n\nimport (\n\t\"bytes\"\n\t\"os\"\n)\n"},
		{"a.go", `"os" imported and not used`, "package a\n\nimport \"os\"\n", "package a\n"},
		{"a.py", "F821 undefined name 'Path'", "\"\"\"A.\"\"\"\n\nx = Path()\n", "\"\"\"A.\"\"\"\n\nfrom pathlib import Path\n\nx = Path()\n"},
		{"a.py", "name 'math' is not defined", "import json\nimport os\n", "import json\nimport math\nimport os\n"},
		{"A.java", "cannot find symbol\n  symbol:   class List", "package a;\n\nclass A {}\n", "package a;\n\nimport java.util.List;\n\nclass A {}\n"},
		{"a.js", "'b' is defined but never used", "\n\nimport { a, b } from 'm';\n", "\n\nimport { a } from 'm';\n"},
		{"a.js", "'fs' is assigned a value but never used", "\n\nconst fs = require('fs');\nf();\n", "\n\nf();\n"},
		{"a.js", "'x' is assigned a value but never used", "\n\nconst x = f();\n", "\n\nconst x = f();\n"},
		{"a.py", "name 'unheard' is not defined", "x = 1\n", "x = 1\n"},
	} {
		assert.Equal(t, c[3], Imports(c[0], c[2], []Complaint{{c[0], 3, c[1]}}, nil), c[1])
	}
}

func FuzzEdits(f *testing.F) {
	f.Add("def f(a):\n    if a.b < g(a, 1): return []\n", "name 'b' is not defined")
	f.Add("package a\nfunc f() { for x := range y {} }", "declared and not used: x")
	f.Fuzz(func(_ *testing.T, text, message string) {
		for _, name := range []string{"a.py", "a.go", "a.js", "A.java", "a.rs"} {
			results(name, text)
			Reach(name, text, map[string]bool{"f": true}, []int{1}, false)
			ApplyAll(text, Suggested(Complaint{name, 2, message}, text, nil))
			Imports(name, text, []Complaint{{name, 1, message}}, nil)
		}
	})
}
