package ecosystem

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

func TestWhatManifestsAllow(t *testing.T) {
	released := strings.Fields("0.9.0 1.2 1.2.5 1.3.0 1.4.0rc1 2.0.0")
	for _, c := range []struct{ command, file, text, want string }{
		{"npm install", "package.json", `{"dependencies": {"a": "~1.2.0", "b": "file:../b"}}`, "1.2 1.2.5"},
		{"pip install -r r.txt", "r.txt", "a[x] ~=1.2  # why\r\nb>=1; os_name=='nt'\r\n", "1.2 1.2.5 1.3.0"},
		{"pip install -r r.txt", "r.txt", "a>1.2,<=1.3", "1.2.5 1.3.0"},
		{"pip install -e .[test]", "pyproject.toml", "[project]\ndependencies = [\"a==1.2\"]", "1.2"},
		{"cargo test", "Cargo.toml", "[dependencies]\na = { version = \"1.2.5\" }\nb = { path = \"b\" }", "1.2.5 1.3.0"},
		{"go test ./...", "go.mod", "module m\nrequire example.com/a v1.2.5\nrequire example.com/b v1.0.0 // indirect\n", "1.2.5 1.3.0"},
	} {
		project := Installed(fstest.MapFS{c.file: {Data: []byte(c.text)}}, ".", strings.Fields(c.command))
		require.NotNil(t, project, c.text)
		require.Len(t, project.Requirements, 1, c.text)
		assert.Equal(t, strings.Fields(c.want), Allowed(project.Requirements[0], released), c.text)
	}
}

func TestAPackagesFileGivesItsVersion(t *testing.T) {
	for url, name := range map[string]string{
		"https://registry.test/@scope/left-pad/-/left-pad-1.2.3.tgz":  "@scope/left-pad",
		"https://registry.test/ab/left_pad-1.2.3-py3-none-any.whl":    "Left.Pad",
		"https://registry.test/example.com/!left!pad/@v/v1.2.3.zip":   "example.com/LeftPad",
		"https://registry.test/crates/left-pad/1.2.3/download":        "left-pad",
		"https://registry.test/crates/left-pad/left-pad-1.2.3.tar.gz": "left-pad",
	} {
		match := FileOf(name).FindStringSubmatch(url)
		require.NotNil(t, match, url)
		assert.Equal(t, "1.2.3", strings.TrimPrefix(match[1], "v"))
		assert.Nil(t, FileOf("pad").FindStringSubmatch(url), url)
	}
}

func TestABoundGoesOnTheRequirementsOwnLine(t *testing.T) {
	for _, c := range [][3]string{
		{"requirements.txt", "lib[x]>=1  # why\n", "lib[x]>=1,<3  # why\n"},
		{"requirements.txt", "lib\n", "lib<3\n"},
		{"pyproject.toml", `dependencies = ["libx", "lib>=1"]`, `dependencies = ["libx", "lib>=1,<3"]`},
		{"package.json", `{"lib": "*"}`, `{"lib": "2.9"}`},
		{"Cargo.toml", `lib = { version = "2" }`, `lib = { version = "=2.9" }`},
	} {
		assert.Equal(t, c[2], WithBound(c[0], c[1], Requirement{Name: "lib", At: pipeline.Pos{Line: 1}}, "2.9", "3"))
	}
}

func TestAddedPackagesLeavesOutWhatWasChosenAlready(t *testing.T) {
	const before = "module m\nrequire example.com/old v1.0.0 // indirect\n"
	const after = "module m\nrequire example.com/old v1.0.0\nrequire example.com/new v1.0.0\nrequire example.com/needed v1.0.0 // indirect\n"
	assert.Equal(t, []string{"example.com/new"}, AddedPackages("go.mod", before, after))
	assert.Equal(t, []string{"-i https://index.test"}, AddedPackages("requirements/dev.txt", "a\n", "a>=2\n-i https://index.test\n"))
}

func FuzzManifests(f *testing.F) {
	f.Add("a~=1\n[dependencies]\nb = \"1\"")
	f.Add(`{"dependencies": {"a; rm": "1"}, "packages": {"": 1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		files := fstest.MapFS{}
		for name := range strings.FieldsSeq("package.json package-lock.json r pyproject.toml Cargo.toml Cargo.lock go.mod go.sum") {
			files[name] = &fstest.MapFile{Data: []byte(text)}
			AddedPackages(name, "", text)
		}
		AddedPackages("requirements.txt", "", text)
		readRustSuggestions(text)
		for _, command := range []string{"npm ci", "pip install -r r .", "cargo test", "go test"} {
			if project := Installed(files, ".", strings.Fields(command)); project != nil {
				project.Disagree(text)
				for _, r := range project.Requirements {
					require.False(t, strings.ContainsAny(r.Name, " ;$'\"`"), r.Name)
				}
			}
		}
	})
}
