package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

const (
	codeKilled = 128 + 9
	// codeFileTooLarge is death by SIGXFSZ: no one file may be larger than the disk cap.
	codeFileTooLarge = 128 + 25
)

// Exec implements [sandbox.Sandbox].
func (b *Box) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Exit, error) {
	if len(cmd.Args) == 0 && cmd.Container == nil {
		return sandbox.Exit{}, errors.New("the command has no program")
	}
	if err := ctx.Err(); err != nil {
		return sandbox.Exit{}, err
	}
	b.using.RLock()
	defer b.using.RUnlock()

	var exit sandbox.Exit
	err := b.withGuest(ctx, func(client *guest.Client) (err error) {
		if cmd.Container == nil {
			exit, err = b.run(ctx, client, cmd)
			return err
		}
		return b.machine.InContainer(ctx, cmd, func(inside *guest.Client, cmd sandbox.Command) (err error) {
			exit, err = b.run(ctx, inside, cmd)
			return err
		})
	})
	if passed, ok := errors.AsType[capError](context.Cause(b.life)); ok {
		return sandbox.Exit{Code: codeKilled, Cap: sandbox.Cap(passed)}, nil
	}
	return exit, err
}

func (b *Box) run(ctx context.Context, client *guest.Client, cmd sandbox.Command) (sandbox.Exit, error) {
	running, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	if cmd.Timeout > 0 {
		defer time.AfterFunc(cmd.Timeout, func() { kill(capError(sandbox.CapTime)) }).Stop()
	}
	oneOutput := sameWriter(cmd.Stdout, cmd.Stderr)
	budget := &outputBudget{left: b.limits.Output, kill: kill}
	cmd.Stdout, cmd.Stderr = budget.writer(cmd.Stdout), budget.writer(cmd.Stderr)
	cmd.Dir, cmd.Env = cmp.Or(cmd.Dir, sandbox.Home), LastWins(cmd.Env)

	before, started := b.machine.Counters(b.life), time.Now()
	code, err := client.Exec(running, cmd, oneOutput)
	killedFor := context.Cause(running)
	exit := exitOf(code, before, b.machine.Counters(b.life), time.Since(started))
	b.checkOverrun()

	passed, capped := errors.AsType[capError](killedFor)
	switch {
	case ctx.Err() != nil:
		return sandbox.Exit{}, ctx.Err()
	case capped:
		exit.Code, exit.Cap = codeKilled, sandbox.Cap(passed)
	case killedFor != nil:
		return sandbox.Exit{}, killedFor
	case errors.Is(err, guest.ErrGone) && exit.Cap != "":
		b.stop(exit.Cap) // the kernel killed the guest too
	case err != nil:
		return sandbox.Exit{}, err
	}
	return exit, nil
}

func exitOf(code int, before, after cgroup.Counters, took time.Duration) sandbox.Exit {
	// Any parallel build is throttled briefly, so that counts only above a tenth of the time.
	exit := sandbox.Exit{Code: code, Throttled: after.Throttled-before.Throttled > took/10}
	switch {
	case after.OOMKills > before.OOMKills:
		exit.Cap = sandbox.CapMemory
	case after.ForksRefused > before.ForksRefused:
		exit.Cap = sandbox.CapProcesses
	case code == codeFileTooLarge:
		exit.Cap = sandbox.CapDisk
	}
	return exit
}

// outputBudget is shared by a command's two outputs, which are written in turn.
type outputBudget struct {
	left   int64
	broken bool
	kill   context.CancelCauseFunc
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// writer never fails: it kills the command and drops the rest, so that the exit still arrives.
func (o *outputBudget) writer(to io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		kept := min(int64(len(p)), o.left)
		o.left -= kept
		if to != nil && kept > 0 && !o.broken {
			if _, err := to.Write(p[:kept]); err != nil {
				o.broken = true
				o.kill(fmt.Errorf("write the command's output: %w", err))
			}
		}
		if kept < int64(len(p)) {
			o.kill(capError(sandbox.CapOutput))
		}
		return len(p), nil
	})
}

func sameWriter(a, b io.Writer) bool {
	return a != nil && reflect.ValueOf(a).Comparable() && a == b
}

// LastWins drops all but the last value of each variable, as os/exec does.
func LastWins(env []string) []string {
	seen := make(map[string]bool, len(env))
	kept := make([]string, 0, len(env))
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			kept = append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}
