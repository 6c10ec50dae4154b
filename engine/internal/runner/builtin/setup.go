package builtin

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// use makes a version of a tool the one that later steps get. With no version it takes the host's.
func use(ctx context.Context, job running.Job, tool toolchain.Tool, version string) (toolchain.Toolchain, error) {
	chain, err := job.Toolchain(ctx, tool, cmp.Or(version, job.HostVersion(tool)))
	if err != nil {
		return chain, err
	}
	job.Log(fmt.Sprintf("Using %s %s", tool, chain.Version))
	for _, e := range ecosystems {
		if activate := e.activate[tool]; activate != nil {
			return chain, activate(ctx, job, chain)
		}
	}
	job.AddPath(chain.Root + "/bin")
	return chain, nil
}

// ownFolder is where a job keeps the writable parts of a toolchain.
func ownFolder(chain toolchain.Toolchain) string {
	return path.Join(running.ToolRoot, string(chain.Tool), chain.Label())
}

var leadingVersion = lazy.Regexp(`^\d+(\.\d+)*`)

// imageOf stands in for an official image whose tag starts with the version of its one tool.
func imageOf(tool toolchain.Tool) func(context.Context, running.Job, string) error {
	return func(ctx context.Context, job running.Job, tag string) error {
		_, err := use(ctx, job, tool, leadingVersion().FindString(tag))
		return err
	}
}

// setUp uses each version that a set-up action lists, the last one by default.
// With none listed it reads the version file, and else takes what the host has.
func (s step) setUp(ctx context.Context, files versionFiles) ([]toolchain.Toolchain, error) {
	name := string(files.tool) + "-version"
	versions, file := running.Lines(s.input(name)), s.input(name+"-file")
	if len(versions) == 0 {
		if file != "" && !exists(ctx, s, file) {
			return nil, running.Failure(fmt.Sprintf("The version file %s does not exist.", file))
		}
		versions = []string{files.read(ctx, s, cmp.Or(file, files.usual))}
	}
	var chains []toolchain.Toolchain
	for _, version := range versions {
		chain, err := use(ctx, s, files.tool, version)
		if err != nil {
			return nil, err
		}
		s.SetOutput(name, chain.Version.String())
		chains = append(chains, chain)
	}
	s.SetOutput("cache-hit", "false")
	return chains, nil
}

// versionFiles says how the files of a repository name the version of a tool.
type versionFiles struct {
	tool toolchain.Tool
	// alias is what version managers call the tool, where that differs.
	alias string
	// usual is the file that is read when the step names none.
	usual string
	// formats read the files, by name, that belong to the tool's own language.
	formats formats
}

type formats map[string]func(text string) string

// read returns "" for a file that is missing or names no version.
func (v versionFiles) read(ctx context.Context, files running.Files, file string) string {
	return v.parse(path.Base(file), textOf(ctx, files, file))
}

func (v versionFiles) parse(name, text string) string {
	if format := v.formats[name]; format != nil {
		return format(text)
	}
	switch name {
	case ".tool-versions", ".sdkmanrc":
		return valueAfter(strings.ReplaceAll(text, "=", " "), string(v.tool), v.alias)
	case "mise.toml", ".mise.toml":
		file := parseTOML(text)
		return cmp.Or(textAt(file, "tools", string(v.tool)), textAt(file, "tools", string(v.tool), "version"))
	}
	return firstLine(text)
}

// firstLine returns the first line that is no comment.
func firstLine(text string) string {
	for _, line := range running.Lines(text) {
		if line, _, _ = strings.Cut(line, "#"); line != "" {
			return strings.TrimSpace(line)
		}
	}
	return ""
}

// valueAfter returns the second word of the first line whose first word is one of the keys.
func valueAfter(text string, keys ...string) string {
	for _, line := range running.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && slices.Contains(keys, words[0]) {
			return words[1]
		}
	}
	return ""
}

// textOf returns "" for a file that cannot be read. The tool that owns the file reports that.
func textOf(ctx context.Context, files running.Files, name string) string {
	if name == "" {
		return ""
	}
	data, _ := files.ReadFile(ctx, name)
	return string(data)
}

func exists(ctx context.Context, files running.Files, name string) bool {
	_, err := files.Shell(ctx, nil, `test -e "$1"`, files.Path(name))
	return err == nil
}

func parseTOML(text string) map[string]any {
	var file map[string]any
	_ = toml.Unmarshal([]byte(text), &file) // the tool that owns a broken file reports it
	return file
}

func parseJSON(text string) any {
	value, _ := eval.FromJSON(text) // likewise
	return value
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
