package builtin

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

const userBin = sandbox.Home + "/.local/bin"

func init() {
	register(ecosystem{
		actions: map[string]Action{
			"actions/setup-python":   setUpAction(step.setUpPython),
			"astral-sh/setup-uv":     setUpAction(step.setUpUV),
			"hynek/setup-cached-uv":  setUpAction(step.setUpUV),
			"snok/install-poetry":    setUpAction(step.setUpPoetry),
			"abatilo/actions-poetry": setUpAction(step.setUpPoetry),
			"astral-sh/ruff-action":  action(step.ruff),
			"chartboost/ruff-action": action(step.ruff),
			"psf/black":              action(step.black),
			"pre-commit/action":      action(step.preCommit),
		},
		activate: activators{toolchain.Python: activatePython},
		bins:     []string{userBin},
		env:      map[string]string{"PIP_BREAK_SYSTEM_PACKAGES": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
		standIns: map[string]string{
			"python": `exec python3 "$@"`,
			"pipx": `env=$HOME/work/_tool/pipx
[ -x "$env/bin/pipx" ] || { python3 -m venv "$env" && "$env/bin/pip" install --quiet pipx; } >&2
exec "$env/bin/pipx" "$@"`,
		},
		beforeScript: providePythonsForUV,
		sought: []soughtTool{
			{tool: toolchain.Python, missing: failedPythonDownload, offer: linkPython},
			{tool: toolchain.Python, missing: missingPython, offer: linkPython, onImage: systemPythons},
		},
		images: imageStandIns{"python": imageOf(toolchain.Python)},
		facts: Facts{
			Programs:          strings.Fields("conda pip pip3 python python3"),
			PublishingActions: []string{"pypa/gh-action-pypi-publish", "python-semantic-release/"},
			NeedlessActions:   []string{"re-actors/cache-python-deps"},
			Experimental:      []string{"pypy", "graal", `\d\.\d+t\b`},
		},
	})
}

var pythonVersionFiles = versionFiles{tool: toolchain.Python, usual: ".python-version", formats: formats{
	"pyproject.toml": func(text string) string {
		file := parseTOML(text)
		return cmp.Or(textAt(file, "project", "requires-python"), textAt(file, "tool", "poetry", "dependencies", "python"))
	},
}}

func activatePython(ctx context.Context, job running.Job, chain toolchain.Toolchain) error {
	own := ownFolder(chain)
	job.SetEnv("pythonLocation", own)
	job.AddPath(own + "/bin")
	_, err := job.Shell(ctx, nil, script("python"), chain.Root, own)
	return err
}

func (s step) setUpPython(ctx context.Context) error {
	if _, err := s.setUp(ctx, pythonVersionFiles); err != nil {
		return err
	}
	location, _ := s.Env("pythonLocation")
	s.SetOutput("python-path", location+"/bin/python")
	if packages := s.input("pip-install"); packages != "" {
		return s.Bash(ctx, "", "python -m pip install "+packages)
	}
	return nil
}

// pipInstall gives a Python tool an environment of its own. The registry has every version of these.
func (s step) pipInstall(ctx context.Context, name, version string) error {
	// The job's own Python may be too old for the tool.
	python, err := s.Toolchain(ctx, toolchain.Python, cmp.Or(s.HostVersion(toolchain.Python), "3"))
	if err != nil {
		return err
	}
	program, _, _ := strings.Cut(name, "[")
	dir := path.Join(running.ToolRoot, program)
	s.AddPath(dir + "/bin")
	return s.Exec(ctx, "bash", "-ec", script("pip-tool"), "pip-tool", python.Root+"/bin/python3", dir, name+pipSpecifier(version), program)
}

// pipSpecifier turns a version as actions take it into one that pip does.
func pipSpecifier(version string) string {
	version = strings.TrimPrefix(strings.ReplaceAll(version, " ", ""), "v")
	switch {
	case version == "" || version == "latest":
		return ""
	case version[0] == '^':
		return "~=" + version[1:]
	case !leadingVersion().MatchString(version):
		return version
	}
	version = strings.TrimSuffix(version, ".x")
	if strings.Count(version, ".") < 2 {
		version += ".*"
	}
	return "==" + version
}

func (s step) setUpUV(ctx context.Context) error {
	dir := s.input("working-directory")
	version := cmp.Or(
		s.input("version"),
		textAt(parseTOML(textOf(ctx, s, path.Join(dir, "uv.toml"))), "required-version"),
		textAt(parseTOML(textOf(ctx, s, path.Join(dir, "pyproject.toml"))), "tool", "uv", "required-version"),
	)
	if err := s.pipInstall(ctx, "uv", version); err != nil {
		return err
	}
	s.SetOutput("uv-path", running.ToolRoot+"/uv/bin/uv")
	// uv would fetch an interpreter from GitHub; giving it one keeps the job to the registries.
	_, hasPython := s.Env("pythonLocation")
	if asked := s.input("python-version"); asked != "" || !hasPython {
		if err := s.pythonForUV(ctx, asked, dir); err != nil {
			return err
		}
	}
	if !s.flag("activate-environment") {
		return nil
	}
	venv := s.Path(path.Join(dir, ".venv"))
	s.SetEnv("VIRTUAL_ENV", venv)
	s.AddPath(venv + "/bin")
	return s.Bash(ctx, dir, "uv venv --clear")
}

func (s step) pythonForUV(ctx context.Context, asked, dir string) error {
	inEnv, _ := s.Env("UV_PYTHON")
	version := cmp.Or(asked, inEnv, pythonVersionFiles.read(ctx, s, path.Join(dir, ".python-version")))
	if version == "" {
		return nil
	}
	chain, err := use(ctx, s, toolchain.Python, version)
	if err != nil {
		return err
	}
	if asked != "" || chain.Mismatch != "" {
		s.SetEnv("UV_PYTHON", chain.Label())
	}
	return nil
}

// uvDownloads is where uv gets a Python that the machine lacks.
const uvDownloads = running.GitHubURL + "/astral-sh/python-build-standalone/releases"

// failedPythonDownload matches the address that uv, nox, tox or Hatch prints when it cannot fetch a Python.
var failedPythonDownload = lazy.Regexp(`python-build-standalone/releases/download/\d+/cpython-(\d+\.\d+)`)

// missingPython matches what tox, nox, virtualenv and the shell say of a Python that is not on PATH.
var missingPython = lazy.Regexp(`(?:could not find python interpreter|failed to find interpreter).*?(3\.\d+)|` +
	`(?:python|Python interpreter )(3\.\d+):? (?:command )?not found`)

// systemPythons are on PATH on GitHub's runners, with no set-up step.
var systemPythons = map[string]string{"ubuntu22": "3.10", "ubuntu24": "3.12"}

var pythonRequest = lazy.Regexp(`^(?:c?python[@-]?)?([<>=~]*\d[\d.,<>=!* ]*t?)$`)

// providePythonsForUV links in the Pythons that a script's calls of uv ask for, if uv could not download them.
func providePythonsForUV(ctx context.Context, job running.Job, text string) (string, error) {
	calls := callsOf(text, "uv", "uvx")
	if len(calls) == 0 || job.Reachable(ctx, uvDownloads) {
		return text, nil
	}
	installs := func(argv []string) bool {
		return len(argv) >= 3 && slices.Equal(argv[:3], []string{"uv", "python", "install"})
	}
	inEnv, _ := job.Env("UV_PYTHON")
	requests := []string{cmp.Or(inEnv, pythonVersionFiles.read(ctx, job, ".python-version"), pythonVersionFiles.read(ctx, job, "pyproject.toml"))}
	for _, argv := range calls {
		for i, arg := range argv[1:] {
			value, isJoined := strings.CutPrefix(arg, "--python=")
			if isJoined || installs(argv) || argv[i] == "--python" || argv[i] == "-p" {
				requests = append(requests, os.Expand(value, func(name string) string {
					value, _ := job.Env(name)
					return value
				}))
			}
		}
	}
	for _, request := range slices.Compact(requests) {
		if match := pythonRequest().FindStringSubmatch(request); match != nil {
			if err := linkPython(ctx, job, match[1]); err != nil {
				return "", err
			}
		}
	}
	return prefixCommands(text, "true ", installs), nil
}

// linkPython puts python3.N on PATH, as `uv python install` does, and leaves `python` alone.
func linkPython(ctx context.Context, job running.Job, version string) error {
	chain, err := job.Toolchain(ctx, toolchain.Python, version)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("python%d.%d", chain.Version.Major(), chain.Version.Minor())
	_, err = job.Shell(ctx, nil, `mkdir -p "$2"; ln -sf "$1/bin/$3" "$2/$3"`, chain.Root, userBin, name)
	return err
}

func (s step) setUpPoetry(ctx context.Context) error {
	for _, setting := range []string{"virtualenvs-create", "virtualenvs-in-project", "virtualenvs-path"} {
		if value := s.input(setting); value != "" {
			s.SetEnv("POETRY_"+strings.ToUpper(strings.ReplaceAll(setting, "-", "_")), value)
		}
	}
	return s.pipInstall(ctx, "poetry", s.input("version", "poetry-version"))
}

func (s step) ruff(ctx context.Context) error {
	required := requirementIn(textOf(ctx, s, cmp.Or(s.input("version-file"), "pyproject.toml")), "ruff")
	if err := s.pipInstall(ctx, "ruff", cmp.Or(s.input("version"), required)); err != nil {
		return err
	}
	return s.Bash(ctx, "", "ruff "+cmp.Or(s.input("args"), "check")+" "+cmp.Or(s.input("src"), "."))
}

// requirementIn finds the versions of a package that a pyproject.toml or a requirements file allows.
func requirementIn(text, name string) string {
	requirement := regexp.MustCompile(`(?m)(?:^|["'])` + regexp.QuoteMeta(name) + `\s*([=~<>!]=?[^"';#\n\\]+)`)
	if match := requirement.FindStringSubmatch(text); match != nil && !strings.HasPrefix(match[1], "= ") {
		return strings.TrimSpace(match[1])
	}
	return ""
}

func (s step) black(ctx context.Context) error {
	name := "black"
	if s.flag("jupyter") {
		name += "[jupyter]"
	}
	if err := s.pipInstall(ctx, name, s.input("version")); err != nil {
		return err
	}
	return s.Bash(ctx, "", "black "+cmp.Or(s.input("options"), "--check --diff")+" "+cmp.Or(s.input("src"), "."))
}

func (s step) preCommit(ctx context.Context) error {
	if err := s.pipInstall(ctx, "pre-commit", ""); err != nil {
		return err
	}
	return s.Bash(ctx, "", "pre-commit run --show-diff-on-failure "+cmp.Or(s.input("extra_args"), "--all-files"))
}
