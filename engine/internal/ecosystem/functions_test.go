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
