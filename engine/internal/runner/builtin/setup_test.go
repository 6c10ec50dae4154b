package builtin

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersionFiles(t *testing.T) {
	const module = "go 1.22\ntoolchain go1.23.4\n"
	for _, c := range []struct {
		files            versionFiles
		name, text, want string
	}{
		{goVersionFiles("go"), "go.mod", module, "1.22"},
		{goVersionFiles("toolchain", "go"), "go.mod", module, "1.23.4"},
		{goVersionFiles("toolchain", "go"), "go.mod", "module m\n\ngo 1.22\n", "1.22"},
		{nodeVersionFiles, ".nvmrc", "# ours\r\nlts/iron # for now\r\n", "lts/iron"},
		{nodeVersionFiles, ".tool-versions", "ruby 3.3\nnodejs 22.1.0\n", "22.1.0"},
		{nodeVersionFiles, "mise.toml", "[tools]\nnode = \"22\"\n", "22"},
		{nodeVersionFiles, "mise.toml", "[tools]\nnode = {version = \"20\"}\n", "20"},
		{nodeVersionFiles, "package.json", `{"engines": {"node": ">=18"}}`, ">=18"},
		{nodeVersionFiles, "package.json", `{"devEngines": {"runtime": [{"name": "bun", "version": "1"}, {"name": "node", "version": "22"}]}}`, "22"},
		{pythonVersionFiles, "pyproject.toml", "[project]\nrequires-python = \">=3.10\"\n", ">=3.10"},
		{javaVersionFiles, ".sdkmanrc", "java=21.0.2-tem\n", "21.0.2"},
	} {
		assert.Equal(t, c.want, c.files.parse(c.name, c.text), c.text)
	}
	assert.Equal(t, "1.80", rustChannelInFile("[toolchain]\nchannel = \"1.80\"\n"))
}

func FuzzVersionFile(f *testing.F) {
	f.Add("package.json", `{"volta": 1}`)
	f.Add("go.mod", "go")
	f.Fuzz(func(_ *testing.T, name, text string) {
		for _, files := range []versionFiles{goVersionFiles("go"), nodeVersionFiles, pythonVersionFiles, javaVersionFiles} {
			files.parse(name, text)
		}
	})
}
