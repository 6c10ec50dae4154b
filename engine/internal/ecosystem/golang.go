package ecosystem

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	grammar "github.com/tree-sitter/tree-sitter-go/bindings/go"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Go is the language, its modules and its linters.
var Go = &Ecosystem{
	Name: "Go",
	Language: Language{
		Grammars: map[string]syntax.Grammar{".go": grammar.Language},
		StandardModules: `bufio bytes cmp container/heap container/list context crypto/sha256 database/sql embed encoding/base64 encoding/binary
			encoding/csv encoding/hex encoding/json encoding/xml errors flag fmt io io/fs iter log log/slog maps math math/big math/bits math/rand
			net net/http net/http/httptest net/url os os/signal path path/filepath reflect regexp runtime slices sort strconv strings sync
			sync/atomic testing time unicode unicode/utf8`,
		Phrases:      Phrases{Not: "!", And: "&&", Or: "||", IsMissing: "% == nil", IsPresent: "% != nil", IsEmpty: "len(%) == 0", Min: "min", Max: "max"},
		Ugly:         "\nvar  _  =  1\n",
		Defect:       Defect{Functions: "function_declaration method_declaration", Statement: `func() { panic("pipeproof") }()`},
		SnapshotEnv:  "UPDATE_SNAPS=true UPDATE_SNAPSHOTS=1 UPDATE_GOLDEN=1",
		BypassesLibc: true,
	},
	Files: Files{
		TestFolders: "testdata",
		Settings:    ".golangci.* staticcheck.conf revive.toml",
		Foreign:     "vendor testdata",
		Manifests: []Manifest{
			{Names: "go.mod", HoldsSettings: true, Read: readGoMod, Exact: readGoVersions},
			{Names: "go.work", HoldsSettings: true},
		},
		Lockfiles: []Lockfile{{
			Names: "go.sum go.work.sum", Manager: "go", Required: true, TidyCommands: "tidy vendor", Disagree: dropFirstSum,
			Refresh: Script{"go mod tidy", `go mod tidy && if [ -d vendor ]; then go mod vendor; fi`},
		}},
	},
	Tools: []Tool{
		{Names: "go", ValueFlags: "-C", Launches: "tool", Fetches: goRun, Reads: ".go", RunsProject: "test run generate"},
		{Names: "go test", Checks: Test, Runner: goTest},
		{Names: "gotestsum, ginkgo", Checks: Test},
		{Names: "go build", Checks: Build},
		{Names: "go vet", Checks: Lint, Fix: &Fix{Add: "-fix"}},
		{Names: "go fmt", Checks: Format, CheckFlags: "-n", OnlyPrints: true, Fix: &Fix{}},
		{Names: "gofmt, gofumpt, goimports", Checks: Format, CheckFlags: "-l -d", OnlyPrints: true, Reads: ".go", Fix: &Fix{Add: "-w"}},
		{Names: "golines", Fix: &Fix{Drop: "-l --list-files --dry-run", Add: "-w"}},
		{Names: "golangci-lint", Reads: ".go"},
		{Names: "golangci-lint run", Checks: Lint, Fix: &Fix{Add: "--fix"}},
		{Names: "golangci-lint fmt", Checks: Format, CheckFlags: "--diff -d", Fix: &Fix{}},
		{Names: "gci diff", Fix: &Fix{Instead: "write"}},
		{Names: "staticcheck", Checks: Lint, Reads: ".go"},
		{Names: "revive, errcheck", Checks: Lint},
		{Names: "mage", Takes: Tasks, RunsProject: "*"},
		{Names: "goreleaser", RunsProject: "*"},
	},
	Packages: Packages{
		Registry: "go", Advisories: "Go",
		Installs:        lazy.Regexp(`^go (build|test|vet|mod (download|tidy))\b`),
		InstallsOwnCode: lazy.Regexp(`^go (?:install \.|generate)`),
		Requirements:    goRequirements,
		Versions:        goVersions,
		Pin: func(versions map[string]string) (string, map[string]string) {
			return "GOTOOLCHAIN=local go get" + eachVersion(versions, " %s@%s") + " && GOTOOLCHAIN=local go mod tidy", nil
		},
		PicksLowest:      true,
		LockingManifests: "go.mod",
		DownloadFolders:  "go/pkg/mod",
	},
	Logs: Logs{
		RegistryDown: `^(?:go: |\S+\.go:\d+).*(?:Get "|reading )https?://.*(?:dial tcp|timeout|connection reset|: 5\d\d |: 429 )`,
		DependencyProblem: `
			missing go\.sum entry|updates to go\.(?:mod|sum) needed|no required module provides|inconsistent vendoring
			^go: .*(?:unknown revision|invalid version|no matching versions)|^verifying .*checksum mismatch
			^diff (?:--git a/|current/)\S*go\.(?:mod|sum)\b
			Your code is affected by \d+ vuln`,
		UninstallableVersion: `requires go >=`,
		CompileError:         `^(?:vet: )?\S+\.go:\d+:\d+: |^FAIL\s+\S+ \[(?:build|setup) failed\]`,
		FormatError:          `^diff (?:-u )?\S+\.go\.orig |\((?:gofmt|gofumpt|goimports|gci)\)$`,
		LintError:            `^\S+\.go:\d+(?::\d+)?: .* \([\w-]+\)$`,
		OutOfMemory:          `fatal error: runtime: out of memory`,
		TestTimeout:          `^panic: test timed out after|\[FAILED\] Timed out after`,
		FailedTest: `
			^\s*--- FAIL: (\S+)
			^\s*\[FAIL\] (.+)`,
		FailedRun: `^FAIL\s+\S+\s+[\d.]+s$`,
		FailedAssertion: `
			Error:\s+(?:Not equal|Should be)
			^\s+\w+_test\.go:\d+: .*(?:\bwant\b|\bgot\b.*\bexpected\b|\bexpected\b.*\bgot\b)`,
		DifferingValues: `
			^ +expected: (.+)\n +actual *: (.+)$
			(?:got:?|=) (.+?)[,;]? (?:want|expected):? (.+)$
			(?i:want|expected):? (".*"|(?:[^.\n]|\.\S)+?)[,;]? (?:but )?got:? (.+)$`,
		Detail: `
			^panic: |^fatal error: |^WARNING: DATA RACE
			^\s+\w+_test\.go:\d+:
			\[FAILED\]`,
		ClosingLine: `^FAIL! --`,
		Boilerplate: `^go: downloading|^exit status \d`,
		// A quiet run names only packages, so each counts as one test.
		PassedCount: `^--- PASS: |^ok\s+\S+\s+(?:\(cached\)|[\d.]+s)`,
		FailedCount: `^FAIL\s+\S+\s+[\d.]+s$`,
		NoTests:     `\[no test files\]|\[no tests to run\]`,
		RanCount:    `^--- PASS: |^(?:ok|FAIL)\s+\S+\s+(?:\(cached\)|[\d.]+s)(?:$|\s+coverage)`,
	},
}

var goTest = &TestRunner{
	Name: "go test", UpdateSnapshots: "-update", QuickFlags: "-vet=off -failfast",
	OfFiles: func(args, files []string) []string {
		// With the same flags for the compiler, what the job built is used again.
		kept := []string{"test", "-vet=off", "-failfast"}
		for i, arg := range args {
			if arg == "-race" || strings.HasPrefix(arg, "-tags=") || arg == "-tags" || i > 0 && args[i-1] == "-tags" {
				kept = append(kept, arg)
			}
		}
		return append(kept, slices.Compact(mapped(files, func(file string) string { return "./" + path.Dir(file) }))...)
	},
	OfFunctions: func(_, names []string) []string { return []string{"-run", "^" + endingInAny(names)} },
	Only: func(_, tests []string) []string {
		withoutSubtest := func(test string) string { return strings.Split(test, "/")[0] }
		return []string{"-run", "^" + endingInAny(mapped(tests, withoutSubtest))}
	},
}

// goRun sees the tool in `go run example.com/tool@v1`.
func goRun(args []string) (program string, used int) {
	if len(args) < 2 || args[0] != "run" || strings.HasPrefix(args[1], ".") {
		return "", 0
	}
	program, _, _ = strings.Cut(path.Base(args[1]), "@")
	return program, 2
}

// readGoMod takes the replacements for settings, since one can swap a test library for any code.
func readGoMod(text string) (Contents, error) {
	mod, err := modfile.Parse("go.mod", []byte(text), nil)
	if err != nil {
		return Contents{}, err
	}
	replacements := map[module.Version]module.Version{}
	for _, replace := range mod.Replace {
		replacements[replace.Old] = replace.New
	}
	contents := Contents{Settings: replacements}
	for _, required := range mod.Require {
		if required.Indirect {
			contents.Indirect = append(contents.Indirect, required.Mod.Path)
		} else {
			contents.Packages = append(contents.Packages, required.Mod.Path)
		}
	}
	return contents, nil
}

func readGoVersions(file *pipeline.File, add addVersion) error {
	mod, err := modfile.ParseLax(file.Path, []byte(file.Text), nil)
	if err != nil {
		return err
	}
	for _, required := range mod.Require {
		add(required.Mod.Path, strings.TrimPrefix(required.Mod.Version, "v"), required.Syntax.Start.Line)
	}
	return nil
}

func goRequirements(files fs.FS, dir string, _ []string) (found []Requirement) {
	file := openManifest(files, dir, "go.mod")
	mod, err := modfile.Parse(file.Path, []byte(file.Text), nil)
	if err != nil {
		return nil
	}
	for _, required := range mod.Require {
		name, version := required.Mod.Path, required.Mod.Version
		replaced := slices.ContainsFunc(mod.Replace, func(r *modfile.Replace) bool { return r.Old.Path == name })
		// Versions 0 and 1 share a module path.
		constraint := fmt.Sprintf(">=%s, <=%s.x", version, strings.Replace(semver.Major(version), "v0", "v1", 1))
		if r, ok := requirementIn(file, name, constraint, regexp.QuoteMeta(name+" "+version)); ok && !required.Indirect && !replaced {
			found = append(found, r)
		}
	}
	return found
}

func goVersions(ctx context.Context, get Get, registry, name string) ([]string, error) {
	escaped, err := module.EscapePath(name)
	if err != nil {
		return nil, err
	}
	data, err := get(ctx, registry+"/"+escaped+"/@v/list", "*/*")
	return strings.Fields(string(data)), err
}

func dropFirstSum(lock string, requirements []Requirement) string {
	if len(requirements) == 0 {
		return lock
	}
	return regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(requirements[0].Name)+` .*\n`).ReplaceAllString(lock, "")
}
