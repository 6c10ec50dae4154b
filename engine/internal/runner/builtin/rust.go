package builtin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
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

func init() {
	register(ecosystem{
		actions: map[string]Action{
			"dtolnay/rust-toolchain":                 setUpAction(step.setUpRust),
			"actions-rs/toolchain":                   setUpAction(step.setUpRust),
			"actions-rust-lang/setup-rust-toolchain": setUpAction(step.setUpRust),
			"hecrj/setup-rust-action":                setUpAction(step.setUpRust),
			"actions-rs/cargo":                       action(step.cargo),
			"actions-rs/clippy-check":                action(step.cargo),
		},
		bins:          []string{cargoBin},
		offPath:       []toolchain.Tool{toolchain.Rust},
		prepare:       linkHostRust,
		afterCheckout: linkProjectRust,
		beforeScript:  linkRustForScript,
		images: imageStandIns{"rust": func(ctx context.Context, job running.Job, tag string) error {
			return linkRust(ctx, job, "default", cmp.Or(leadingVersion().FindString(tag), "stable"))
		}},
		facts: Facts{
			Programs:          []string{"cargo", "rustc"},
			PublishingActions: []string{"release-plz/", "marcoieni/release-plz-action", "katyo/publish-crates", "taiki-e/upload-rust-binary-action"},
			NeedlessActions:   []string{"swatinem/rust-cache"},
			Experimental:      []string{"msrv"},
		},
	})
}

var rustChannel = lazy.Regexp(`^(stable|(beta|nightly)(-[\d-]{10})?|1\.\d+(\.\d+)?)(-\w+-unknown-linux-gnu)?$`)

func rustChannelInFile(text string) string {
	if strings.Contains(text, "[toolchain]") {
		return textAt(parseTOML(text), "toolchain", "channel")
	}
	return firstLine(text)
}

// linkRust links a version in under a name.
func linkRust(ctx context.Context, job running.Job, name, version string) error {
	chain, err := job.Toolchain(ctx, toolchain.Rust, version)
	if err != nil {
		return err
	}
	if err := job.WriteFile(ctx, rustupHome+"/rustup", script("rustup"), 0o755); err != nil {
		return err
	}
	_, err = job.Shell(ctx, nil, `mkdir -p "$1/toolchains" "$2"; ln -sfn "$3" "$1/toolchains/$4"
		for name in rustup cargo rustc rustdoc rustfmt; do ln -sf "$1/rustup" "$2/$name"; done`, rustupHome, cargoBin, chain.Root, name)
	return err
}

func linkRustChannel(ctx context.Context, job running.Job, name string) error {
	match := rustChannel().FindStringSubmatch(name)
	if match == nil {
		job.Caveat("the Rust toolchain " + name + " is not to be had, and the default one ran")
		return nil
	}
	return linkRust(ctx, job, name, match[1])
}

func linkHostRust(ctx context.Context, job running.Job) error {
	version := job.HostVersion(toolchain.Rust)
	if version == "" || job.InImage() {
		return nil
	}
	return linkRust(ctx, job, "default", version)
}

// linkProjectRust honours a rust-toolchain file, which outranks the default.
func linkProjectRust(ctx context.Context, job running.Job) error {
	name := rustChannelInFile(cmp.Or(textOf(ctx, job, "rust-toolchain"), textOf(ctx, job, "rust-toolchain.toml")))
	if name == "" {
		return nil
	}
	if err := linkRustChannel(ctx, job, name); err != nil {
		return err
	}
	return job.WriteFile(ctx, rustupHome+"/override", name, 0o644)
}

// linkRustForScript fetches the toolchains that a script is about to ask for by name.
func linkRustForScript(ctx context.Context, job running.Job, text string) (string, error) {
	if !strings.Contains(text, "rust") && !strings.Contains(text, "cargo") {
		return text, nil
	}
	inEnv, _ := job.Env("RUSTUP_TOOLCHAIN")
	names := []string{inEnv}
	for _, argv := range shell.CommandsIn(text) {
		if argv[0] == "rustup" {
			names = append(names, argv[1:]...)
		} else if len(argv) > 1 && strings.HasPrefix(argv[1], "+") {
			names = append(names, argv[1][1:])
		}
	}
	for _, name := range names {
		if !rustChannel().MatchString(name) {
			continue
		}
		if err := linkRustChannel(ctx, job, name); err != nil {
			return "", err
		}
	}
	return text, nil
}

func (s step) setUpRust(ctx context.Context) error {
	name := cmp.Or(s.input("toolchain", "rust-version"), s.rustChannelInRef(), "stable")
	if err := linkRustChannel(ctx, s, name); err != nil {
		return err
	}
	s.SetOutput("name", name)
	s.SetOutput("cachekey", name)
	commands := []string{"rustup default " + shell.Quote(name)}
	// Only this action has a job's toolchain outrank the repository's file without being asked, and sets flags.
	isRustLang := s.Uses().Name() == "actions-rust-lang/setup-rust-toolchain"
	overridesByDefault := isRustLang && s.input("toolchain") != ""
	if s.flag("override") || overridesByDefault {
		commands = append(commands, "rustup override set "+shell.Quote(name))
	}
	if _, hasFlags := s.Env("RUSTFLAGS"); isRustLang && !hasFlags {
		flags := "-D warnings"
		if _, given := s.Inputs().Lookup("rustflags"); given {
			flags = s.input("rustflags")
		}
		s.SetEnv("RUSTFLAGS", flags)
	}
	for _, target := range s.list("targets", "target") {
		commands = append(commands, "rustup target add "+shell.Quote(target))
	}
	for _, component := range s.list("components") {
		commands = append(commands, "rustup component add "+shell.Quote(component))
	}
	return s.Bash(ctx, "", strings.Join(commands, "\n"))
}

// rustChannelInRef reads the toolchain that dtolnay's action takes from its own ref.
func (s step) rustChannelInRef() string {
	switch uses := s.Uses(); {
	case uses.Name() != "dtolnay/rust-toolchain":
		return ""
	case slices.Contains([]string{"clippy", "miri"}, uses.Ref):
		return "nightly"
	case uses.Pinned(), uses.Ref == "master", uses.Ref == "v1":
		return rustChannel().FindString(s.comment())
	default:
		return uses.Ref
	}
}

func (s step) cargo(ctx context.Context) error {
	if s.flag("use-cross") {
		return errors.New("cross needs Docker inside the job; " + running.GiveCommand)
	}
	command := "cargo"
	if name := s.input("toolchain"); name != "" {
		command += " " + shell.Quote("+"+strings.TrimPrefix(name, "+"))
	}
	command = strings.Join(strings.Fields(command+" "+cmp.Or(s.input("command"), "clippy")+" "+s.input("args")), " ")
	command, err := BeforeScript(ctx, s, command)
	if err != nil {
		return err
	}
	return s.Bash(ctx, "", command)
}
