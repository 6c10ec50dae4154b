package watch

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
)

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

// With returns the call's launchers and tool, with other arguments.
func (c *Call) With(args ...string) []string {
	return slices.Concat(c.Argv[:len(c.Argv)-len(c.Tool())+1], args)
}

// The output goes to a file, so that a process left behind cannot hold the pipe open.
const again = `out=$(mktemp) code=0
bash -c '. "$1" 2>/dev/null; cd "$2" || exit; shift 2; unset PIPEPROOF_STEP; exec "$@"' again "$@" >"$out" 2>&1 </dev/null || code=$?
echo "$code"
{ head -c 262144; tail -c 262144; } <"$out"
rm -f "$out"`

// Again runs a command where the call ran. An error means that the sandbox broke.
func (c *Call) Again(ctx context.Context, m *runner.Machine, command Command) (Exit, error) {
	args := []string{path.Join(root, "calls", strconv.Itoa(c.Step), c.id), c.Dir}
	if command.Timeout > 0 {
		args = append(args, "timeout", "-s", "KILL", fmt.Sprintf("%.1f", max(command.Timeout.Seconds(), 0.1)))
	}
	out, err := m.Shell(ctx, nil, again, slices.Concat(args, []string{"env"}, command.Env, command.Argv)...)
	first, output, _ := strings.Cut(out, "\n")
	code, unread := strconv.Atoi(first)
	return Exit{code, output}, cmp.Or(err, unread)
}
