package ecosystem

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

var nodeManifests = []Manifest{
	{Names: "package.json", HoldsSettings: true, Read: readJSONManifest, Bound: boundNodePackage},
	{Names: "pnpm-workspace.yaml deno.json deno.jsonc", HoldsSettings: true},
}

var nodeLockfiles = []Lockfile{
	{
		Names: "package-lock.json npm-shrinkwrap.json", Manager: "npm", Exact: readNPM, Disagree: dropFirstLocked,
		Refresh: Script{"npm install", `npm install --package-lock-only --ignore-scripts --no-audit`},
	},
	{
		Names: "pnpm-lock.yaml", Manager: "pnpm", Exact: readPNPM,
		Refresh: Script{"pnpm install", `pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts`},
	},
	{
		Names: "yarn.lock", Manager: "yarn", StrictFlag: "--frozen-lockfile", ResolvingCommands: "install", Exact: readYarn,
		Refresh: Script{
			"yarn install",
			`case $(yarn --version) in 1.*) yarn install --ignore-scripts ;; *) yarn install --no-immutable --mode update-lockfile ;; esac`,
		},
	},
	{Names: "bun.lock bun.lockb"},
}

var nodePackages = Packages{
	Registry: "npm", Advisories: "npm",
	Installs:        lazy.Regexp(`^npm (ci|i|install|clean-install)( -[^g ]\S*)*$`),
	InstallsOwnCode: lazy.Regexp(`^tsc\b`),
	Requirements:    nodeRequirements,
	Versions:        nodeVersions,
	Pin: func(versions map[string]string) (string, map[string]string) {
		return "npm install --package-lock-only --save-exact --ignore-scripts --no-audit" + eachVersion(versions, " %s@%s"), nil
	},
	InstallFolders:  "node_modules",
	DownloadFolders: ".npm .pnpm-store .yarn/cache .cache/yarn",
	Publish:         "npm publish, pnpm publish, yarn publish, yarn npm publish", TrustedPublishing: true,
	Download:     lazy.Regexp(`/((?:@[^/]+/)?[^/]+)/-/.*?-(\d+\.\d+\.\d+[^/]*)\.tgz$`),
	TestPackages: "jest mocha vitest uvu tap ava npm pnpm yarn",
	Undeclared: &Undeclared{
		Missing: lazy.Regexp(`(?:Cannot find (?:module|package)|Failed to resolve import) ['"]((?:@\w[\w.-]*/)?\w[\w.-]*)[/'"]`),
		Import:  `(require\(|from |import\(?) *['"]NAME[/'"]`,
		Add:     addNodePackage,
	},
}

func nodeRequirements(files fs.FS, dir string, _ []string) (found []Requirement) {
	file := openManifest(files, dir, "package.json")
	var manifest struct{ Dependencies map[string]string }
	_ = json.Unmarshal([]byte(file.Text), &manifest) // npm has accepted it
	for _, name := range slices.Sorted(maps.Keys(manifest.Dependencies)) {
		if r, ok := requirementIn(file, name, manifest.Dependencies[name], `"`+regexp.QuoteMeta(name)+`"\s*:`); ok {
			found = append(found, r)
		}
	}
	return found
}

func nodeVersions(ctx context.Context, get Get, registry, name string) ([]string, error) {
	data, err := get(ctx, registry+"/"+strings.Replace(name, "/", "%2f", 1), "application/vnd.npm.install-v1+json")
	var reply struct{ Versions map[string]json.RawMessage }
	if err == nil {
		err = json.Unmarshal(data, &reply)
	}
	return slices.Collect(maps.Keys(reply.Versions)), err
}

func boundNodePackage(line, name, good, _ string) string {
	return regexp.MustCompile(`("`+regexp.QuoteMeta(name)+`"\s*:\s*")[^"]*`).ReplaceAllString(line, "${1}"+good)
}

func addNodePackage(job Job, name string) (Addition, bool) {
	installer := job.lastCall(func(c Call) bool {
		installs := len(c.Args) == 0 || Words("ci install i").AnyIn(c.Args)
		return installs && Words("npm pnpm yarn").Has(c.Program)
	})
	if installer < 0 {
		return Addition{}, false
	}
	args := []string{name}
	if job.OnlyTestsImport {
		args = append(args, "-D")
	}
	script := Script{"npm install", `npm install --package-lock-only --ignore-scripts --no-audit "$@"`}
	if manager := job.Calls[installer].Program; manager != "npm" {
		script = Script{manager + " add", manager + ` add "$@"`}
	}
	return Addition{script, args, installer}, true
}

func dropFirstLocked(lock string, _ []Requirement) string {
	var fields map[string]any
	_ = json.Unmarshal([]byte(lock), &fields) // what cannot be read is returned as it is
	packages, _ := fields["packages"].(map[string]any)
	root, _ := packages[""].(map[string]any)
	for _, kind := range []string{"dependencies", "devDependencies"} {
		listed, _ := root[kind].(map[string]any)
		if names := slices.Sorted(maps.Keys(listed)); len(names) > 0 {
			delete(listed, names[0])
			delete(packages, "node_modules/"+names[0])
			changed, _ := json.MarshalIndent(fields, "", "  ") // it was JSON a moment ago
			return string(changed) + "\n"
		}
	}
	return lock
}

// readNPM reads tokens, since a decoded value has no line. It takes the
// `packages` of versions 2 and 3, and the nested `dependencies` of version 1.
func readNPM(file *pipeline.File, add addVersion) error {
	decoder := json.NewDecoder(strings.NewReader(file.Text))
	// keys holds the key in force in each open object or array. An empty one is still awaited.
	var keys []string
	const inArray, rootPackage = "[", "."
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) && len(keys) == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		text, isText := token.(string)
		last := len(keys) - 1
		switch {
		case token == json.Delim('{'):
			keys = append(keys, "")
			continue
		case token == json.Delim('['):
			keys = append(keys, inArray)
			continue
		case token == json.Delim('}') || token == json.Delim(']'):
			keys, last = keys[:last], last-1
		case last >= 0 && keys[last] == "":
			keys[last] = text
			if text == "" {
				keys[last] = rootPackage
			}
			continue
		case isText && last >= 2 && keys[last] == "version":
			if at := strings.LastIndex(keys[last-1], "node_modules/"); at >= 0 && last == 2 {
				add(keys[1][at+len("node_modules/"):], text, file.PosOf(int(decoder.InputOffset())).Line)
			} else if keys[0] == "dependencies" && keys[last-2] == "dependencies" {
				add(keys[last-1], text, file.PosOf(int(decoder.InputOffset())).Line)
			}
		}
		if last >= 0 && keys[last] != inArray {
			keys[last] = ""
		}
	}
}

// splitSpec cuts name@rest, where the name may start with the @ of a scope.
func splitSpec(spec string) (name, rest string) {
	if len(spec) < 2 {
		return "", ""
	}
	name, rest, _ = strings.Cut(spec[1:], "@")
	return spec[:1] + name, rest
}

func readYarn(file *pipeline.File, add addVersion) error {
	name := ""
	for n, line := range lines(file) {
		if version, ok := strings.CutPrefix(line, "  version"); ok {
			add(name, strings.Trim(version, `: "`), n)
		} else if startsSection(line) {
			var wanted string
			if name, wanted = splitSpec(strings.TrimLeft(line, `"`)); wanted == "" || strings.HasPrefix(wanted, "workspace:") {
				name = ""
			}
		}
	}
	return nil
}

func readPNPM(file *pipeline.File, add addVersion) error {
	inPackages := false
	for n, line := range lines(file) {
		if startsSection(line) {
			inPackages = line == "packages:"
		} else if inPackages && !strings.HasPrefix(line, "   ") {
			spec, _, _ := strings.Cut(strings.Trim(line, ` '/:`), "(")
			name, version := splitSpec(spec)
			add(name, version, n)
		}
	}
	return nil
}
