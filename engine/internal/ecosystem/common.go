package ecosystem

import "github.com/pipeproof/pipeproof/config/lazy"

// common holds what belongs to no one language, and the languages of which only a few tools are known.
var common = &Ecosystem{
	Name: "common",
	Files: Files{
		Tests:       "test_* test.* tests.* *_test.* *_tests.* *.snap *.golden",
		TestFolders: "test tests spec",
		// GNU make prefers GNUmakefile and makefile to Makefile, and just takes its file's name in any case.
		Settings: `GNUmakefile makefile Makefile [Jj][Uu][Ss][Tt][Ff][Ii][Ll][Ee] .[Jj]ustfile [Tt]askfile.*
			.git .gitattributes .gitmodules .ignore .*ignore .editorconfig .gitlab-ci.yml action.yml action.yaml .pre-commit-config.yaml
			.shellcheckrc .yamllint* .markdownlint* .codespellrc .hadolint.y*ml .clang-format .clang-tidy .bazelrc CMakePresets.json`,
		Scripts:   "*.sh *.bash *.mk *.cmake",
		Foreign:   ".git third_party fixtures",
		Manifests: []Manifest{{Names: "CMakeLists.txt meson.build lakefile.lean lakefile.toml", HoldsSettings: true}},
		Lockfiles: []Lockfile{{Names: "*.lock *-lock.json *-lock.yaml"}},
	},
	Tools: []Tool{
		{Names: "sh, zsh", Takes: ScriptFile, InlineFlags: "-c", OnlyStartsOthers: true},
		{Names: "bash", Takes: ScriptFile, InlineFlags: "-c", ValueFlags: "-o", OnlyStartsOthers: true},
		{Names: "pwsh", Takes: ScriptFile, InlineFlags: "-c"},
		{Names: "command, exec, time, nohup, stdbuf", Wraps: true},
		{Names: "sudo", Wraps: true, ValueFlags: "-u -g"},
		{Names: "env", Wraps: true, ValueFlags: "-u -C"},
		{Names: "nice", Wraps: true, ValueFlags: "-n"},
		{Names: "timeout", Wraps: true, ValueFlags: "-k -s --signal --kill-after"},
		{Names: "xvfb-run", Wraps: true, ValueFlags: "-s -n --server-args"},
		{Names: "mise", Launches: "exec x"},

		{Names: "make", Aliases: "gmake", ValueFlags: "-C -f --directory", Takes: Tasks, BuildsByDefault: true, OnlyStartsOthers: true, RunsProject: "*"},
		{Names: "ninja", ValueFlags: "-C", Takes: Tasks, BuildsByDefault: true, RunsProject: "*"},
		{Names: "just, task", Takes: Tasks, OnlyStartsOthers: true, RunsProject: "*"},
		{Names: "cmake, meson, mix, pre-commit, prek, hugo, pulumi, cdk, xcodebuild", RunsProject: "*"},
		{Names: "bazel", Aliases: "bazelisk", RunsProject: "*"},
		{Names: "terraform", RunsProject: "plan apply"},
		{Names: "swift", RunsProject: "build test run"},
		{Names: "flutter", RunsProject: "test build"},
		{Names: "docker", RunsProject: "compose"},

		{Names: "ctest, bats, prove, swift test, mix test, bazel test, flutter test, dart test, meson test, stack test, cabal test", Checks: Test},
		{Names: "cmake --build, swift build, bazel build, mix compile, meson compile, zig build", Checks: Build},
		{
			Names: `shellcheck, hadolint, yamllint, actionlint, swiftlint, tflint, prek run, buf lint, helm lint, terraform validate,
				flutter analyze, dart analyze, mix credo`,
			Checks: Lint,
		},
		// Its hooks rewrite the files that they complain of.
		{Names: "pre-commit run", Checks: Lint, Fix: &Fix{}},
		{Names: "markdownlint, markdownlint-cli2", Checks: Lint, Fix: &Fix{Add: "--fix"}},
		{Names: "codespell", Checks: Lint, Fix: &Fix{Add: "--write-changes"}},
		{Names: "mdformat", Checks: Format, CheckFlags: "--check", Fix: &Fix{}},
		{Names: "dprint check", Checks: Format, Fix: &Fix{Instead: "fmt"}},
		{Names: "taplo fmt", Checks: Format, CheckFlags: "--check", Fix: &Fix{Drop: "--diff"}},
		{Names: "clang-format", Checks: Format, CheckFlags: "--Werror -Werror", Fix: &Fix{Drop: "--dry-run -n", Add: "-i"}},
		{Names: "shfmt", Checks: Format, CheckFlags: "-d --diff", Fix: &Fix{Drop: "-l", Add: "-w"}},
		{Names: "terraform fmt", Checks: Format, CheckFlags: "-check", Fix: &Fix{Drop: "-diff"}},
		{Names: "buf format", Checks: Format, CheckFlags: "--exit-code", Fix: &Fix{Drop: "--diff -d", Add: "--write"}},
		{Names: "mix format", Checks: Format, CheckFlags: "--check-formatted", Fix: &Fix{}},
	},
	Packages: Packages{InstallsOwnCode: lazy.Regexp(`^make\b`)},
	Logs: Logs{
		DependencyProblem: `
			^diff (?:--git a/|current/)\S*(?:\.lock|-lock\.(?:json|yaml))\b
			(?i)lock ?file .*(?:needs to be updated|would have been modified|is not up.to.date|is out.?of.?date)`,
		CompileError: `\S+\.(?:c|cc|cpp|cxx|h|hpp|m|mm|swift):\d+(?::\d+)?: (?:fatal )?error|undefined reference to`,
		FormatError: `
			(?i)code should be clang-formatted
			(?i)\b(?:not|n't|incorrectly|badly) (?:\w+ly )?(?:go)?(?:formatted|fmt.?ed)|needs? (?:re)?formatting
			(?i)\b(?:run|uses) .?(?:\w+ ){0,2}(?:prettier|gofmt|gofumpt|go fmt|cargo fmt|clang-format|spotless:?apply)\b.* (?:to|and)`,
		LintError: `
			\bSC\d{4}\b.*: |\.md:\d+(?::\d+)? (?:error )?MD\d+
			^- hook id: |^\S+:\d+: \w+ ==> \w+`,
		OutOfMemory:      `OOMKilled|Cannot allocate memory`,
		SnapshotMismatch: `(?i:does not match|differs from) (?:the )?golden`,
		FailedTest: `
			^\[  FAILED  \] (\w[\w/]*\.[\w/]+)
			^\s+\d+ - (\S+) \((?:Failed|SEGFAULT|Timeout)\)`,
		FailedRun:       `\b[1-9]\d* tests? failed`,
		FailedAssertion: `AssertionError`,
		Detail: `
			^(?:# )?(?:[\w.]+\.)?\w*(?:Error|Exception)(?: \[\w+\])?: |^\s+(?:=> )?[\w.]*(?:Error|Exception)(?::| at)
			Segmentation fault|^FAILED:
			^error(?:\[\w+\])?: |^ERROR: |^fatal:
			: note: candidate\s`,
		ClosingLine: `^ninja: build stopped|^Found [1-9]\d* errors?|^make(?:\[\d+\])?: \*\*\*`,
		Boilerplate: `^make(?:\[\d+\])?: |^(?:> |\$ |\++ )`,
	},
}
