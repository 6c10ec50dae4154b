package repair

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

var (
	missingPython = lazy.Regexp(`No module named '([A-Za-z]\w*)'`)
	missingNode   = lazy.Regexp(`(?:Cannot find (?:module|package)|Failed to resolve import) ['"]((?:@\w[\w.-]*/)?\w[\w.-]*)[/'"]`)
	missingCrate  = lazy.Regexp("(?:undeclared crate or module|unlinked crate|no external crate|can't find crate for) `([a-z]\\w*)`")
)

// distributions are the well-known Python packages whose module has another name.
var distributions = map[string]string{
	"yaml": "PyYAML", "PIL": "Pillow", "bs4": "beautifulsoup4", "dateutil": "python-dateutil", "dotenv": "python-dotenv", "cv2": "opencv-python",
	"sklearn": "scikit-learn", "skimage": "scikit-image", "jwt": "PyJWT", "attr": "attrs", "git": "GitPython", "serial": "pyserial", "OpenSSL": "pyOpenSSL",
	"Crypto": "pycryptodome", "slugify": "python-slugify", "pkg_resources": "setuptools", "docx": "python-docx", "magic": "python-magic", "zmq": "pyzmq",
	"MySQLdb": "mysqlclient", "rest_framework": "djangorestframework", "grpc": "grpcio", "dns": "dnspython", "jose": "python-jose",
}

// declaring adds a package that the code imports and no manifest lists.
func declaring(a *attempt, sources *sourceFiles) (fixers []fixer) {
	// The name comes from a log, so the code must be seen to import it, and no file of the repository may be meant.
	imported := func(pattern *regexp.Regexp, statement string) string {
		match := pattern.FindStringSubmatch(a.output())
		if match == nil || sources.hasModule(match[1]) {
			return ""
		}
		if len(sources.grep(strings.ReplaceAll(statement, "NAME", regexp.QuoteMeta(match[1])))) == 0 {
			return ""
		}
		return match[1]
	}
	add := func(found command, ok bool) {
		if ok {
			fixers = append(fixers, fixer{candidate: candidate{kind: changesDependencies, partial: true}, commands: []command{found}})
		}
	}
	if module := imported(missingPython(), `^\s*(import|from) +([\w.]+, *)*NAME\b`); module != "" {
		add(declarePython(a, sources, cmp.Or(distributions[module], strings.ReplaceAll(module, "_", "-"))))
	}
	if name := imported(missingNode(), `(require\(|from |import\(?) *['"]NAME[/'"]`); name != "" {
		add(declareNode(a, sources, name))
	}
	if name := imported(missingCrate(), `\bNAME::|extern crate NAME\b`); name != "" {
		call := a.lastCall(func(program string, _ *watch.Call) bool { return program == "cargo" })
		add(inShell("cargo add", call, `cargo add -- "$1" && { ! git ls-files --error-unmatch Cargo.lock || cargo update --workspace; }`, name), call != nil)
	}
	return fixers
}

func declareNode(a *attempt, sources *sourceFiles, name string) (command, bool) {
	call := a.lastCall(func(program string, call *watch.Call) bool {
		return slices.Contains([]string{"npm", "pnpm", "yarn"}, program) && (len(call.Tool()) == 1 || slices.ContainsFunc(call.Tool(), func(word string) bool {
			return word == "ci" || word == "install" || word == "i"
		}))
	})
	if call == nil {
		return command{}, false
	}
	args := []string{name}
	if !slices.ContainsFunc(sources.grep(`['"]`+regexp.QuoteMeta(name)+`[/'"]`), func(file string) bool { return isSource(file) && !holdsExpectations(file) }) {
		args = append(args, "-D")
	}
	if manager := tool.Program(call.Tool()[0]); manager != "npm" {
		return inShell(manager+" add", call, manager+` add "$@"`, args...), true
	}
	return inShell("npm install", call, `npm install --package-lock-only --ignore-scripts --no-audit "$@"`, args...), true
}

// The release that is current now goes into the file: exactly, where the other lines are exact, and else as the lowest.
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

func declarePython(a *attempt, sources *sourceFiles, name string) (command, bool) {
	var files []string
	var installer *watch.Call
	for _, call := range a.calls {
		dir, _ := a.inRepo(call.Dir, ".")
		switch manager := managerOf(call); {
		case call.Step > a.FailedStep():
		case slices.Contains(call.Argv, "pip") || tool.Program(call.Tool()[0]) == "pip":
			for i, arg := range call.Argv[1:] {
				file := path.Join(dir, "pyproject.toml")
				if flag := call.Argv[i]; flag == "-r" || flag == "--requirement" {
					file, _ = a.inRepo(call.Dir, arg)
				} else if arg != "." && !strings.HasPrefix(arg, ".[") {
					continue
				}
				if sources.has(file) {
					files, installer = append(files, file), call
				}
			}
		case manager == "uv" && sources.has(path.Join(dir, "pyproject.toml")):
			return inShell("uv add", call, `env -u UV_LOCKED -u UV_FROZEN uv add --no-sync -- "$1"`, name), true
		case manager == "poetry":
			return inShell("poetry add", call, `poetry add --lock -- "$1"`, name), true
		}
	}
	if len(files) == 0 {
		return command{}, false
	}
	// What the code imports belongs with what it needs to run, before any file for development.
	file := slices.MinFunc(files, func(a, b string) int { return len(a) - len(b) })
	return inShell("a new requirement", installer, appendRequirement, path.Join(a.root, file), name), true
}
