package runner

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// versionIn reads the version of a tool that a file of the repository asks for, if any.
func (j *jobRun) versionIn(ctx context.Context, tool toolchain.Tool, file string) string {
	if file == "" {
		return ""
	}
	data, err := j.ReadFile(ctx, file)
	if err != nil {
		return ""
	}
	return versionFrom(tool, path.Base(file), string(data))
}

// toolAliases are what asdf and SDKMAN call a tool, where that differs.
var toolAliases = map[toolchain.Tool]string{toolchain.Go: "golang", toolchain.Node: "nodejs"}

func versionFrom(tool toolchain.Tool, name, text string) string {
	switch {
	case name == "go.mod" || name == "go.work":
		return strings.TrimPrefix(cmp.Or(valueAfter(text, "toolchain"), valueAfter(text, "go")), "go")
	case name == ".tool-versions" || name == ".sdkmanrc":
		version := valueAfter(strings.ReplaceAll(text, "=", " "), string(tool), toolAliases[tool])
		if tool == toolchain.Java {
			return javaVersion().FindString(version)
		}
		return version
	case name == "package.json":
		value, _ := eval.FromJSON(text)
		return cmp.Or(textAt(value, "volta", "node"), textAt(value, "devEngines", "runtime", "version"), textAt(value, "engines", "node"))
	case name == "pyproject.toml":
		file := parseTOML(text)
		return cmp.Or(textAt(file, "project", "requires-python"), textAt(file, "tool", "poetry", "dependencies", "python"))
	case strings.Contains(text, "[toolchain]"):
		return textAt(parseTOML(text), "toolchain", "channel")
	}
	for _, line := range lines(text) {
		if line, _, _ = strings.Cut(line, "#"); line != "" {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

var javaVersion = lazy.Regexp(`\d+(\.\d+){0,2}`)

// valueAfter returns the second word of the first line whose first word is one of the keys.
func valueAfter(text string, keys ...string) string {
	for _, line := range lines(text) {
		for _, key := range keys {
			if words := strings.Fields(line); len(words) > 1 && words[0] == key {
				return words[1]
			}
		}
	}
	return ""
}

func parseTOML(text string) map[string]any {
	var file map[string]any
	_ = toml.Unmarshal([]byte(text), &file) // the tool that owns a broken file reports it
	return file
}

func valueAt(value any, keys ...string) any {
	for _, key := range keys {
		switch mapping := value.(type) {
		case map[string]any:
			value = mapping[key]
		case *eval.Object:
			value = mapping.Get(key)
		default:
			return nil
		}
	}
	return value
}

func textAt(value any, keys ...string) string {
	text, _ := valueAt(value, keys...).(string)
	return text
}

func (j *jobRun) packageJSON(ctx context.Context, file string) *eval.Object {
	data, _ := j.ReadFile(ctx, file)
	value, _ := eval.FromJSON(string(data))
	object, _ := value.(*eval.Object)
	return object
}

func (j *jobRun) requiredUV(ctx context.Context, dir string) string {
	own, _ := j.ReadFile(ctx, path.Join(dir, "uv.toml"))
	project, _ := j.ReadFile(ctx, path.Join(dir, "pyproject.toml"))
	return cmp.Or(textAt(parseTOML(string(own)), "required-version"), textAt(parseTOML(string(project)), "tool", "uv", "required-version"))
}

// requirementIn finds the versions of a package that a pyproject.toml or a requirements file allows.
func (j *jobRun) requirementIn(ctx context.Context, file, name string) string {
	data, _ := j.ReadFile(ctx, file)
	requirement := regexp.MustCompile(`(?m)(?:^|["'])` + regexp.QuoteMeta(name) + `\s*([=~<>!]=?[^"';#\n\\]+)`)
	if match := requirement.FindStringSubmatch(string(data)); match != nil && !strings.HasPrefix(match[1], "= ") {
		return strings.TrimSpace(match[1])
	}
	return ""
}
