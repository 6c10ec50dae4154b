package ecosystem

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// Manifest is a kind of file in which a project asks for packages.
type Manifest struct {
	Names Words
	// HoldsSettings is set where it can also say what is checked, as by scripts or the settings of tools.
	HoldsSettings bool
	// Read parts the packages from all else. Without it, any change to a file that holds settings counts as changing them.
	Read func(text string) (Contents, error)
	// Bound rewrites the line that asks for a package, so that it stays at the good version or below the bad one.
	Bound func(line, name, good, bad string) string
	// AddBound is set where a package that only other packages ask for can be given a bound too.
	AddBound func(text, name, bad string) string
	// Exact is set for a manifest that can name exact versions, as a lockfile does.
	Exact VersionReader
}

// Contents is what a manifest says.
type Contents struct {
	// Packages are the project's own choice, and Indirect are listed only because other packages need them.
	Packages, Indirect []string
	// Settings is only ever compared.
	Settings any
}

func manifestOf(name string) *Manifest {
	for _, e := range all {
		if i := slices.IndexFunc(e.Files.Manifests, func(m Manifest) bool { return m.Names.match(name) }); i >= 0 {
			return &e.Files.Manifests[i]
		}
	}
	return nil
}

// ChangesSettings reports whether a manifest changes in more than its dependencies.
func ChangesSettings(name, before, after string) bool {
	manifest := manifestOf(name)
	if manifest == nil || !manifest.HoldsSettings {
		return false
	}
	if manifest.Read == nil {
		return true
	}
	old, oldErr := manifest.Read(before)
	now, err := manifest.Read(after)
	return oldErr != nil || err != nil || !reflect.DeepEqual(old.Settings, now.Settings)
}

// AddedPackages lists the packages that a manifest asks for after a change, and did not list before.
func AddedPackages(name, before, after string) []string {
	manifest := manifestOf(name)
	if manifest == nil || manifest.Read == nil {
		return nil
	}
	old, _ := manifest.Read(before) // what cannot be read lists nothing
	now, _ := manifest.Read(after)
	return slices.DeleteFunc(now.Packages, func(name string) bool {
		return slices.Contains(old.Packages, name) || slices.Contains(old.Indirect, name)
	})
}

// WithBound returns a manifest in which a requirement stays at the good version, or below the bad one.
// A requirement with no line is one that only other packages ask for.
func WithBound(file, text string, r Requirement, good, bad string) string {
	manifest := manifestOf(file)
	if manifest == nil {
		manifest = &requirementsFile // the only kind of manifest that can have any name
	}
	switch {
	case r.At.Line == 0 && manifest.AddBound != nil:
		return manifest.AddBound(text, r.Name, bad)
	case r.At.Line == 0 || manifest.Bound == nil:
		return text
	}
	// Only the requirement's own line is changed, as its name may stand elsewhere too.
	lines := strings.SplitAfter(text, "\n")
	at := min(r.At.Line, len(lines)) - 1
	lines[at] = manifest.Bound(lines[at], r.Name, good, bad)
	return strings.Join(lines, "")
}

// BoundsIndirect reports whether a manifest can bound a package that only other packages ask for.
func BoundsIndirect(file string) bool {
	manifest := manifestOf(file)
	return manifest != nil && manifest.AddBound != nil
}

func readJSONManifest(text string) (Contents, error) { return readTables(text, json.Unmarshal) }

func readTOMLManifest(text string) (Contents, error) { return readTables(text, toml.Unmarshal) }

func readTables(text string, unmarshal func([]byte, any) error) (Contents, error) {
	root := map[string]any{}
	err := unmarshal([]byte(text), &root)
	return Contents{Packages: takeDependencies(root), Settings: root}, err
}

// takeDependencies removes the lists of dependencies from a table and those below it, and returns the names in them.
func takeDependencies(table map[string]any) (names []string) {
	for key, value := range table {
		inner, isTable := value.(map[string]any)
		switch {
		case strings.HasSuffix(strings.ToLower(key), "dependencies") || key == "dependency-groups":
			names = append(names, packageNames(value)...)
			delete(table, key)
		case isTable && key != "scripts":
			names = append(names, takeDependencies(inner)...)
		}
	}
	return names
}

var leadingName = lazy.Regexp(`^[A-Za-z0-9][\w.-]*`)

// packageNames reads a list of requirements, a table by package, or a table of such lists.
func packageNames(value any) (names []string) {
	switch value := value.(type) {
	case string:
		return []string{leadingName().FindString(strings.TrimSpace(value))}
	case []any:
		for _, item := range value {
			names = append(names, packageNames(item)...)
		}
	case map[string]any:
		for key, entry := range value {
			if group, isGroup := entry.([]any); isGroup {
				names = append(names, packageNames(group)...)
			} else {
				names = append(names, key)
			}
		}
	}
	return names
}
