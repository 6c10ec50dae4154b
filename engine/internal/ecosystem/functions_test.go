package ecosystem

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABrokenFunctionKeepsTheLayoutOfItsFile(t *testing.T) {
	// Each @ is where the language's failing statement goes.
	for name, want := range map[string]string{
		"a.go":   "package a\n\nfunc left() int {\n\t@\n\treturn 1\n}\n\nfunc other() int { return 2 }\n",
		"b.go":   "package a\n\nfunc (s S) left() int { @; return 1 }\n",
		"a.py":   "def left():\r\n    \"\"\"Doc.\"\"\"\r\n    @\r\n    return 1\r\n",
		"a.js":   "function left() {\n  @;\n  return 1;\n}\nexports.left = () => @ && 1;\n",
		"b.ts":   "class A {\n  left() {\n    @\n    return 1\n  }\n}\n",
		"a.rs":   "fn left() -> u8 {\n    @;\n    1\n}\nconst fn left() -> u8 {\n    1\n}\n#[cfg(test)]\nmod tests {\n    fn left() {\n        f()\n    }\n}\n",
		"A.java": "class A {\n  int left() {\n    @;\n    return 1;\n  }\n  abstract int left(int a);\n}\n",
	} {
		original := strings.NewReplacer("@\n\t", "", "@; ", "", "@\r\n    ", "", "@;\n    ", "", "@;\n  ", "", "@ && ", "", "@\n    ", "").Replace(want)
		broken, functions := BreakFunctions(name, original, func(function string) bool { return function == "left" })
		assert.Equal(t, strings.ReplaceAll(want, "@", OfSource(name).Language.Defect.Statement), broken, name)
		assert.Len(t, functions, strings.Count(want, "@"), name)
	}
}

func TestCAndShellTakeADefect(t *testing.T) {
	for name, want := range map[string]string{
		"a.c":   "static char *left(int n) {\n  @;\n  return 0;\n}\nint other(void) { return 1; }\n",
		"a.cpp": "int &Shop::left() {\n  @;\n  return n;\n}\nconstexpr int left(int) {\n  return 1;\n}\n",
		"a.sh":  "left() {\n  @; echo 1\n}\nother() { echo 2; }\n",
		"b.sh":  "#!/bin/sh\n@; echo 1\n",
	} {
		statement := cDefect.Statement
		if isShell(name) {
			statement = shellDefect
		}
		original := strings.NewReplacer("@;\n  ", "", "@; ", "").Replace(want)
		broken, functions := BreakFunctions(name, original, func(function string) bool { return function == "left" || function == "b.sh" })
		assert.Equal(t, strings.ReplaceAll(want, "@", statement), broken, name)
		assert.Len(t, functions, 1, name)
	}
}

func TestOnlyConstantsThatComeOutAreChanged(t *testing.T) {
	for name, texts := range map[string][2]string{
		"a.py": {"print(f'sum {n}', b'raw', x['key'])\nopen('in')\ndef f():\n    return 7\n", "print(f'Sum {n}', b'raw', x['key'])\nopen('in')\ndef f():\n    return 8\n"},
		"a.go": {"package a\nfunc f() string { fmt.Printf(\"%d\"); return \"Ok\" }", "package a\nfunc f() string { fmt.Printf(\"%d\"); return \"ok\" }"},
		"a.c":  {"int main() { puts(\"hi\"); return 0; }", "int main() { puts(\"Hi\"); return 0; }"},
		"a.rs": {"fn main() { println!(\"hi\"); }", "fn main() { println!(\"Hi\"); }"},
		"a.sh": {"echo \"total\"; echo $x; cp a b", "echo \"Total\"; echo $x; cp a b"},
	} {
		assert.Equal(t, texts[1], ChangeConstants(name, texts[0]), name)
	}
}

func FuzzDefects(f *testing.F) {
	f.Add("int *f(void) { return 2; }")
	f.Add("f() { echo \"a\"; }\nprint('a')")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.c", "a.cpp", "a.sh", "a.py", "a.js"} {
			broken, functions := BreakFunctions(name, text, func(string) bool { return true })
			assert.Equal(t, len(functions) > 0, broken != text)
			assert.GreaterOrEqual(t, len(ChangeConstants(name, text)), len(text)-strings.Count(text, "0"))
		}
	})
}
