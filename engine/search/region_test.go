package search

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRegionsInAnyCommentStyle(t *testing.T) {
	for _, style := range []string{"# %", "  // %", "-- %", "/* % */", "<!-- % -->", ";; %", "\ufeff#%"} {
		begin, end := strings.Replace(style, "%", "pipeproof:begin a", 1), strings.Replace(style, "%", "pipeproof:end", 1)
		text, found := replaceRegion(begin+"\r\nold\r\n"+end, "a", "one\ntwo")
		require.True(t, found, style)
		assert.Equal(t, begin+"\r\none\r\ntwo\r\n"+end, text)
	}
}

func TestAReplyMayRepeatTheWholeFile(t *testing.T) {
	text, _ := replaceRegion("x\n# pipeproof:begin a\n# pipeproof:end\n", "a", "changed\n# pipeproof:begin a\nnew\n# pipeproof:end\n")
	assert.Equal(t, "x\n# pipeproof:begin a\nnew\n# pipeproof:end\n", text)
}

func TestSelectNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"x = 'pipeproof:begin a'\n":                  `has no region "a": put it between`,
		"# pipeproof:begin b\n# pipeproof:end\n":     "its regions are: b",
		"\n# pipeproof:begin a\n":                    "f.py:2: the region a has no `pipeproof:end`",
		"# pipeproof:end\n":                          "f.py:1: `pipeproof:end` ends no region",
		"/* pipeproof:begin */\n":                    "needs a name",
		"# pipeproof:begin a\n# pipeproof:begin b\n": "f.py:2: a region begins inside",
		"# pipeproof:begin a\n# pipeproof:end\n# pipeproof:begin a\n# pipeproof": "two regions called a",
		"\xff\xfe": "not UTF-8 text",
	} {
		_, err := Select(fstest.MapFS{"f.py": {Data: []byte(text)}}, "f.py", "a")
		assert.ErrorContains(t, err, want)
	}
}

func TestSelectInAFolder(t *testing.T) {
	files := fstest.MapFS{"app/a.py": {Data: []byte("# pipeproof:begin core\n# pipeproof:end\n")}, "app/lib/b.py": {}}
	chosen, err := Select(files, "app", "core", "lib", "*.go")
	require.NoError(t, err)
	assert.Equal(t, []Editable{{"app/a.py", "core"}, {Path: "app/lib"}, {Path: "app/*.go"}}, chosen)
}

func FuzzRegions(f *testing.F) {
	f.Add("a\n# pipeproof:begin r\nb\n# pipeproof:end\nc", "```go\n# pipeproof:end\n```")
	f.Fuzz(func(t *testing.T, text, reply string) {
		for _, block := range fencedBlocks(reply) {
			require.Contains(t, reply, block)
		}
		parts, err := splitRegions(text)
		if err != nil {
			return
		}
		var whole strings.Builder
		for _, part := range parts {
			whole.WriteString(part.text)
		}
		require.Equal(t, text, whole.String())
		if edited, found := replaceRegion(text, "r", reply); found && sameOutside(text, edited, []string{"r"}) {
			require.True(t, strings.HasPrefix(edited, parts[0].text) && strings.HasSuffix(edited, parts[len(parts)-1].text))
		}
	})
}
