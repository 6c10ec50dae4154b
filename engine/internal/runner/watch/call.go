package watch

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/sandbox"
)

// Call is one start of a program.
type Call struct {
	// Step is the index of the job's step that made it.
	Step int
	// At is the command in the pipeline's files that led to it.
	At pipeline.Pos
	// Path is the program's file.
	Dir, Path string
	Argv, Env []string
	// Code is its exit code, or [sandbox.UnknownCode].
	Code int
	// Parent is the call that made this one. It is nil for one of the step's own.
	Parent *Call

	inProject bool
}

// Tool is the end of Argv that names the tool which does the work, without its launchers.
func (c *Call) Tool() []string { return ecosystem.Working(c.Argv) }

// Program is the name of that tool.
func (c *Call) Program() string { return ecosystem.Program(c.Tool()[0]) }

// Check says what the call checks, if anything.
func (c *Call) Check() (ecosystem.Check, bool) {
	check, ok := ecosystem.Classify(c.Tool())
	// A name such as run-tests says something only of the project's own programs, and not of /usr/bin/test.
	judgedByName := check.Name == c.Argv[0] && path.IsAbs(check.Name)
	if judgedByName && !c.inProject {
		return ecosystem.Check{}, false
	}
	return check, ok
}

// String shows the tool and its arguments. An installed tool is shown without its folder.
func (c *Call) String() string {
	words := slices.Clone(c.Tool())
	if path.IsAbs(words[0]) {
		words[0] = path.Base(words[0])
	}
	return fmt.Sprintf("%.120s", strings.Join(words, " "))
}

// DescendsFrom reports whether another call made this one, directly or not.
func (c *Call) DescendsFrom(ancestor *Call) bool {
	for above := c.Parent; above != nil; above = above.Parent {
		if above == ancestor {
			return true
		}
	}
	return false
}

// With returns the call's launchers and tool, with other arguments.
func (c *Call) With(args ...string) []string {
	return slices.Concat(c.Argv[:len(c.Argv)-len(c.Tool())+1], args)
}

// Command is a program to run in the folder and with the variables that a call had.
type Command struct {
	Argv []string
	// Env adds NAME=value.
	Env []string
	// Timeout, when set, kills it and what it started.
	Timeout time.Duration
}

// Exit is how a [Command] ended. Output is the start and the end of what it printed.
type Exit struct {
	Code   int
	Output string
}

// Again runs a command where the call ran. An error means that the sandbox broke.
func (c *Call) Again(ctx context.Context, m *runner.Machine, command Command) (Exit, error) {
	argv := slices.Clone(command.Argv)
	// The call's program need not be on its PATH.
	if argv[0] == c.Argv[0] && path.Base(argv[0]) == path.Base(c.Path) {
		argv[0] = cmp.Or(c.Path, argv[0])
	}
	var output bothEnds
	exit, err := m.Exec(ctx, sandbox.Command{
		Args: argv, Env: slices.Concat(c.Env, command.Env), Dir: c.Dir, Timeout: command.Timeout, Stdout: &output, Stderr: &output,
	})
	return Exit{exit.Code, output.String()}, err
}

// keptOutput is how much is kept of each end of a command's output.
const keptOutput = 256 << 10

type bothEnds struct{ start, end []byte }

func (b *bothEnds) Write(data []byte) (int, error) {
	room := min(keptOutput-len(b.start), len(data))
	b.start, b.end = append(b.start, data[:room]...), append(b.end, data[room:]...)
	b.end = b.end[max(len(b.end)-keptOutput, 0):]
	return len(data), nil
}

func (b *bothEnds) String() string { return string(b.start) + string(b.end) }
