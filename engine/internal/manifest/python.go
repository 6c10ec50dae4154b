package manifest

import (
	"context"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/sandbox"
)

const constraintsFile = sandbox.Temp + "/.pipeproof-constraints.txt"

var python = &Ecosystem{
	Registry: "python",
	installs: regexp.MustCompile(`^(uv )?pip install\b.* (-r|--requirement|\.(\[\S*)?( |$))|^uv (sync|run)\b|^poetry install\b`),
	locks:    map[string]string{"uv": "uv.lock", "poetry": "poetry.lock"},
	read:     readPython,
	Versions: func(ctx context.Context, get Get, registry, name string) (versions []string, err error) {
		data, err := get(ctx, registry+"/"+strings.ToLower(punctuation().ReplaceAllString(name, "-"))+"/", "text/html")
		file := FileOf(name)
		for _, link := range simpleLink().FindAllStringSubmatch(string(data), -1) {
			if match := file.FindStringSubmatch("/" + strings.TrimSpace(link[2])); match != nil && !strings.Contains(link[1], "data-yanked") {
				versions = append(versions, match[1])
			}
		}
		return versions, err
	},
	Pin: func(versions map[string]string) (string, map[string]string) {
		return "printf '" + each(versions, `%s==%s\n`) + "' >" + constraintsFile,
			map[string]string{"PIP_CONSTRAINT": constraintsFile, "UV_CONSTRAINT": constraintsFile}
	},
	disagree: changeOwnVersion,
}

var (
	punctuation = lazy.Regexp(`[-_.]+`)
	simpleLink  = lazy.Regexp(`<a\b((?:[^>"]|"[^"]*")*)>([^<]+)</a>`)
	// A requirement with a marker or a URL does not match, and is left alone.
	plainRequirement = lazy.Regexp(`^\s*([\w.-]+)\s*(?:\[[^\]]*\])?\s*((?:[<>=!~]=?\s*[\d.*]+\s*,?\s*)*)(?:#.*)?$`)
	specifier        = lazy.Regexp(`([<>=!~]=?)\s*([\d.*]+)`)
)

func readPython(files fs.FS, dir string, argv []string) (found []Requirement) {
	add := func(file *pipeline.File, lines []string) {
		for _, line := range lines {
			if match := plainRequirement().FindStringSubmatch(line); match != nil {
				if r, ok := requirementIn(file, match[1], constraintOf(match[2]), regexp.QuoteMeta(strings.TrimSpace(line))); ok {
					found = append(found, r)
				}
			}
		}
	}
	for i, arg := range argv[:len(argv)-1] {
		if arg == "-r" || arg == "--requirement" {
			file := open(files, dir, argv[i+1])
			add(file, strings.Split(file.Text, "\n"))
		}
	}
	installsProject := func(arg string) bool { return arg == "." || strings.HasPrefix(arg, ".[") }
	if slices.ContainsFunc(argv, installsProject) {
		file := open(files, dir, "pyproject.toml")
		var manifest struct {
			Project struct{ Dependencies []string }
		}
		_ = toml.Unmarshal([]byte(file.Text), &manifest) // pip has accepted it
		add(file, manifest.Project.Dependencies)
	}
	return found
}

// constraintOf restates Python's specifiers, in which 1.2 means exactly 1.2.0.
func constraintOf(specifiers string) string {
	parts := []string{">=0.0.0"}
	for _, match := range specifier().FindAllStringSubmatch(specifiers, -1) {
		operator, version := strings.Replace(match[1], "==", "=", 1), match[2]
		if operator == "~=" {
			parts = append(parts, "="+version[:strings.LastIndex(version, ".")+1]+"*")
			operator = ">="
		}
		if !strings.Contains(version, "*") {
			version += strings.Repeat(".0", max(0, 2-strings.Count(version, ".")))
		}
		parts = append(parts, operator+version)
	}
	return strings.Join(parts, ", ")
}
