package testcount

import (
	"fmt"
	"go/format"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

// archives reads the cases in a folder of testdata.
func archives(t testing.TB, folder string) map[string]*txtar.Archive {
	names, err := filepath.Glob(filepath.Join("testdata", folder, "*.txtar"))
	require.NoError(t, err)
	require.NotEmpty(t, names)
	all := map[string]*txtar.Archive{}
	for _, name := range names {
		all[stem(name)], err = txtar.ParseFile(name)
		require.NoError(t, err)
	}
	return all
}

func filesOf(archive *txtar.Archive) fs.FS {
	files := fstest.MapFS{}
	for _, file := range archive.Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data, Mode: 0o644}
	}
	return files
}

// The header of each case lists all its tests, with their marks.
func TestFind(t *testing.T) {
	for name, archive := range archives(t, "find") {
		t.Run(name, func(t *testing.T) {
			var got strings.Builder
			for _, test := range Find(filesOf(archive)) {
				fmt.Fprintf(&got, "%s:%d %s", test.File, test.Line, test.Name)
				if test.Mark.Kind != Unmarked {
					fmt.Fprintf(&got, " [%s at %d]", test.Mark.Kind, test.Mark.Line)
				}
				got.WriteString("\n")
			}
			assert.Equal(t, string(archive.Comment), got.String())
		})
	}
}

func TestFailingTestsStillParseAndKeepTheirNamesAndMarks(t *testing.T) {
	outline := func(tests []Test) (lines []string) {
		for _, test := range tests {
			lines = append(lines, fmt.Sprint(test.Name, test.Mark.Kind))
		}
		return lines
	}
	for _, archive := range archives(t, "find") {
		for _, file := range archive.Files {
			tests := InFile(file.Name, string(file.Data))
			if len(tests) == 0 {
				continue
			}
			failing := MakeFail(file.Name, string(file.Data), tests)
			assert.NotEqual(t, string(file.Data), failing, file.Name)
			assert.Equal(t, outline(tests), outline(InFile(file.Name, failing)), failing)
			root, err := ecosystem.Parse(file.Name, failing)
			require.NoError(t, err)
			for n := range root.All() {
				assert.False(t, n.Broken, failing)
			}
			if filepath.Ext(file.Name) == ".go" {
				formatted, err := format.Source([]byte(failing))
				require.NoError(t, err)
				assert.Equal(t, string(formatted), failing)
			}
		}
	}
}

func TestMakeFail(t *testing.T) {
	// Each text has one test. What is added stands between « and ».
	for name, marked := range map[string]string{
		"test_guard.py":   "def test_a():\n    '''Doc.'''\n    if WIN:\n        pytest.skip()  # why«\n    int(str(None))»\n    assert a()\n",
		"test_line.py":    "def test_a(): «int(str(None)); »assert a()\n",
		"test_crlf.py":    "def test_a():\r\n    «int(str(None))\r\n    »assert a()\r\n",
		"arrow.test.js":   "it('a', () => «Array(-1) && »expect(a()).toBe(1))\n",
		"named.test.js":   "it('a', «() => Array(-1) && »check);\n",
		"empty.test.js":   "it('a', () => {«\n    Array(-1);\n»});\n",
		"guard.test.js":   "it('a', function () {\n  if (win) this.skip()«\n  Array(-1)»\n  assert(a())\n})\n",
		"panics.rs":       "#[test]\n#[should_panic]\nfn a() {\n    «if std::hint::black_box(true) {\n        return;\n    }\n    »b();\n}\n",
		"AssumeTest.java": "class A {\n  @Test void a() {\n    assumeTrue(up());«\n    Integer.parseInt(\"pipeproof\");»\n    b();\n  }\n}\n",
	} {
		text := regexp.MustCompile(`«[^»]*»`).ReplaceAllString(marked, "")
		assert.Equal(t, strings.NewReplacer("«", "", "»", "").Replace(marked), MakeFail(name, text, InFile(name, text)), name)
	}
}

func TestMakeFailLeavesOtherTestsAlone(t *testing.T) {
	const text = "def test_a():\n    assert a\n\ndef test_b():\n    assert b\n"
	chosen := []Test{{File: "test_x.py", Name: "test_b"}, {File: "test_y.py", Name: "test_a"}}
	assert.Equal(t, strings.Replace(text, "assert b", "int(str(None))\n    assert b", 1), MakeFail("test_x.py", text, chosen))
}

func FuzzFind(f *testing.F) {
	for _, archive := range archives(f, "find") {
		for _, file := range archive.Files {
			f.Add(file.Name, string(file.Data))
		}
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		tests := InFile(name, text)
		names := map[string]bool{}
		for _, test := range tests {
			assert.False(t, names[test.Name], "names are unique")
			assert.LessOrEqual(t, test.Line, test.EndLine)
			names[test.Name] = true
		}
		MakeFail(name, text, tests)
		if fs.ValidPath(name) {
			assert.LessOrEqual(t, len(Find(fstest.MapFS{name: {Data: []byte(text)}})), len(tests))
		}
	})
}

func TestATodoFailsOnlyAfterItHasCoveredItsCode(t *testing.T) {
	const text = "test('a', { todo: 'later' }, () => {\n  covered()\n})\n"
	failing := MakeFail("a.test.js", text, InFile("a.test.js", text))
	assert.Regexp(t, `\{\n  covered\(\)\n  \S.*\n\}`, failing)
}
