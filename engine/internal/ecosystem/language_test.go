package ecosystem

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

var sums = map[string]string{
	"a.go":   "package a\n\nfunc f() int { return é + b }",
	"a.py":   "#\n\ndef f(): return é + b",
	"a.js":   "//\n\nconst f = () => é + b",
	"a.ts":   "//\n\nconst f = (): number => é + b",
	"a.tsx":  "//\n\nconst f = () => <p>{é + b}</p>",
	"A.java": "//\n\nclass A { int f() { return é + b; } }",
	"a.rs":   "//\n\nfn f() -> i32 { é + b }",
}

func TestEachLanguageIsParsed(t *testing.T) {
	for name, text := range sums {
		root, err := Parse(name, text)
		require.NoError(t, err)
		found := slices.Collect(root.All("binary_expression", "binary_operator"))
		require.Len(t, found, 1, name)
		right := found[0].Child("right")
		assert.Equal(t, []any{"b", "b", 3}, []any{right.Text, text[right.Start:right.End()], right.Line}, name)
		assert.Same(t, root, right.Within(root.Kind))
		assert.False(t, root.Has("ERROR"), name)
	}
}

func TestACharacterMaySpanTwoReads(t *testing.T) {
	for pad := range 4 {
		root, err := Parse("a.py", "#"+strings.Repeat(" ", pad)+"\n"+strings.Repeat("变量 = 1\n", 2000))
		require.NoError(t, err)
		assert.False(t, root.Has("ERROR"))
	}
}

func TestLimits(t *testing.T) {
	_, err := Parse("a.py", strings.Repeat("#", syntax.MaxBytes+1))
	require.ErrorContains(t, err, "larger than")
	_, err = Parse("a.js", strings.Repeat("[", 2000)+strings.Repeat("]", 2000))
	require.ErrorContains(t, err, "nests")
	_, err = Parse("a.txt", "")
	require.ErrorContains(t, err, "language")
}

func FuzzParse(f *testing.F) {
	for name, text := range sums {
		f.Add(name, text)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		root, _ := Parse(name, text)
		for n := range root.All() {
			require.Equal(t, text[n.Start:n.End()], n.Text)
		}
	})
}
