package manifest

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	gosemver "golang.org/x/mod/semver"

	"github.com/pipeproof/pipeproof/config/lazy"
)

func each(versions map[string]string, format string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		fmt.Fprintf(&text, format, name, versions[name])
	}
	return text.String()
}

var npm = &Ecosystem{
	Registry: "npm",
	installs: regexp.MustCompile(`^npm (ci|i|install|clean-install)( -[^g ]\S*)*$`),
	locks:    map[string]string{"npm": "package-lock.json"},
	read: func(files fs.FS, dir string, _ []string) (found []Requirement) {
		file := open(files, dir, "package.json")
		var manifest struct{ Dependencies map[string]string }
		_ = json.Unmarshal([]byte(file.Text), &manifest) // npm has accepted it
		for _, name := range slices.Sorted(maps.Keys(manifest.Dependencies)) {
			if r, ok := requirementIn(file, name, manifest.Dependencies[name], `"`+regexp.QuoteMeta(name)+`"\s*:`); ok {
				found = append(found, r)
			}
		}
		return found
	},
	Versions: func(ctx context.Context, get Get, registry, name string) ([]string, error) {
		data, err := get(ctx, registry+"/"+strings.Replace(name, "/", "%2f", 1), "application/vnd.npm.install-v1+json")
		var reply struct{ Versions map[string]json.RawMessage }
		if err == nil {
			err = json.Unmarshal(data, &reply)
		}
		return slices.Collect(maps.Keys(reply.Versions)), err
	},
	Pin: func(versions map[string]string) (string, map[string]string) {
		return "npm install --package-lock-only --save-exact --ignore-scripts --no-audit" + each(versions, " %s@%s"), nil
	},
	disagree: func(lock string, _ []Requirement) string {
		var fields map[string]any
		_ = json.Unmarshal([]byte(lock), &fields)
		packages, _ := fields["packages"].(map[string]any)
		root, _ := packages[""].(map[string]any)
		for _, kind := range []string{"dependencies", "devDependencies"} {
			listed, _ := root[kind].(map[string]any)
			if names := slices.Sorted(maps.Keys(listed)); len(names) > 0 {
				delete(listed, names[0])
				delete(packages, "node_modules/"+names[0])
				changed, _ := json.MarshalIndent(fields, "", "  ")
				return string(changed) + "\n"
			}
		}
		return lock
	},
}

var golang = &Ecosystem{
	Registry: "go",
	installs: regexp.MustCompile(`^go (build|test|vet|mod (download|tidy))\b`),
	locks:    map[string]string{"go": "go.sum"},
	read: func(files fs.FS, dir string, _ []string) (found []Requirement) {
		file := open(files, dir, "go.mod")
		mod, err := modfile.Parse(file.Path, []byte(file.Text), nil)
		if err != nil {
			return nil
		}
		for _, required := range mod.Require {
			name, version := required.Mod.Path, required.Mod.Version
			replaced := slices.ContainsFunc(mod.Replace, func(r *modfile.Replace) bool { return r.Old.Path == name })
			// Versions 0 and 1 share a module path.
			constraint := fmt.Sprintf(">=%s, <=%s.x", version, strings.Replace(gosemver.Major(version), "v0", "v1", 1))
			if r, ok := requirementIn(file, name, constraint, regexp.QuoteMeta(name+" "+version)); ok && !required.Indirect && !replaced {
				found = append(found, r)
			}
		}
		return found
	},
	Versions: func(ctx context.Context, get Get, registry, name string) ([]string, error) {
		escaped, err := module.EscapePath(name)
		if err != nil {
			return nil, err
		}
		data, err := get(ctx, registry+"/"+escaped+"/@v/list", "*/*")
		return strings.Fields(string(data)), err
	},
	Pin: func(versions map[string]string) (string, map[string]string) {
		return "GOTOOLCHAIN=local go get" + each(versions, " %s@%s") + " && GOTOOLCHAIN=local go mod tidy", nil
	},
	disagree: func(lock string, requirements []Requirement) string {
		if len(requirements) == 0 {
			return lock
		}
		return regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(requirements[0].Name)+` .*\n`).ReplaceAllString(lock, "")
	},
}

var cargo = &Ecosystem{
	Registry: "cargo",
	installs: regexp.MustCompile(`^cargo (\+\S+ )?(build|test|check|clippy|fetch|run)\b`),
	locks:    map[string]string{"cargo": "Cargo.lock"},
	read: func(files fs.FS, dir string, _ []string) (found []Requirement) {
		file := open(files, dir, "Cargo.toml")
		var manifest struct{ Dependencies map[string]any }
		_ = toml.Unmarshal([]byte(file.Text), &manifest) // Cargo has accepted it
		for _, name := range slices.Sorted(maps.Keys(manifest.Dependencies)) {
			constraint, _ := manifest.Dependencies[name].(string)
			if table, ok := manifest.Dependencies[name].(map[string]any); ok && table["path"] == nil && table["git"] == nil && table["package"] == nil {
				constraint, _ = table["version"].(string)
			}
			if constraint != "" && constraint[0] >= '0' && constraint[0] <= '9' {
				constraint = "^" + constraint
			}
			if r, ok := requirementIn(file, name, constraint, `(?m)^(\[dependencies\.)?`+regexp.QuoteMeta(name)+`\b *[=\]]`); ok && constraint != "" {
				found = append(found, r)
			}
		}
		return found
	},
	Versions: func(ctx context.Context, get Get, registry, name string) (versions []string, err error) {
		name = strings.ToLower(name)
		folder := fmt.Sprint(len(name))
		if len(name) == 3 {
			folder += "/" + name[:1]
		} else if len(name) > 3 {
			folder = name[:2] + "/" + name[2:4]
		}
		data, err := get(ctx, registry+"/"+folder+"/"+name, "*/*")
		for line := range strings.Lines(string(data)) {
			var entry struct {
				Vers   string
				Yanked bool
			}
			if json.Unmarshal([]byte(line), &entry) == nil && !entry.Yanked {
				versions = append(versions, entry.Vers)
			}
		}
		return versions, err
	},
	Pin: func(versions map[string]string) (string, map[string]string) {
		return "{ test -f Cargo.lock || cargo generate-lockfile; }" + each(versions, " && cargo update --package %s --precise %s"), nil
	},
	disagree: changeOwnVersion,
}

var (
	lockedPackage = lazy.Regexp(`(?m)^\[\[package\]\]\nname = .*\nversion = ".*"\n(source = .*)?`)
	poetryHash    = lazy.Regexp(`(?m)^(content-hash = ")[0-9a-f]{8}`)
)

// changeOwnVersion makes a Cargo.lock, uv.lock or poetry.lock look as it does when the manifest changed without it.
func changeOwnVersion(lock string, _ []Requirement) string {
	if poetryHash().MatchString(lock) {
		return poetryHash().ReplaceAllString(lock, "${1}00000000")
	}
	for _, entry := range lockedPackage().FindAllString(lock, -1) {
		if !strings.Contains(entry, "registry") && !strings.Contains(entry, "git") {
			return strings.Replace(lock, entry, strings.Replace(entry, "version = \"", "version = \"99", 1), 1)
		}
	}
	return lock
}
