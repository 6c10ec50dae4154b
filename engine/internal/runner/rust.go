package runner

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

// Rust jobs choose toolchains through rustup, whose downloads are no package
// registry's. A stand-in for it switches between toolchains that the runner
// links in ahead of time, under the names that the job uses.
const (
	cargoBin   = sandbox.Home + "/.cargo/bin"
	rustupHome = sandbox.Home + "/.rustup"
)

var rustChannel = lazy.Regexp(`^(stable|(beta|nightly)(-[\d-]{10})?|1\.\d+(\.\d+)?)(-\w+-unknown-linux-gnu)?$`)

// provideRust links a version in under a name.
func (j *jobRun) provideRust(ctx context.Context, name, version string) error {
	chain, err := j.toolchain(ctx, toolchain.Rust, version)
	if err != nil {
		return err
	}
	if err := j.WriteFile(ctx, rustupHome+"/rustup", script("rustup"), 0o755); err != nil {
		return err
	}
	_, err = j.Shell(ctx, nil, `mkdir -p "$1/toolchains" "$2"; ln -sfn "$3" "$1/toolchains/$4"
		for name in rustup cargo rustc rustdoc rustfmt; do ln -sf "$1/rustup" "$2/$name"; done`, rustupHome, cargoBin, chain.Root, name)
	return err
}

func (j *jobRun) provideChannel(ctx context.Context, name string) error {
	match := rustChannel().FindStringSubmatch(name)
	if match == nil {
		j.doubt("the Rust toolchain " + name + " is not to be had, and the default one ran")
		return nil
	}
	return j.provideRust(ctx, name, match[1])
}

// provideForScript fetches the toolchains that a script is about to ask for by name.
func (c *call) provideForScript(ctx context.Context, text string) error {
	if c.inImage || !strings.Contains(text, "rust") && !strings.Contains(text, "cargo") && !strings.Contains(text, "gradle") {
		return nil
	}
	names := []string{c.env.With(c.stepEnv).Text("RUSTUP_TOOLCHAIN")}
	for _, argv := range commandsIn(text) {
		switch {
		case argv[0] == "rustup":
			names = append(names, argv[1:]...)
		case len(argv) > 1 && strings.HasPrefix(argv[1], "+"):
			names = append(names, argv[1][1:])
		case argv[0] == "gradle" && !slices.ContainsFunc(c.path, func(dir string) bool { return strings.Contains(dir, "gradle") }):
			if _, err := c.use(ctx, toolchain.Gradle, "latest"); err != nil {
				return err
			}
		}
	}
	for _, name := range names {
		if rustChannel().MatchString(name) {
			if err := c.provideChannel(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// provideForProject honours a rust-toolchain file, which outranks the default.
func (j *jobRun) provideForProject(ctx context.Context, dir string) error {
	name := cmp.Or(
		j.versionIn(ctx, toolchain.Rust, path.Join(dir, "rust-toolchain")),
		j.versionIn(ctx, toolchain.Rust, path.Join(dir, "rust-toolchain.toml")),
	)
	if name == "" || j.inImage || dir != j.workspace.Dir() {
		return nil
	}
	if err := j.provideChannel(ctx, name); err != nil {
		return err
	}
	return j.WriteFile(ctx, rustupHome+"/override", name, 0o644)
}

func (c *call) setUpRust(ctx context.Context) error {
	name := c.input("toolchain", "rust-version")
	if uses := c.step.Uses; name == "" && uses.Name() == "dtolnay/rust-toolchain" {
		name = rustChannelOf(uses)
	}
	name = cmp.Or(name, "stable")
	if err := c.provideChannel(ctx, name); err != nil {
		return err
	}
	c.outputs.Set("name", name)
	c.outputs.Set("cachekey", name)
	commands := []string{"rustup default " + Quote(name)}
	// Only this action has a job's toolchain outrank the repository's file without being asked.
	if c.flag("override") || c.step.Uses.Name() == "actions-rust-lang/setup-rust-toolchain" && c.input("toolchain") != "" {
		commands = append(commands, "rustup override set "+Quote(name))
	}
	if c.step.Uses.Name() == "actions-rust-lang/setup-rust-toolchain" && c.env.Get("RUSTFLAGS") == nil {
		flags, given := c.with.Lookup("rustflags")
		if !given {
			flags = "-D warnings"
		}
		c.env.Set("RUSTFLAGS", flags)
	}
	for kind, list := range map[string]string{"target": c.input("targets", "target"), "component": c.input("components")} {
		for _, item := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }) {
			commands = append(commands, "rustup "+kind+" add "+Quote(item))
		}
	}
	return c.bash(ctx, "", strings.Join(commands, "\n"))
}

// rustChannelOf reads the toolchain from the ref, or from the comment beside a pinned one.
func rustChannelOf(uses *pipeline.Uses) string {
	if slices.Contains([]string{"clippy", "miri"}, uses.Ref) {
		return "nightly"
	}
	if !uses.Pinned() && uses.Ref != "master" && uses.Ref != "v1" {
		return uses.Ref
	}
	line, _, _ := strings.Cut(uses.Node.File.Text[uses.Node.Offset():], "\n")
	_, comment, _ := strings.Cut(line, "#")
	return rustChannel().FindString(strings.TrimSpace(comment))
}
