// Package shell parses the scripts of a pipeline, and says which shell runs them.
package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Dialect is the language of a script.
type Dialect uint8

// The dialects.
const (
	Posix Dialect = iota
	PowerShell
	Cmd
	// Other is a language that is not a shell's, such as Python.
	Other
)

// Shell is what runs a step's script.
type Shell struct {
	Dialect Dialect
	Options
	// Node is the `shell` value that chose it, and nil for the runner's default.
	Node *pipeline.Node
	// Varies is set when it is not the same in every run, as on a matrix that includes Windows.
	Varies bool
}

// Options are the settings that decide whether a script stops at a failure.
type Options struct{ ErrExit, PipeFail bool }

// Of returns a step's shell. The runners are the values that `runs-on` may have.
func Of(job *pipeline.Job, step *pipeline.Step, runners []string) Shell {
	if job.Workflow.Platform == pipeline.GitLab {
		if slices.ContainsFunc(job.Node.Get("tags").Strings(), IsWindows) {
			return Shell{Dialect: PowerShell, Options: Options{ErrExit: true}}
		}
		return Shell{Options: Options{ErrExit: true, PipeFail: true}}
	}
	node := cmp.Or(step.Shell, job.Defaults.Shell, job.Workflow.Defaults.Shell)
	argv := strings.Fields(node.Text())
	switch {
	case node.HasExpr():
		return Shell{Options: Options{ErrExit: true, PipeFail: true}, Node: node, Varies: true}
	case len(argv) > 0:
		return named(argv, node)
	case !slices.ContainsFunc(runners, IsWindows):
		return Shell{Options: Options{ErrExit: true}}
	case slices.ContainsFunc(runners, isUnix):
		return Shell{Options: Options{ErrExit: true}, Varies: true}
	default:
		return Shell{Dialect: PowerShell}
	}
}

// IsWindows reports whether a runner's label names Windows.
func IsWindows(label string) bool { return strings.Contains(strings.ToLower(label), "windows") }

func isUnix(label string) bool {
	label = strings.ToLower(label)
	return strings.Contains(label, "ubuntu") || strings.Contains(label, "linux") || strings.Contains(label, "macos")
}

func named(argv []string, node *pipeline.Node) Shell {
	argv = ecosystem.Unwrap(argv)
	shell := Shell{Node: node}
	switch program := ecosystem.Program(argv[0]); program {
	case "bash", "sh", "zsh", "dash":
		if len(argv) == 1 {
			shell.Options = Options{ErrExit: true, PipeFail: program == "bash"}
		}
		shell.Options = shell.With(argv[1:])
	case "pwsh", "powershell":
		shell.Dialect = PowerShell
	case "cmd":
		shell.Dialect = Cmd
	case "python", "node", "ruby", "perl", "Rscript", "julia", "php", "deno":
		shell.Dialect = Other
	default:
		// A wrapper such as msys2 runs a shell with options that cannot be seen.
		shell.Options, shell.Varies = Options{ErrExit: true, PipeFail: true}, true
	}
	return shell
}

// With returns the options after `set` has been given these arguments.
func (o Options) With(args []string) Options {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if len(arg) < 2 || arg[0] != '-' && arg[0] != '+' || arg[1] == '-' {
			continue
		}
		on, long := arg[0] == '-', ""
		if strings.Contains(arg, "o") && i+1 < len(args) {
			long = args[i+1]
		}
		if strings.Contains(arg, "e") || long == "errexit" {
			o.ErrExit = on
		}
		if long == "pipefail" {
			o.PipeFail = on
		}
	}
	return o
}
