package ecosystem

import (
	"cmp"
	"slices"
	"strings"

	grammar "github.com/tree-sitter/tree-sitter-python/bindings/go"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Python is the language, with pip, uv, Poetry and their like.
var Python = &Ecosystem{
	Name: "Python",
	Language: Language{
		Grammars:   map[string]syntax.Grammar{".py": grammar.Language, ".pyi": grammar.Language},
		IndexFiles: "__init__",
		StandardModules: `argparse asyncio base64 bisect collections contextlib copy csv dataclasses datetime decimal enum functools glob hashlib heapq io
			itertools json logging math operator os pathlib random re shutil statistics string struct sys tempfile textwrap threading time typing unittest
			uuid warnings abc.ABC abc.abstractmethod collections.Counter collections.OrderedDict collections.defaultdict collections.deque
			collections.namedtuple contextlib.contextmanager dataclasses.dataclass dataclasses.field datetime.date datetime.timedelta datetime.timezone
			decimal.Decimal enum.Enum fractions.Fraction functools.lru_cache functools.partial functools.reduce functools.wraps itertools.chain math.sqrt
			pathlib.Path typing.Any typing.Callable typing.Dict typing.Iterable typing.Iterator typing.List typing.Optional typing.Sequence typing.Set
			typing.Tuple typing.TypeVar typing.Union`,
		Phrases: Phrases{
			Absent: "None", Nothing: "pass",
			Not: "not ", And: "and", Or: "or", IsMissing: "% is None", IsPresent: "% is not None", IsEmpty: "not %", Min: "min", Max: "max", Abs: "abs",
		},
		Ugly:      "\n_  =  1\n",
		Defect:    Defect{Functions: "function_definition", Statement: `int(str(None))`},
		StopEarly: "PYTEST_ADDOPTS=--exitfirst",
	},
	Files: Files{
		Tests: "conftest.py",
		Settings: `conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py hatch.toml uv.toml .coveragerc
			.flake8 pylintrc .pylintrc pylintrc.toml .pylintrc.toml ruff.toml .ruff.toml .isort.cfg .style.yapf .pydocstyle .pycodestyle .bandit
			mypy.ini .mypy.ini pyrightconfig.json ty.toml pyrefly.toml ` + pythonImpostors,
		Output:    "__pycache__ venv .venv .tox .nox .*_cache *.egg-info",
		Manifests: pythonManifests,
		Lockfiles: pythonLockfiles,
	},
	Tools: []Tool{
		{
			Names: "python", Aliases: "pypy py", Versioned: true, ValueFlags: "-W -X", Launches: "-m", Takes: ScriptFile, InlineFlags: "-c",
			Runner: &TestRunner{Name: "python"},
		},
		{Names: "pip", Versioned: true},
		{Names: "pipx", ValueFlags: "--spec", Launches: "run"},
		{
			Names: "uv", Launches: "run", RunsProject: "run sync build lock",
			ValueFlags: "--with --with-requirements --python -p --group --only-group --extra --package --project --directory --env-file --from",
		},
		{Names: "uv tool, rye", Launches: "run"},
		{Names: "uvx", Wraps: true, ValueFlags: "--with --python -p --from"},
		{Names: "poetry", Launches: "run", RunsProject: "install run build lock"},
		{Names: "pipenv, pdm", Launches: "run", RunsProject: "install run sync"},
		{Names: "hatch", Launches: "run", OnlyStartsOthers: true, RunsProject: "run build test"},
		{Names: "conda, mamba, micromamba", Launches: "run", ValueFlags: "-n --name -p"},
		{Names: "pixi", Launches: "run", ValueFlags: "-e --environment"},
		{Names: "coverage", Launches: "run", ValueFlags: "--source --rcfile --data-file --include --omit"},
		{Names: "invoke, poe", Takes: Tasks},
		{Names: "mkdocs, sphinx-build", RunsProject: "*"},

		{Names: "pytest", Aliases: "py.test", Checks: Test, Runner: pytest, RunsProject: "*"},
		{Names: "unittest", Checks: Test, Runner: unittest},
		{Names: "tox, nox", Checks: Test, OnlyStartsOthers: true, RunsProject: "*"},
		{Names: "nose2, nosetests, behave, trial, hatch test, manage.py test, setup.py test", Checks: Test},

		// Before version 0.5, ruff checked the paths that followed its name.
		{Names: "ruff", Reads: ".py", Fix: &Fix{Drop: "--no-fix --diff", Add: "--fix", UnsafeFlag: "--unsafe-fixes"}},
		{Names: "ruff check", Checks: Lint, Fix: &Fix{Drop: "--no-fix --diff", Add: "--fix", UnsafeFlag: "--unsafe-fixes"}},
		{Names: "ruff ., pyflakes, pydocstyle", Checks: Lint},
		{Names: "flake8, pycodestyle", Checks: Lint, Reads: ".py"},
		{Names: "pylint", Checks: Lint, Reads: ".py", RunsProject: "*"},
		{Names: "mypy", Checks: Type, Reads: ".py", RunsProject: "*"},
		{Names: "pyright", Checks: Type, Reads: ".py"},
		{Names: "basedpyright, pytype, ty check, pyrefly check", Checks: Type},
		{Names: "ruff format", Checks: Format, CheckFlags: "--check --diff", Fix: &Fix{}},
		{Names: "black", Checks: Format, CheckFlags: "--check", Reads: ".py", Fix: &Fix{Drop: "--diff"}},
		{Names: "isort", Checks: Format, CheckFlags: "--check --check-only -c", Fix: &Fix{Drop: "--diff"}},
		{Names: "yapf", Checks: Format, CheckFlags: "--diff -d --quiet -q", Fix: &Fix{Add: "--in-place"}},
		{Names: "autopep8", Checks: Format, CheckFlags: "--exit-code", Fix: &Fix{Drop: "--diff -d", Add: "--in-place"}},
		{Names: "autoflake", Checks: Lint, CheckFlags: "--check -c --check-diff", Fix: &Fix{Add: "--in-place"}},
		{Names: "docformatter", Checks: Format, CheckFlags: "--check -c", Fix: &Fix{Drop: "--diff -d", Add: "--in-place"}},
	},
	Packages: pythonPackages,
	Logs: Logs{
		RegistryDown: `
			^WARNING: Retrying \(Retry\(total=0.* after connection broken
			^ERROR: (?:HTTP error (?:5\d\d|429) while getting|Could not install packages due to an \w+: HTTP)`,
		DependencyProblem: `
			No matching distribution found|ResolutionImpossible|No solution found when resolving|version solving failed
			changed significantly since poetry\.lock|Pipfile\.lock .*is out of date
			Found \d+ known vulnerabilit`,
		MissingModule: `
			ModuleNotFoundError: No module named|ImportError: No module named
			ImportError: cannot import name .*(?:site|dist)-packages`,
		UninstallableVersion: `ResolutionImpossible|requires a different Python`,
		LateSyntaxError: `
			^(?:E\s+|# )?(?:SyntaxError|IndentationError|TabError): (?:invalid|expected|unexpected|unindent|unterminated|unmatched|inconsistent|missing|'.' was)`,
		TypeError: `
			^\S+\.pyi?:\d+(?::\d+)?: error: .*\[[\w-]+\]$
			\.pyi?:\d+:\d+ - error:`,
		FormatError: `^[Ww]ould reformat:? |^unformatted: File would be reformatted|Imports are incorrectly sorted`,
		LintError: `
			^\S+\.(?:pyi?|ipynb):\d+:\d+:? [A-Z]{1,5}\d{3,4}\b
			^[A-Z]{1,5}\d{3,4} (?:\[\*\] )?[A-Z\x60]
			^Would fix \d+ errors?`,
		TestTimeout:      `Failed: Timeout \(?>`,
		SnapshotMismatch: `^\d+ snapshots? failed`,
		FailedTest: `
			^(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$
			^(\S+\.py::\S+) (?:FAILED|ERROR)\b
			^(?:FAIL|ERROR): (\w+ \([\w.]+\)|\w+(?:\.\w+)+$)`,
		FailedRun:       `^FAILED \(\w+=|^=*\s?\d+ (?:failed|errors?)\b.* in [\d.]+s|Fatal Python error:\s`,
		FailedAssertion: `^E\s+assert\b`,
		DifferingValues: `
			AssertionError: (?:\w+ differ: )?(.+?) != (.+?)(?: : .*)?$
			^E +(?:AssertionError: )?assert (.+) == (.+)$`,
		Detail: `
			^E   +\S
			^_{3,} .+ _{3,}$`,
		PassedCount: `^Ran (\d+) tests? in |^=*\s?(?:\d+ \w+, )*(\d+) passed.* in [\d.]+s`,
		FailedCount: `^FAILED \((?:failures|errors)=|^=*\s?\d+ failed.* in [\d.]+s`,
		NoTests:     `no tests ran in |^NO TESTS RAN|deselected in [\d.]+s`,
		RanCount:    `^Ran (?P<ran>\d+) tests? in |^(?:OK|FAILED) \(.*skipped=(?P<skipped>\d+)`,
		RanTally:    `^=*\s?\d+ \w+.* in [\d.]+s`,
		// pytest counts a subtest only when it fails.
		CountedTwice: `^SUBFAIL`,
	},
}

// pythonImpostors are loaded at start-up, or in place of the tool that has their name.
const pythonImpostors = `sitecustomize* usercustomize* *.pth *.pyc pytest pytest.py _pytest unittest unittest.py doctest.py
	mypy.py flake8.py ruff.py black.py pylint.py pyright.py coverage.py`

var (
	pytest = &TestRunner{
		Name: "pytest", UpdateSnapshots: "--snapshot-update",
		Only:        func(_, _ []string) []string { return []string{"--last-failed"} },
		OfFiles:     func(_, files []string) []string { return slices.Concat([]string{"-x", "-o", "addopts="}, files) },
		OfFunctions: func(_, names []string) []string { return []string{"-k", strings.Join(names, " or ")} },
	}
	unittest = &TestRunner{
		Name: "unittest", OfFiles: func(_, files []string) []string { return append([]string{"-f"}, files...) },
		Only: func(_, tests []string) []string {
			return mapped(tests, func(test string) string { return "-k*" + cmp.Or(UnittestID(test), test) })
		},
	}
)

var unittestName = lazy.Regexp(`^(\w+) \(([\w.]+)\)$`)

// UnittestID turns the name that any version of unittest prints into the one that it takes. It is empty for other names.
func UnittestID(name string) string {
	match := unittestName().FindStringSubmatch(name)
	if match == nil {
		return ""
	}
	return strings.TrimSuffix(match[2], "."+match[1]) + "." + match[1]
}
