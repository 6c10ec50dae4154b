package builtin

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

const goCache = sandbox.Home + "/.cache/go-build"

func init() {
	register(ecosystem{
		actions: map[string]Action{
			"actions/setup-go":              setUpAction(step.setUpGo),
			"willabides/setup-go-faster":    setUpAction(step.setUpGo),
			"golangci/golangci-lint-action": action(step.golangciLint),
		},
		activate:   activators{toolchain.Go: activateGo},
		bins:       []string{sandbox.Home + "/go/bin"},
		caches:     []sandbox.Cache{{Name: "go-build", Target: goCache}},
		rerunTests: map[string]string{"GOFLAGS": "-count=1"},
		prepare:    expireGoTestResults,
		images:     imageStandIns{"golang": imageOf(toolchain.Go)},
		facts: Facts{
			Programs:     []string{"go", "gofmt"},
			Experimental: []string{`\btip\b`},
		},
	})
}

// expireGoTestResults writes what `go clean -testcache` does, with a date far ahead.
// Compiled code is kept between runs, but a test that is not run proves nothing.
func expireGoTestResults(ctx context.Context, job running.Job) error {
	return job.WriteFile(ctx, goCache+"/testexpire.txt", "9000000000000000000\n", 0o644)
}

func activateGo(ctx context.Context, job running.Job, chain toolchain.Toolchain) error {
	job.AddPath(chain.Root + "/bin")
	// conda-forge's build has no C compiler by default, and the one that GitHub installs does.
	return job.WriteFile(ctx, sandbox.Home+"/.config/go/env", "CC=gcc\nCXX=g++\nCGO_ENABLED=1\n", 0o644)
}

// goVersionFiles takes the version from the first of these lines that go.mod has.
func goVersionFiles(lines ...string) versionFiles {
	fromModule := func(text string) (version string) {
		for _, line := range lines {
			version = cmp.Or(version, valueAfter(text, line))
		}
		return strings.TrimPrefix(version, "go")
	}
	return versionFiles{tool: toolchain.Go, alias: "golang", formats: formats{"go.mod": fromModule, "go.work": fromModule}}
}

// setUpGo follows actions/setup-go, which from version 6 reads go.mod's
// toolchain line itself and forbids Go to fetch another.
func (s step) setUpGo(ctx context.Context) error {
	choosesToolchain := s.Uses().Name() == "actions/setup-go" && s.major() >= 6
	files := goVersionFiles("go")
	if setting, _ := s.Env("GOTOOLCHAIN"); choosesToolchain && setting != "local" {
		files = goVersionFiles("toolchain", "go")
	}
	if choosesToolchain {
		s.SetEnv("GOTOOLCHAIN", "local")
	}
	_, err := s.setUp(ctx, files)
	return err
}

// hasOldLintSettings tells the age of an action that is pinned with no comment. Version 2 of the linter refuses settings that name no version.
func (s step) hasOldLintSettings(ctx context.Context) bool {
	file := path.Join(s.input("working-directory"), ".golangci")
	settings := textOf(ctx, s, file+".yml") + textOf(ctx, s, file+".yaml")
	return settings != "" && !strings.Contains("\n"+settings, "\nversion:")
}

func (s step) golangciLint(ctx context.Context) error {
	inFile := versionFiles{tool: toolchain.GolangciLint}.read(ctx, s, s.input("version-file"))
	version := cmp.Or(s.input("version"), inFile, "latest")
	// Up to its sixth version the action knows only version 1 of the linter.
	isOldAction := s.major() <= 6 || s.ref() == "" && s.hasOldLintSettings(ctx)
	if version == "latest" && isOldAction {
		version = "1"
	}
	if _, err := use(ctx, s, toolchain.GolangciLint, version); err != nil || s.flag("install-only") {
		return err
	}
	if s.flag("only-new-issues") {
		s.Caveat("golangci-lint looked at all the code, where the action would report only on changed lines")
	}
	return s.Bash(ctx, s.input("working-directory"), "golangci-lint run "+s.input("args"))
}
