package ecosystem

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/sandbox"
)

var requirementsFile = Manifest{
	Names: `*requirements*.txt *requirements*.in *constraints*.txt *constraints*.in
		*requirements*/*.txt *requirements*/*.in *requirements*/*/*.txt *constraints*/*.txt`,
	Read: readRequirementsFile, Exact: readRequirements, Bound: boundRequirement,
	AddBound: func(text, name, bad string) string {
		return strings.TrimRight(text, "\n") + "\n" + name + "<" + bad + "\n"
	},
}

var pythonManifests = []Manifest{
	requirementsFile,
	{Names: "pyproject.toml", HoldsSettings: true, Read: readTOMLManifest, Bound: boundRequirement},
	{Names: "setup.cfg Pipfile", HoldsSettings: true},
	// It is code, and the integrity gate reads it as such.
	{Names: "setup.py"},
}

var pythonLockfiles = []Lockfile{
	{
		Names: "uv.lock", Manager: "uv", Refresh: Script{"uv lock", `env -u UV_LOCKED -u UV_FROZEN uv lock`},
		StrictFlag: "--locked", ResolvingCommands: "sync run", Exact: readPythonLock, Disagree: changeOwnVersion,
	},
	{
		Names: "poetry.lock", Manager: "poetry", Refresh: Script{"poetry lock", `poetry lock --no-update || poetry lock`},
		Exact: readPythonLock, Disagree: changeContentHash,
	},
	{Names: "pdm.lock", Manager: "pdm", Refresh: Script{"pdm lock", `pdm lock --update-reuse`}, Exact: readPythonLock},
	{Names: "Pipfile.lock", Manager: "pipenv", Refresh: Script{"pipenv lock", `pipenv lock`}},
}

const constraintsFile = sandbox.Temp + "/.pipeproof-constraints.txt"

var pythonPackages = Packages{
	Registry: "python", Advisories: "PyPI",
	Installs:        lazy.Regexp(`^(uv )?pip install\b.* (-r|--requirement|\.(\[\S*)?( |$))|^uv (sync|run)\b|^poetry install\b`),
	InstallsOwnCode: lazy.Regexp(`^(?:uv )?pip install\b.* \.(?:\[\S*)?(?: |$)|^python setup\.py`),
	Requirements:    pythonRequirements,
	Versions:        pythonVersions,
	Pin: func(versions map[string]string) (string, map[string]string) {
		return "printf '" + eachVersion(versions, `%s==%s\n`) + "' >" + constraintsFile,
			map[string]string{"PIP_CONSTRAINT": constraintsFile, "UV_CONSTRAINT": constraintsFile}
	},
	LockingManifests: "requirements.txt",
	InstallFolders:   ".venv venv virtualenvs",
	DownloadFolders:  ".cache/pip .cache/pypoetry .cache/uv",
	Publish:          "twine upload, uv publish, poetry publish, hatch publish, flit publish, pdm publish", TrustedPublishing: true,
	Modules:      distributions,
	Download:     lazy.Regexp(`/([^/]+?)-(\d[^-/]*?)(?:-[^/]*\.whl|\.tar\.gz|\.zip)$`),
	NormalName:   normalPythonName,
	TestPackages: "pytest pluggy coverage pip setuptools wheel packaging",
	Undeclared: &Undeclared{
		Missing: lazy.Regexp(`No module named '([A-Za-z]\w*)'`),
		Import:  `^\s*(import|from) +([\w.]+, *)*NAME\b`,
		Add:     addPythonPackage,
	},
}

// distributions are the well-known Python packages whose module has another name.
var distributions = map[string]string{
	"yaml": "PyYAML", "PIL": "Pillow", "bs4": "beautifulsoup4", "dateutil": "python-dateutil", "dotenv": "python-dotenv", "cv2": "opencv-python",
	"sklearn": "scikit-learn", "skimage": "scikit-image", "jwt": "PyJWT", "attr": "attrs", "git": "GitPython", "serial": "pyserial", "OpenSSL": "pyOpenSSL",
	"Crypto": "pycryptodome", "slugify": "python-slugify", "pkg_resources": "setuptools", "docx": "python-docx", "magic": "python-magic", "zmq": "pyzmq",
	"MySQLdb": "mysqlclient", "rest_framework": "djangorestframework", "grpc": "grpcio", "dns": "dnspython", "jose": "python-jose",
}

var (
	punctuation = lazy.Regexp(`[-_.]+`)
	simpleLink  = lazy.Regexp(`<a\b((?:[^>"]|"[^"]*")*)>([^<]+)</a>`)
	// A requirement with a marker or a URL does not match, and is left alone.
	plainRequirement = lazy.Regexp(`^\s*([\w.-]+)\s*(?:\[[^\]]*\])?\s*((?:[<>=!~]=?\s*[\d.*]+\s*,?\s*)*)(?:#.*)?$`)
	specifier        = lazy.Regexp(`([<>=!~]=?)\s*([\d.*]+)`)
)

func normalPythonName(name string) string {
	return strings.ToLower(punctuation().ReplaceAllString(name, "-"))
}

func pythonVersions(ctx context.Context, get Get, registry, name string) (versions []string, err error) {
	data, err := get(ctx, registry+"/"+normalPythonName(name)+"/", "text/html")
	file := FileOf(name)
	for _, link := range simpleLink().FindAllStringSubmatch(string(data), -1) {
		if match := file.FindStringSubmatch("/" + strings.TrimSpace(link[2])); match != nil && !strings.Contains(link[1], "data-yanked") {
			versions = append(versions, match[1])
		}
	}
	return versions, err
}

// namesRequirements holds for pip's flag that a requirements file follows, and installsProject for its word for the project itself.
func namesRequirements(arg string) bool { return arg == "-r" || arg == "--requirement" }

func installsProject(arg string) bool { return arg == "." || strings.HasPrefix(arg, ".[") }

func pythonRequirements(files fs.FS, dir string, argv []string) (found []Requirement) {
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
		if namesRequirements(arg) {
			file := openManifest(files, dir, argv[i+1])
			add(file, strings.Split(file.Text, "\n"))
		}
	}
	if slices.ContainsFunc(argv, installsProject) {
		file := openManifest(files, dir, "pyproject.toml")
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

// readRequirementsFile lists an option or an address as a package, since either can bring in any code at all.
func readRequirementsFile(text string) (contents Contents, _ error) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		isOption := strings.HasPrefix(line, "-") && !strings.HasPrefix(line, "--hash")
		isAddress := strings.Contains(line, "://") && !strings.HasPrefix(line, "#")
		if isOption || isAddress {
			contents.Packages = append(contents.Packages, line)
		} else if name := leadingName().FindString(line); name != "" {
			contents.Packages = append(contents.Packages, name)
		}
	}
	return contents, nil
}

func readRequirements(file *pipeline.File, add addVersion) error {
	for n, line := range lines(file) {
		line, _, _ = strings.Cut(line, "#")
		line, _, _ = strings.Cut(line, ";")
		name, version, _ := strings.Cut(line, "==")
		name, _, _ = strings.Cut(name, "[")
		if words := strings.Fields(version); len(words) > 0 && !strings.Contains(words[0], "*") {
			add(strings.TrimSpace(name), words[0], n)
		}
	}
	return nil
}

var readPythonLock = packageTables(func(source string) bool {
	return strings.Contains(source, "editable") || strings.Contains(source, "virtual")
})

var contentHash = lazy.Regexp(`(?m)^(content-hash = ")[0-9a-f]{8}`)

func changeContentHash(lock string, _ []Requirement) string {
	return contentHash().ReplaceAllString(lock, "${1}00000000")
}

func boundRequirement(line, name, _, bad string) string {
	withExtras := regexp.QuoteMeta(name) + `(?:\[[^\]]*\])?`
	requirement := regexp.MustCompile(`(?m)((?:^|["'])\s*` + withExtras + `)((?:\s*,?\s*[<>=!~]=?\s*[\d.*]+)*)(\s*(?:$|["'#]))`)
	line = requirement.ReplaceAllString(line, "${1}${2},<"+bad+"${3}")
	// A first specifier has no comma before it.
	return regexp.MustCompile(`(`+withExtras+`),<`).ReplaceAllString(line, "${1}<")
}

// appendRequirement writes the current release into a file: as an exact version where the other lines are exact, and else as the lowest.
const appendRequirement = `dir=$(mktemp -d)
python3 -m pip install --quiet --no-deps --target "$dir" "$2" || uv pip install --quiet --no-deps --target "$dir" "$2" || exit
version=$(sed -n 's/^Version: *\([0-9A-Za-z.]*\).*/\1/p' "$dir"/*.dist-info/METADATA | head -n 1)
case $1 in
*.toml)
  python3 - "$1" "$2>=$version" <<'END'
import re, sys
name, requirement = sys.argv[1:]
text = open(name, newline="").read()
table = re.search(r"^\[project\]\s*?\n", text, re.M)
found = re.compile(r"^dependencies\s*=\s*\[(\s*\n\s+)?(\s*\])?", re.M).search(text, table.end())
if found:
    at, new = found.start(2) if found[2] else found.end(), f'"{requirement}"' + ("" if found[2] else "," + (found[1] or " "))
else:
    at, new = table.end(), f'dependencies = ["{requirement}"]\n'
open(name, "w", newline="").write(text[:at] + new + text[at:])
END
  ;;
*)
  operator='>='; ! grep -q == "$1" || operator='=='
  [ -z "$(tail -c 1 "$1")" ] || echo >>"$1"
  echo "$2$operator$version" >>"$1"
  ;;
esac`

func addPythonPackage(job Job, module string) (Addition, bool) {
	name := cmp.Or(distributions[module], strings.ReplaceAll(module, "_", "-"))
	var files []string
	installer := -1
	for i, call := range job.Calls {
		switch {
		case call.Program == "pip" || slices.Contains(call.Argv, "pip"):
			if found := slices.DeleteFunc(pipManifests(job, call), func(file string) bool { return !job.Has(file) }); len(found) > 0 {
				files, installer = append(files, found...), i
			}
		case call.Manager == "uv" && job.Has(path.Join(call.Dir, "pyproject.toml")):
			return Addition{Script{"uv add", `env -u UV_LOCKED -u UV_FROZEN uv add --no-sync -- "$1"`}, []string{name}, i}, true
		case call.Manager == "poetry":
			return Addition{Script{"poetry add", `poetry add --lock -- "$1"`}, []string{name}, i}, true
		}
	}
	if len(files) == 0 {
		return Addition{}, false
	}
	// The shortest name is taken to be the main file, such as requirements.txt beside requirements-dev.txt.
	file := slices.MinFunc(files, func(a, b string) int { return len(a) - len(b) })
	return Addition{Script{"a new requirement", appendRequirement}, []string{path.Join(job.Root, file), name}, installer}, true
}

// pipManifests lists the files that a call of pip installs from, by their paths in the repository.
func pipManifests(job Job, call Call) (files []string) {
	for i, arg := range call.Argv[1:] {
		switch {
		case namesRequirements(call.Argv[i]) && path.IsAbs(arg):
			files = append(files, strings.TrimPrefix(path.Clean(arg), job.Root+"/"))
		case namesRequirements(call.Argv[i]):
			files = append(files, path.Join(call.Dir, arg))
		case installsProject(arg):
			files = append(files, path.Join(call.Dir, "pyproject.toml"))
		}
	}
	return files
}
