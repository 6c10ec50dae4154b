package manifest

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func FuzzManifests(f *testing.F) {
	f.Add("a~=1\n[dependencies]\nb = \"1\"")
	f.Add(`{"dependencies": {"a; rm": "1"}, "packages": {"": 1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		files := fstest.MapFS{}
		for name := range strings.FieldsSeq("package.json package-lock.json r pyproject.toml Cargo.toml Cargo.lock go.mod go.sum") {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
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
