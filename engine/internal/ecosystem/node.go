package ecosystem

import (
	"path"
	"slices"
	"strings"

	javascript "github.com/tree-sitter/tree-sitter-javascript/bindings/go"
	typescript "github.com/tree-sitter/tree-sitter-typescript/bindings/go"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Node is JavaScript and TypeScript, whose syntax trees share their kinds of node, with npm, pnpm, Yarn, Bun and Deno.
var Node = &Ecosystem{
	Name: "Node",
	Language: Language{
		Grammars: map[string]syntax.Grammar{
			".js": javascript.Language, ".mjs": javascript.Language, ".cjs": javascript.Language, ".jsx": javascript.Language,
			".ts": typescript.LanguageTypescript, ".mts": typescript.LanguageTypescript, ".cts": typescript.LanguageTypescript,
			".tsx": typescript.LanguageTSX,
		},
		IndexFiles:      "index",
		StandardModules: "assert crypto events fs os path util",
		Phrases: Phrases{
			Absent: "null",
			Not:    "!", And: "&&", Or: "||", IsMissing: "% == null", IsPresent: "% != null", IsEmpty: "%.length === 0",
			Min: "Math.min", Max: "Math.max", Abs: "Math.abs",
		},
		Ugly: "\nvoid   0  ;\n",
		// The statement has no string, since formatters disagree on quotes.
		Defect: Defect{
			Functions: "function_declaration function_expression arrow_function method_definition", Statement: "Array(-1)", Semicolon: OptionalSemicolon,
			Spares: cannotFollowAnd,
		},
	},
	Files: Files{
		Tests:       "*.test.* *.spec.*",
		TestFolders: "__tests__ __mocks__ __snapshots__",
		Settings: `.npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs bunfig.toml turbo.json nx.json lerna.json
			jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* vite.config.* .mocharc* ava.config.* .taprc
			playwright.config.* cypress.config.* karma.conf.* .nycrc* .c8rc* babel.config.* .babelrc*
			eslint.config.* .eslintrc* .oxlintrc* .xo-config* xo.config.* .stylelintrc* stylelint.config.*
			.prettierrc* prettier.config.* biome.json* tsconfig*.json`,
		Foreign:   "node_modules __fixtures__",
		Output:    "node_modules",
		Manifests: nodeManifests,
		Lockfiles: nodeLockfiles,
	},
	Tools: []Tool{
		{Names: "node", Takes: ScriptFile, InlineFlags: "-c -e -p", Starts: installedNodeTool},
		{
			Names: "npm", ValueFlags: "--prefix -w --workspace", Launches: "exec x", Takes: PackageScript, OnlyStartsOthers: true,
			RunsProject: "install i ci run run-script test t start exec publish pack rebuild",
		},
		{Names: "pnpm", ValueFlags: "--filter -F -C --dir", Launches: "exec dlx", Takes: PackageScriptOrProgram, OnlyStartsOthers: true},
		{Names: "yarn", ValueFlags: "--cwd", Launches: "exec dlx", Takes: PackageScriptOrProgram, OnlyStartsOthers: true},
		{Names: "bun", ValueFlags: "--cwd --filter", Launches: "x", Takes: PackageScriptOrProgram, OnlyStartsOthers: true},
		{Names: "deno", Takes: PackageScript, RunsProject: "run task test"},
		{Names: "turbo, nx, lerna", Takes: PackageScript, OnlyStartsOthers: true, RunsProject: "*"},
		{Names: "npx", Wraps: true, ValueFlags: "-p --package"},
		{Names: "c8, nyc", Wraps: true, ValueFlags: "-r --reporter"},
		{Names: "pnpx, bunx, cross-env, corepack", Wraps: true},
		{Names: "webpack, vite, gulp, grunt", RunsProject: "*"},
		{Names: "vite build, next build", Checks: Build},

		{Names: "node --test", Checks: Test, Runner: nodeTest},
		{Names: "jest", Checks: Test, Runner: jest, RunsProject: "*"},
		{Names: "vitest", Checks: Test, Runner: vitest, RunsProject: "*"},
		{Names: "mocha", Checks: Test, Runner: mocha, RunsProject: "*"},
		{Names: "ava, tap, jasmine, karma, uvu, borp, deno test, playwright test, cypress run, ng test, react-scripts test", Checks: Test},

		{Names: "eslint", Checks: Lint, Reads: scriptFiles, Fix: &Fix{Add: "--fix", MendsWarnings: true}, RunsProject: "*"},
		{Names: "standard, xo, oxlint", Checks: Lint, Reads: scriptFiles, Fix: &Fix{Add: "--fix"}},
		{Names: "stylelint", Checks: Lint, Fix: &Fix{Add: "--fix"}, RunsProject: "*"},
		{Names: "semistandard, ts-standard, next lint, deno lint", Checks: Lint, Fix: &Fix{Add: "--fix"}},
		{Names: "biome", Aliases: "@biomejs", Reads: scriptFiles},
		{Names: "biome check, biome lint", Checks: Lint, Fix: &Fix{Add: "--write"}},
		{Names: "biome ci", Checks: Lint, Fix: &Fix{Instead: "check --write"}},
		{Names: "biome format", Fix: &Fix{Add: "--write"}},
		{Names: "tsc, vue-tsc", Checks: Type, Reads: ".ts .tsx"},
		{Names: "svelte-check, deno check, flow check", Checks: Type},
		{Names: "prettier", Checks: Format, CheckFlags: "--check -c --list-different -l", Reads: scriptFiles, Fix: &Fix{Add: "--write"}, RunsProject: "*"},
		{Names: "deno fmt", Checks: Format, CheckFlags: "--check", Fix: &Fix{}},
	},
	Packages: nodePackages,
	Logs: Logs{
		RegistryRefused: `^npm (?:ERR!|error) code (?:E401|E403|ENEEDAUTH|EOTP)`,
		RegistryDown: `
			^npm (?:ERR!|error) (?:code (?:ETIMEDOUT|ECONNRESET|ECONNREFUSED|EAI_AGAIN|ENOTFOUND|ERR_SOCKET_TIMEOUT|E5\d\d|E429)|network )
			ERR_PNPM_(?:META_FETCH_FAIL|FETCH_5\d\d)`,
		DependencyProblem: `
			ERR_PNPM_(?:OUTDATED_LOCKFILE|NO_MATCHING_VERSION|LOCKFILE_\w+|NO_LOCKFILE|PEER_DEP_ISSUES|FETCH_404)
			package-lock\.json .*in sync|can only install with an existing package-lock
			^npm (?:ERR!|error) (?:code (?:ERESOLVE|ETARGET|E404|EINTEGRITY|EBADENGINE)|(?:Missing: .* from|Invalid:) lock file)
			lockfile had changes, but lockfile is frozen
			^[1-9]\d* (?:\w+ severity )?vulnerabilit(?:y|ies)(?: found|$| \()`,
		MissingModule: `
			Cannot find (?:module|package) '[^./][^']*'(?: imported from.*| from '.*)?$
			ERR_REQUIRE_ESM|ERR_PACKAGE_PATH_NOT_EXPORTED`,
		LateSyntaxError: `^(?:# )?SyntaxError: Unexpected (?:token '.'$|identifier|end of input)`,
		CompileError:    `^SyntaxError: |Module not found: |^Failed to compile`,
		TypeError:       `error TS\d+:`,
		FormatError:     `^\[warn\] \S+$|Code style issues found|(?i:Formatter would have printed)`,
		LintError: `
			^\s+\d+:\d+\s+error\s+\S|ESLint found too many warnings
			^\s+\S+\.[cm]?[jt]sx?:\d+:\d+: .*(?:\.|\([\w/@-]+\))$|^standard: Use JavaScript Standard Style
			:\d+:\d+ lint/\w+`,
		OutOfMemory: `JavaScript heap out of memory`,
		TestTimeout: `Timeout of \d+ms exceeded|Exceeded timeout of \d+|Test time(?:d out in|out of) \d+|test timed out after \d+ms`,
		SnapshotMismatch: `
			› \d+ snapshots? failed|^\s*Snapshots:?\s+\d+ failed
			Snapshot .* mismatched|Screenshot comparison failed`,
		FailedTest: `
			^\s+\d+\) (?:\[\S+\] › )?\S+:\d+:\d+ › (.*[^ ─])
			^\s*not ok \d+ (?:- )?([^#]*[^# ])$
			^\s*✖ (.+) \([\d.]+m?s\)$
			^\s+● (.+)
			^\s+FAIL  (?:.* )?"(.+)"$
			^\s*FAIL\s+(?:\|\S+\| )?(\S+ > .+)`,
		FailedRun:       `^\s+\d+ failing$|^\s*Tests:? +\d+ failed`,
		FailedAssertion: `ERR_ASSERTION|^\s*expect\(.*\)\.|^\s+Expected values? to .*  \([\w.]+\)$`,
		DifferingValues: `
			^ +(\S.*) !== (.+)$
			^ *Expected: (.+)\n *Received: (.+)$
			Error: expected (.+) to (?:be|equal|deeply equal) (.+?)(?: //.*)?$`,
		Detail: `
			^\s*FAIL\s+\S+\.[cm]?[jt]sx?
			(?i:vulnerable versions|patched versions)`,
		ClosingLine: `^(?:#|ℹ) fail [1-9]|^✖ \d+ problems?`,
		Boilerplate: `^npm (?:ERR!|error|warn|WARN|notice)|^error Command failed|^info Visit|ELIFECYCLE`,
		PassedCount: `^(?:#|ℹ) pass (\d+)$|^\s+(\d+) (?:passing|tests? passed)|^\s*Tests:? .*?(\d+) passed`,
		FailedCount: `^(?:#|ℹ) fail [1-9]|^\s*Tests:? +\d+ failed|^\s+\d+ failing$`,
		NoTests:     `^No tests? (?:files )?found`,
		RanCount:    `^(?:#|ℹ) (?:pass|fail) (?P<ran>\d+)$`,
		RanTally:    `^\s*Tests:? +\d|^\s+\d+ (?:passing|failing)\b`,
	},
}

const scriptFiles = ".js .ts .mjs .tsx .jsx"

var (
	jest = &TestRunner{
		Name: "jest", Only: byShortName, UpdateSnapshots: "--updateSnapshot",
		OfFiles: func(args, files []string) []string {
			return slices.Concat(settingsAmong(args), []string{"--coverage=false", "--bail", "--runTestsByPath"}, files)
		},
	}
	vitest = &TestRunner{
		Name: "vitest", Only: byShortName, UpdateSnapshots: "--update",
		OfFiles: func(args, files []string) []string {
			return slices.Concat([]string{"run", "--coverage.enabled=false", "--bail=1"}, settingsAmong(args), files)
		},
	}
	nodeTest = &TestRunner{
		OfFiles: func(args, files []string) []string {
			return slices.Concat(settingsAmong(args), []string{"--test"}, files)
		},
		Name: "node --test", FlagsFirst: true, UpdateSnapshots: "--test-update-snapshots",
		Only: func(_, tests []string) []string { return []string{"--test-name-pattern=^" + endingInAny(tests)} },
	}
	mocha = &TestRunner{
		Name: "mocha",
		OfFiles: func(args, files []string) []string {
			return slices.Concat(settingsAmong(args), []string{"--bail"}, files)
		},
		Only: func(_, tests []string) []string { return []string{"--grep=" + endingInAny(tests)} },
	}
)

// settingsAmong keeps the flags that decide how a Node runner loads a file, with their values.
func settingsAmong(args []string) (kept []string) {
	const loading Words = "--config -c --require -r --import --loader --env --environment"
	for i, arg := range args {
		if name, _, hasValue := strings.Cut(arg, "="); loading.Has(name) && hasValue {
			kept = append(kept, arg)
		} else if loading.Has(name) {
			kept = append(kept, args[i:min(i+2, len(args))]...)
		}
	}
	return kept
}

func byShortName(_, tests []string) []string {
	return []string{"--testNamePattern=" + endingInAny(mapped(tests, ShortTestName))}
}

// cannotFollowAnd holds for an arrow function whose expression would not parse after &&.
func cannotFollowAnd(function *syntax.Node) bool {
	body := function.Child("body")
	return body.Is("arrow_function", "assignment_expression", "augmented_assignment_expression") || body.Child("operator").Is("??") ||
		body.Child("condition").Child("operator").Is("??")
}

// installedNodeTool sees the tool in `node .../node_modules/.bin/jest`, which is how package scripts reach theirs.
func installedNodeTool(args []string) []string {
	const folder = "node_modules/"
	for i, arg := range args {
		arg = path.Clean(arg) // pnpm's wrappers go through .bin/..
		if at := strings.LastIndex(arg, folder); at >= 0 && !strings.HasPrefix(arg, "-") {
			name, _, _ := strings.Cut(strings.TrimPrefix(arg[at+len(folder):], ".bin/"), "/")
			return append([]string{name}, args[i+1:]...)
		}
	}
	return nil
}
