package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// A builtin does the work of an action that would need GitHub's own services or downloads.
type builtin struct {
	run func(*call, context.Context) error
	// setsUp marks the steps that stay when the settings give a job a command.
	setsUp bool
}

func builtinFor(uses *pipeline.Uses) builtin {
	switch uses.Name() {
	case "actions/checkout":
		return builtin{(*call).checkout, true}
	case "actions/setup-go", "willabides/setup-go-faster":
		return builtin{(*call).setUpGo, true}
	case "actions/setup-python":
		return builtin{(*call).setUpPython, true}
	case "astral-sh/setup-uv", "hynek/setup-cached-uv":
		return builtin{(*call).setUpUV, true}
	case "snok/install-poetry", "abatilo/actions-poetry":
		return builtin{(*call).setUpPoetry, true}
	case "actions/setup-node":
		return builtin{(*call).setUpNode, true}
	case "pnpm/action-setup":
		return builtin{(*call).setUpPnpm, true}
	case "actions/setup-java":
		return builtin{(*call).setUpJava, true}
	case "stcarolas/setup-maven":
		return builtin{(*call).setUpMaven, true}
	case "gradle/actions/setup-gradle":
		return builtin{(*call).setUpGradle, true}
	case "dtolnay/rust-toolchain", "actions-rs/toolchain", "actions-rust-lang/setup-rust-toolchain", "hecrj/setup-rust-action":
		return builtin{(*call).setUpRust, true}
	case "actions/cache", "actions/cache/restore":
		return builtin{run: (*call).restoreCache}
	case "actions/cache/save":
		return builtin{run: (*call).saveCache}
	case "actions/upload-artifact":
		return builtin{run: (*call).uploadArtifact}
	case "actions/download-artifact":
		return builtin{run: (*call).downloadArtifact}
	case "golangci/golangci-lint-action":
		return builtin{run: (*call).golangciLint}
	case "astral-sh/ruff-action", "chartboost/ruff-action":
		return builtin{run: (*call).ruff}
	case "psf/black":
		return builtin{run: (*call).black}
	case "pre-commit/action":
		return builtin{run: (*call).preCommit}
	case "actions-rs/cargo", "actions-rs/clippy-check":
		return builtin{run: (*call).cargo}
	case "re-actors/alls-green":
		return builtin{run: (*call).allGreen}
	}
	return builtin{}
}

// input returns the first of these inputs that is set.
func (c *call) input(names ...string) string {
	for _, name := range names {
		if value := strings.TrimSpace(c.with.Text(name)); value != "" {
			return value
		}
	}
	return ""
}

func (c *call) flag(name string) bool { return strings.EqualFold(c.input(name), "true") }

// Quote makes one word of a shell script out of any text.
func Quote(text string) string {
	quoted, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "''"
	}
	return quoted
}

func (c *call) golangciLint(ctx context.Context) error {
	version := cmp.Or(c.input("version"), c.versionIn(ctx, toolchain.GolangciLint, c.input("version-file")), "latest")
	// Up to its sixth version the action knows only version 1 of the linter.
	if major := eval.Number(strings.TrimPrefix(strings.Split(c.step.Uses.Ref, ".")[0], "v")); version == "latest" && major <= 6 {
		version = "1"
	}
	if _, err := c.use(ctx, toolchain.GolangciLint, version); err != nil || c.flag("install-only") {
		return err
	}
	if c.flag("only-new-issues") {
		c.doubt("golangci-lint looked at all the code, where the action would report only on changed lines")
	}
	return c.bash(ctx, c.input("working-directory"), "golangci-lint run "+c.input("args"))
}

func (c *call) ruff(ctx context.Context) error {
	version := cmp.Or(c.input("version"), c.requirementIn(ctx, cmp.Or(c.input("version-file"), "pyproject.toml"), "ruff"))
	if err := c.pipInstall(ctx, "ruff", version); err != nil {
		return err
	}
	return c.bash(ctx, "", fmt.Sprintf("ruff %s %s", cmp.Or(c.input("args"), "check"), cmp.Or(c.input("src"), ".")))
}

func (c *call) black(ctx context.Context) error {
	name := "black"
	if c.flag("jupyter") {
		name += "[jupyter]"
	}
	if err := c.pipInstall(ctx, name, c.input("version")); err != nil {
		return err
	}
	return c.bash(ctx, "", fmt.Sprintf("black %s %s", cmp.Or(c.input("options"), "--check --diff"), cmp.Or(c.input("src"), ".")))
}

func (c *call) preCommit(ctx context.Context) error {
	if err := c.pipInstall(ctx, "pre-commit", ""); err != nil {
		return err
	}
	return c.bash(ctx, "", "pre-commit run --show-diff-on-failure "+cmp.Or(c.input("extra_args"), "--all-files"))
}

func (c *call) cargo(ctx context.Context) error {
	if c.flag("use-cross") {
		return unsupported("cross needs Docker inside the job; " + giveCommand)
	}
	command := "cargo"
	if name := c.input("toolchain"); name != "" {
		command += " " + Quote("+"+strings.TrimPrefix(name, "+"))
	}
	command = strings.Join(strings.Fields(command+" "+cmp.Or(c.input("command"), "clippy")+" "+c.input("args")), " ")
	if err := c.provideForScript(ctx, command); err != nil {
		return err
	}
	return c.bash(ctx, "", command)
}

// allGreen fails unless every needed job passed, or may fail or be skipped.
func (c *call) allGreen(context.Context) error {
	value, err := eval.FromJSON(c.input("jobs"))
	jobs, _ := value.(*eval.Object)
	if err != nil || jobs.Len() == 0 {
		return stepFailed("The input `jobs` must be toJSON(needs), with at least one job.")
	}
	names := func(input string) []string {
		return strings.FieldsFunc(c.input(input), func(r rune) bool { return strings.ContainsRune(`[]", `+"\n", r) })
	}
	for name, job := range jobs.All {
		details, _ := job.(*eval.Object)
		result := details.Text("result")
		if result != "success" && !slices.Contains(names("allowed-failures"), name) &&
			(result != "skipped" || !slices.Contains(names("allowed-skips"), name)) {
			return stepFailed(fmt.Sprintf("The job %s ended as %s.", name, result))
		}
	}
	return nil
}
