package repair

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
)

var (
	manifestName = lazy.Regexp(`(?:^|/)(?:go\.(?:mod|sum|work|work\.sum)|package\.json|npm-shrinkwrap\.json|[\w.-]+(?:\.lock|-lock\.(?:json|yaml))|` +
		`pyproject\.toml|setup\.(?:py|cfg)|Pipfile|Cargo\.toml|pom\.xml|[\w.]+\.gradle(?:\.kts)?|Gemfile|composer\.json)$`)
	requirementsName = lazy.Regexp(`(?:requirements|constraints)[\w./-]*\.(?:txt|in)$`)
	requirementStart = lazy.Regexp(`^\s*([A-Za-z0-9][\w.-]*)`)
)

// isManifest reports whether a file decides what is installed.
func isManifest(name string) bool {
	return manifestName().MatchString(name) || requirementsName().MatchString(name)
}

// splitManifest parts a JSON or TOML manifest into the names of its dependencies and all else that it says.
func splitManifest(name, text string) (dependencies []string, rest map[string]any, err error) {
	if rest = map[string]any{}; path.Ext(name) == ".json" {
		err = json.Unmarshal([]byte(text), &rest)
	} else {
		err = toml.Unmarshal([]byte(text), &rest)
	}
	var list func(value any)
	list = func(value any) {
		switch value := value.(type) {
		case string:
			dependencies = append(dependencies, strings.TrimSpace(requirementStart().FindString(value)))
		case []any:
			for _, item := range value {
				list(item)
			}
		case map[string]any:
			for key, entry := range value {
				if group, isGroup := entry.([]any); isGroup {
					list(group)
				} else {
					dependencies = append(dependencies, key)
				}
			}
		}
	}
	var take func(table map[string]any)
	take = func(table map[string]any) {
		for key, value := range table {
			if inner, isTable := value.(map[string]any); strings.HasSuffix(strings.ToLower(key), "dependencies") || key == "dependency-groups" {
				list(value)
				delete(table, key)
			} else if isTable && key != "scripts" {
				take(inner)
			}
		}
	}
	take(rest)
	return dependencies, rest, err
}

// changesSettings reports whether a manifest changes in more than its dependencies. Scripts and the settings of tools live there too.
func changesSettings(name, before, after string) bool {
	switch path.Base(name) {
	case "package.json", "pyproject.toml", "Cargo.toml":
		_, old, oldErr := splitManifest(name, before)
		_, now, err := splitManifest(name, after)
		return oldErr != nil || err != nil || !reflect.DeepEqual(old, now)
	case "setup.cfg", "pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts":
		return true
	}
	return false
}

// dependenciesIn lists the packages that a manifest asks for by name.
func dependenciesIn(name, text string) (names []string) {
	switch base := path.Base(name); {
	case base == "go.mod":
		if file, err := modfile.ParseLax(name, []byte(text), nil); err == nil {
			for _, required := range file.Require {
				names = append(names, required.Mod.Path)
			}
		}
	case base == "package.json" || base == "pyproject.toml" || base == "Cargo.toml":
		names, _, _ = splitManifest(name, text) // the gate refuses one that cannot be read
	case requirementsName().MatchString(name):
		for line := range strings.Lines(text) {
			// An option or an address can bring in any code at all.
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "--hash") || strings.Contains(line, "://") && line[0] != '#' {
				names = append(names, line)
			} else if match := requirementStart().FindString(line); match != "" {
				names = append(names, match)
			}
		}
	}
	return names
}

// addedDependencies lists the packages that a patch asks for and the repository did not.
func addedDependencies(ctx context.Context, from, to *worktree.Tree) ([]string, error) {
	changes, err := from.Changes(ctx, to)
	added := map[string]bool{}
	for _, change := range changes {
		if !isManifest(change.Name) || isVendored(change.Name) {
			continue
		}
		before, after, err := texts(ctx, from, to, change)
		if err != nil {
			return nil, err
		}
		old := dependenciesIn(change.Name, before)
		for _, name := range dependenciesIn(change.Name, after) {
			// Go lists what its dependencies need too, and those were chosen already.
			if !slices.Contains(old, name) && !slices.ContainsFunc(strings.Split(after, "\n"), func(line string) bool {
				return strings.Contains(line, name+" ") && strings.HasSuffix(line, "// indirect")
			}) {
				added[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(added)), err
}

func isManifestChange(c worktree.Change) bool { return isManifest(c.Name) }
