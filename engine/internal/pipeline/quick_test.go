package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const everydayYAML = `---
# A comment.
name: 'It''s CI' # Another.
"on":
  push:
  pull_request: {types: [opened, "edited"], empty: []}
jobs:
  tést:
    if: a ==
      b
    n: [1, 1.5, true, ~, 0x1f,
      2026-01-01, -x]
    steps:
    - run: |
        echo "a: b" # kept

          deeper
      # Dropped.
    -   with:
          url: https://example.com/#x
        text: >-
          one
          two

            three
          four
    - - nested
`

func dump(n *Node) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d:%d %d %d %q %d\n", n.Line, n.Column, n.Kind, n.Style, n.Value, len(n.segments))
	for _, item := range n.items {
		text.WriteString(dump(item))
	}
	for _, pair := range n.pairs {
		text.WriteString(dump(pair.Key) + dump(pair.Value))
	}
	return text.String() + "end\n"
}

// agrees requires that whatever the quick reader takes, the library reads alike.
func agrees(t *testing.T, text string) (taken bool) {
	file, err := NewFile("ci.yml", []byte(text))
	if err != nil {
		return false
	}
	root, taken := readQuickly(file, true)
	if taken {
		docs, err := readFully(file, true)
		require.NoError(t, err, "%q", text)
		require.Len(t, docs, 1)
		require.Empty(t, docs[0].duplicates)
		require.Equal(t, dump(docs[0].root), dump(root), "%q", text)
	}
	return taken
}

func TestTheQuickReaderAgreesWithTheLibraryAfterAnyOneSlip(t *testing.T) {
	require.True(t, agrees(t, everydayYAML))
	for i := range len(everydayYAML) {
		agrees(t, everydayYAML[:i])
		agrees(t, everydayYAML[:i]+everydayYAML[i+1:])
		for _, c := range " \n-:#'\"[]{},|>&?" {
			agrees(t, everydayYAML[:i]+string(c)+everydayYAML[i:])
		}
	}
}

func FuzzQuickReader(f *testing.F) {
	f.Add(everydayYAML)
	f.Add("a:\n- b: |\n   c\n- {d: [e]}\n")
	f.Fuzz(func(t *testing.T, text string) { agrees(t, text) })
}
