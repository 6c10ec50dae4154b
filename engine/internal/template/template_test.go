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

func TestLintsWithNoFixOfTheirOwn(t *testing.T) {
	for _, c := range []struct {
		file               string
		line               int
		says, text, wanted string
	}{
		{"a.py", 2, `Incompatible return value type (got "None", expected "str")`, "def f() -> str:\n    return None\n", `-> "str | None":`},
		{"a.py", 2, `Incompatible default for argument "n" (default has type "None", argument`, "x: Optional[str]\ndef f(n: int = None): pass\n", "n: Optional[int] = None"},
		{"a.py", 1, "Function is missing a return type annotation", "def f(n: int):\n    print(n)\n", "(n: int) -> None:"},
		{"a.py", 3, "E722 do not use bare 'except'", "try:\n    f()\nexcept:\n    g()\n", "except Exception:"},
		{"a.py", 4, "B904 Within an except clause", "try:\n    f()\nexcept OSError as e:\n    raise Bad()\n", "raise Bad() from e"},
		{"a.go", 3, "Error return value of `g` is not checked", "package a\nfunc f() error {\n\tg()\n\treturn nil\n}\n", "\tif err := g(); err != nil {\n\t\treturn err\n\t}\n"},
	} {
		edits := Suggested(Complaint{c.file, c.line, c.says}, c.text, nil)
		if assert.NotEmpty(t, edits, c.says) {
			assert.Contains(t, edits[0].Apply(c.text), c.wanted)
		}
	}
}

func TestRenames(t *testing.T) {
	for file, text := range map[string]string{
		"a.py": "def NAME(a):\n    return a\n", "a.go": "package a\nfunc (t T) NAME() {}\n", "a.ts": "export const NAME = 1\n",
		"a.rs": "pub struct NAME;\n", "A.java": "class A {\n  int NAME() { return 1; }\n}\n",
	} {
		renames := Renames(file, strings.Replace(text, "NAME", "old", 1), strings.Replace(text, "NAME", "fresh", 1))
		if assert.Len(t, renames, 1, file) {
			assert.Equal(t, []string{"old", "fresh"}, []string{renames[0].Name, renames[0].To})
		}
	}
	assert.Empty(t, Renames("a.py", "LOW = 1\n", "HIGH = 9\n"), "another value is another constant")
	assert.Empty(t, Renames("a.py", "def old():\n    pass\n", "def one():\n    pass\ndef two():\n    pass\n"))
}

func TestSameCode(t *testing.T) {
	assert.True(t, SameCode("a.py", "x=f('a',1)  # one\n", "x = (\n    f(\"a\", 1,)\n)\n"))
	for _, pair := range [][2]string{
		{"x = (a + b) * c", "x = a + b * c"}, {"if a:\n    b\n    c\n", "if a:\n    b\nc\n"}, {"x = (1,)", "x = (1)"}, {"x = 'a b'", "x = 'ab'"},
	} {
		assert.False(t, SameCode("a.py", pair[0], pair[1]), pair[0])
	}
}

func TestANameThatIsBoundInAnotherWayIsNotLost(t *testing.T) {
	const before = "def f(edges):\n    edge = 1\n"
	for _, after := range []string{"[edge for edge in edges]", "lambda edge: edge", "(edge := 1)", "with edges as edge: pass"} {
		assert.Empty(t, Lost("a.py", before, "def f(edges):\n    "+after+"\n"), after)
	}
	assert.Len(t, Lost("a.py", before, "def f(edges):\n    edge\n"), 1)
}
