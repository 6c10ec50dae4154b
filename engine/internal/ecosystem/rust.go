package ecosystem

import (
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	grammar "github.com/tree-sitter/tree-sitter-rust/bindings/go"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Rust is the language and Cargo.
var Rust = &Ecosystem{
	Name: "Rust",
	Language: Language{
		Grammars:    map[string]syntax.Grammar{".rs": grammar.Language},
		IndexFiles:  "lib mod",
		InlineTests: "#[test]",
		Phrases:     Phrases{Not: "!", And: "&&", Or: "||", IsEmpty: "%.is_empty()"},
		Ugly:        "\nconst  _ : u8  =  1 ;\n",
		Defect:      Defect{Functions: "function_item", Statement: `assert_eq!("pipeproof".len(), 0)`, Semicolon: AlwaysSemicolon, Spares: isRustTestOrConst},
		Suggestions: &Suggestions{Program: "cargo", Flag: "--message-format=json", Read: readRustSuggestions},
		SnapshotEnv: "INSTA_UPDATE=always UPDATE_EXPECT=1 TRYBUILD=overwrite",
		Preload:     preloadInRustTests,
	},
	Files: Files{
		Settings:  ".cargo clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml nextest.toml rust-toolchain rust-toolchain.toml",
		Output:    "target",
		Manifests: []Manifest{{Names: "Cargo.toml", HoldsSettings: true, Read: readTOMLManifest, Bound: boundCrate}},
		Lockfiles: []Lockfile{{
			Names: "Cargo.lock", Manager: "cargo", Refresh: Script{"cargo update", `cargo update --workspace`},
			StrictFlag: "--locked", ResolvingCommands: "build check clippy test bench doc run fetch",
			Exact: packageTables(func(source string) bool { return source == "" }), Disagree: changeOwnVersion,
		}},
	},
	Tools: []Tool{
		{Names: "cargo", Reads: "lib.rs main.rs", RunsProject: "build test run check clippy bench doc nextest install publish"},
		{Names: "cargo test, cargo t", Checks: Test, Runner: cargoTest},
		{Names: "cargo nextest, cargo llvm-cov, cargo tarpaulin, cross test", Checks: Test},
		{Names: "cargo build, cross build", Checks: Build},
		{Names: "cargo check", Checks: Type},
		{Names: "cargo clippy", Checks: Lint, Fix: &Fix{Add: "--fix --allow-dirty --allow-no-vcs", MendsWarnings: true}},
		{Names: "cargo fmt", Checks: Format, CheckFlags: "--check", Fix: &Fix{}},
		{Names: "rustfmt", Checks: Format, CheckFlags: "--check", Reads: "lib.rs main.rs", Fix: &Fix{}},
	},
	Packages: Packages{
		Registry: "cargo", Advisories: "crates.io",
		Installs:     lazy.Regexp(`^cargo (\+\S+ )?(build|test|check|clippy|fetch|run)\b`),
		Requirements: crateRequirements,
		Versions:     crateVersions,
		Download:     lazy.Regexp(`/([\w-]+)/(?:[\w-]+-)?(\d+\.\d+\.\d+[\w.+-]*?)(?:/download|\.crate)$`),
		Pin: func(versions map[string]string) (string, map[string]string) {
			return "{ test -f Cargo.lock || cargo generate-lockfile; }" + eachVersion(versions, " && cargo update --package %s --precise %s"), nil
		},
		DownloadFolders: ".cargo/registry",
		Publish:         "cargo publish", TrustedPublishing: true,
		Undeclared: &Undeclared{
			Missing: lazy.Regexp("(?:undeclared crate or module|unlinked crate|no external crate|can't find crate for) `([a-z]\\w*)`"),
			Import:  `\bNAME::|extern crate NAME\b`,
			Add:     addCrate,
		},
	},
	Logs: Logs{
		RegistryDown: `^error: failed to (?:download from|fetch) .?http`,
		DependencyProblem: `
			cannot (?:update|create) the lock file
			^error: (?:failed to select a version for|no matching package named)
			^error: \d+ vulnerabilit\w+ found`,
		UninstallableVersion: `requires rustc|feature \x60edition`,
		CompileError:         `^error\[E\d+\]|^error: could not compile`,
		FormatError:          `^Diff in \S+`,
		LintError:            `rust-clippy/.*#\w+|implied by .-D warnings`,
		SnapshotMismatch:     `snapshot assertion for .* failed`,
		FailedTest: `
			^test (\S+|\S+ - .*) \.\.\. FAILED
			^---- (\S+) stdout ----
			^\s+FAIL \[ *[\d.]+s\] (?:\(\S+\) )?(?:\S+ )?(\S+)$`,
		FailedRun:       `^test result: FAILED`,
		FailedAssertion: `assertion (?:.*failed|failed)`,
		DifferingValues: `^ +left: (.+)\n +right: (.+)$`,
		Detail:          `panicked at\s`,
		PassedCount:     `^test result: \w+\. (\d+) passed`,
		FailedCount:     `^test result: FAILED`,
		RanTally:        `^test result:\s`,
	},
}

var cargoTest = &TestRunner{
	Name: "cargo test", OfFunctions: forTestBinary,
	Only: func(argv, tests []string) []string { return forTestBinary(argv, append([]string{"--exact"}, tests...)) },
}

// forTestBinary returns what to add to a call of Cargo so that it hands some arguments on.
func forTestBinary(argv, args []string) []string {
	if slices.Contains(argv, "--") {
		return args
	}
	return append([]string{"--"}, args...)
}

// isRustTestOrConst spares tests and their helpers, and a const fn, which the compiler itself may run.
func isRustTestOrConst(function *syntax.Node) bool {
	for item := function; item.Parent != nil; item = item.Parent {
		siblings := item.Parent.Parts()
		for i := slices.Index(siblings, item) - 1; i >= 0 && siblings[i].Is("attribute_item"); i-- {
			if strings.Contains(siblings[i].Text, "test") {
				return true
			}
		}
	}
	return slices.ContainsFunc(function.Parts(), func(part *syntax.Node) bool {
		return part.Is("function_modifiers") && strings.Contains(part.Text, "const")
	})
}

// preloadInRustTests keeps the library from the compiler, whose allocator can deadlock with it.
func preloadInRustTests(library string) map[string]string {
	runner := "env LD_PRELOAD=" + library
	return map[string]string{"CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER": runner, "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER": runner}
}

type rustDiagnostic struct {
	Level string
	Spans []struct {
		File          string  `json:"file_name"`
		Start         int     `json:"byte_start"`
		End           int     `json:"byte_end"`
		Replacement   *string `json:"suggested_replacement"`
		Applicability string  `json:"suggestion_applicability"`
	}
	Children []rustDiagnostic
}

func readRustSuggestions(output string) (byError [][]Suggestion) {
	for line := range strings.Lines(output) {
		var entry struct{ Message rustDiagnostic }
		if json.Unmarshal([]byte(line), &entry) != nil || entry.Message.Level != "error" {
			continue
		}
		var offered []Suggestion
		for _, help := range entry.Message.Children {
			offered = append(offered, help.suggestions()...)
		}
		byError = append(byError, offered)
	}
	return byError
}

func (d rustDiagnostic) suggestions() (offered []Suggestion) {
	var current Suggestion
	for _, span := range d.Spans {
		if span.Replacement == nil || span.Applicability == "HasPlaceholders" {
			continue
		}
		// Several spans at one place are a choice, such as of what to import.
		if len(current) > 0 && current[0].Start == span.Start && current[0].End == span.End {
			offered, current = append(offered, current), nil
		}
		current = append(current, Replacement{span.File, span.Start, span.End, *span.Replacement, span.Applicability == "MachineApplicable"})
	}
	if len(current) > 0 {
		offered = append(offered, current)
	}
	return offered
}

func crateRequirements(files fs.FS, dir string, _ []string) (found []Requirement) {
	file := openManifest(files, dir, "Cargo.toml")
	var manifest struct{ Dependencies map[string]any }
	_ = toml.Unmarshal([]byte(file.Text), &manifest) // Cargo has accepted it
	for _, name := range slices.Sorted(maps.Keys(manifest.Dependencies)) {
		constraint := crateConstraint(manifest.Dependencies[name])
		if r, ok := requirementIn(file, name, constraint, `(?m)^(\[dependencies\.)?`+regexp.QuoteMeta(name)+`\b *[=\]]`); ok && constraint != "" {
			found = append(found, r)
		}
	}
	return found
}

// crateConstraint is empty for a crate that does not come from the registry under this name.
func crateConstraint(entry any) string {
	constraint, _ := entry.(string)
	if table, ok := entry.(map[string]any); ok && table["path"] == nil && table["git"] == nil && table["package"] == nil {
		constraint, _ = table["version"].(string)
	}
	// To Cargo, a bare version allows every compatible one.
	if constraint != "" && constraint[0] >= '0' && constraint[0] <= '9' {
		return "^" + constraint
	}
	return constraint
}

func crateVersions(ctx context.Context, get Get, registry, name string) (versions []string, err error) {
	name = strings.ToLower(name)
	folder := strconv.Itoa(len(name))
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
}

func boundCrate(line, name, good, _ string) string {
	version := regexp.MustCompile(`^(` + regexp.QuoteMeta(name) + `\s*=\s*(?:\{.*version\s*=\s*)?")[^"]*`)
	return version.ReplaceAllString(line, "${1}="+good)
}

func addCrate(job Job, name string) (Addition, bool) {
	const script = `cargo add -- "$1" && { ! git ls-files --error-unmatch Cargo.lock || cargo update --workspace; }`
	call := job.lastCall(func(c Call) bool { return c.Program == "cargo" })
	return Addition{Script{"cargo add", script}, []string{name}, call}, call >= 0
}
