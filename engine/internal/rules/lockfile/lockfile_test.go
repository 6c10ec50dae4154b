package lockfile_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/rules/lockfile"
)

var samples = map[string][2]string{
	"package-lock.json":    {"{\"packages\": {\"\": {\"version\": \"9.0.0\", \"os\": [\"a\"]},\n\"node_modules/a/node_modules/@s/b\": {\"version\": \"1.2.3\"}}}", "npm @s/b 1.2.3:2"},
	"npm-shrinkwrap.json":  {`{"version": "9.0.0", "dependencies": {"b": {"version": "1.2.3"}}}`, "npm b 1.2.3:1"},
	"yarn.lock":            {"__metadata:\n  version: 6\n\"@s/b@^1\", \"@s/b@1\":\n  version \"1.2.3\"\n", "npm @s/b 1.2.3:4"},
	"pnpm-lock.yaml":       {"packages:\n  '@s/b@1.2.3':\n    x: y\nsnapshots:\n  c@1.0.0: {}\n", "npm @s/b 1.2.3:2"},
	"go.mod":               {"module m\nrequire example.com/b v1.2.3\n", "Go example.com/b 1.2.3:2"},
	"Cargo.lock":           {"[[package]]\nname = \"own\"\nversion = \"0.1.0\"\n[[package]]\nname = \"b\"\nversion = \"1.2.3\"\nsource = \"registry\"\n", "crates.io b 1.2.3:6"},
	"uv.lock":              {"version = 1\n[[package]]\nname = \"b\"\nversion = \"1.2.3\"\n", "PyPI b 1.2.3:4"},
	"Gemfile.lock":         {"GEM\n  specs:\n    b (1.2.3-java)\n      c (2.0)\n", "RubyGems b 1.2.3:3"},
	"requirements-dev.txt": {"a>=1\nb[x]==1.2.3 ; python_version > '3' # why\n", "PyPI b 1.2.3:2"},
}

func describe(locked []lockfile.Locked) (lines []string) {
	for _, l := range locked {
		lines = append(lines, fmt.Sprintf("%s %s %s:%d", l.Ecosystem, l.Name, l.Version, l.Pos.Line))
	}
	return lines
}

func TestParse(t *testing.T) {
	for name, sample := range samples {
		locked, err := lockfile.Parse(name, []byte(sample[0]))
		require.NoError(t, err, name)
		assert.Equal(t, []string{sample[1]}, describe(locked), name)
	}
}

func TestAddedLeavesOutWhatOnlyMovedAndNamesWhatItCannotRead(t *testing.T) {
	base := fstest.MapFS{"requirements.txt": {Data: []byte("a==1\n")}}
	head := fstest.MapFS{"app/requirements.txt": {Data: []byte("a==1\nb==2\n")}, "package-lock.json": {Data: []byte("{")}}
	added, err := lockfile.Added(base, head, []string{"app/requirements.txt", "package-lock.json"})
	require.ErrorContains(t, err, "package-lock.json")
	assert.Equal(t, []string{"PyPI b 2:2"}, describe(added))
}

func FuzzParse(f *testing.F) {
	for _, sample := range samples {
		f.Add([]byte(sample[0]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for name := range samples {
			locked, _ := lockfile.Parse(name, data)
			for _, l := range locked {
				require.Positive(t, l.Pos.Line)
			}
		}
	})
}
