// Package watch sees which tools a job really calls, also behind scripts, make
// and package scripts, and can make one of those calls fail or run it again.
//
// Two things route calls through a small recorder. In a step's own script, each
// command that names a tool gets the recorder in front of it, which works however
// the tool is found. Behind other programs, shims at the front of PATH do it.
package watch

import (
	"context"
	_ "embed"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	root     = sandbox.Temp + "/.pipeproof"
	recorder = root + "/watch"
	// maxList bounds what is read of one step's calls.
	maxList = 1 << 20
)

//go:embed watch.sh
var recorderScript string

var shimmed = sync.OnceValue(ecosystem.Programs)

// Call is one call of a tool.
type Call struct {
	// Step is the index of the job's step that made it.
	Step int
	// At is the command in the pipeline's files that led to it.
	At   pipeline.Pos
	Dir  string
	Argv []string
	// Parent is the watched call that made this one, or nil.
	Parent *Call

	id string
}

// Tool is the end of Argv that names the tool which does the work, without its launchers.
func (c *Call) Tool() []string { return ecosystem.Working(c.Argv) }

// Program is the name of that tool.
func (c *Call) Program() string { return ecosystem.Program(c.Tool()[0]) }

// DescendsFrom reports whether another call made this one, directly or not.
func (c *Call) DescendsFrom(ancestor *Call) bool {
	for above := c.Parent; above != nil; above = above.Parent {
		if above == ancestor {
			return true
		}
	}
	return false
}

// Check says what the call checks, if anything.
func (c *Call) Check() (ecosystem.Check, bool) { return ecosystem.Classify(c.Tool()) }

// String shows the tool and its arguments.
func (c *Call) String() string { return fmt.Sprintf("%.120s", strings.Join(c.Tool(), " ")) }

// Watcher watches one run of a job.
type Watcher struct {
	// Fail, when set, makes each call with the same words exit with 1 after it has run,
	// or with 0 if it failed by itself.
	Fail *Call
	// Also names more programs to watch.
	Also []string

	// Calls are those seen so far, in order.
	Calls []*Call
	// Failed is set once a call was made to fail, and Passed once one was made to pass.
	Failed, Passed bool

	places []pipeline.Pos
}

// Hooks connects the watcher to a run.
func (w *Watcher) Hooks() runner.Hooks {
	return runner.Hooks{Script: w.instrument, After: w.collect}
}

// A shim is made only for a program that exists, so that `command -v` tells the truth.
const makeShims = `root=$1 step=$2 search=$3; shift 3
test -x /bin/bash || exit 0
mkdir -p "$root/shims" "$root/calls/$step"
for name in "$@"; do
  if [ ! -e "$root/shims/$name" ] && PATH=$search command -v "$name" >/dev/null; then
    printf '#!/bin/bash -p\nexec %s/watch 0 %s "$@"\n' "$root" "$name" >"$root/shims/$name"
  fi
done
chmod -R +x "$root/shims"
echo ready`

func (w *Watcher) instrument(ctx context.Context, m *runner.Machine, step int, script *runner.Script) error {
	if err := m.WriteFile(ctx, recorder, recorderScript, 0o755); err != nil {
		return err
	}
	ready, err := m.Shell(ctx, nil, makeShims, slices.Concat([]string{root, strconv.Itoa(step), script.Env["PATH"]}, shimmed(), w.Also)...)
	if err != nil || ready == "" {
		return err
	}
	script.Env["PATH"] = root + "/shims:" + script.Env["PATH"]
	script.Env["PIPEPROOF_STEP"] = strconv.Itoa(step)
	if w.Fail != nil {
		script.Env["PIPEPROOF_FAIL"] = w.Fail.Argv[0] + " " + strings.Join(w.Fail.Argv[1:], " ")
	}
	script.Text = withRecorder(script.Text, func(line int) int {
		if script.Node == nil {
			return 0
		}
		w.places = append(w.places, script.Node.PosOfLine(line))
		return len(w.places)
	})
	return nil
}

// withRecorder puts the recorder before each command that calls a tool. place numbers a line of the script.
func withRecorder(script string, place func(line int) int) string {
	var calls []*syntax.CallExpr
	parsed := shell.ParseText(script)
	// The shell's own words and the script's functions are no programs.
	notPrograms := []string{"exec", "command", "source", "."}
	for _, stmt := range parsed.Stmts {
		for node := range syntax.Preorder(stmt) {
			if function, ok := node.(*syntax.FuncDecl); ok && function.Name != nil {
				notPrograms = append(notPrograms, function.Name.Value)
			}
		}
	}
	for _, command := range parsed.Commands {
		call, simple := command.Stmt.Cmd.(*syntax.CallExpr)
		if !simple || parsed.Partial || slices.Contains(notPrograms, parsed.Text(call.Args[0])) {
			continue
		}
		_, checks := ecosystem.Classify(command.Argv())
		isScript := strings.Contains(command.Path, "/") && !strings.Contains(command.Path, "$") || command.Is("bash") || command.Is("sh")
		if checks || isScript || slices.Contains(shimmed(), command.Program) {
			calls = append(calls, call)
		}
	}
	slices.SortFunc(calls, func(a, b *syntax.CallExpr) int { return int(b.Args[0].Pos().Offset()) - int(a.Args[0].Pos().Offset()) })
	for _, call := range calls {
		at := call.Args[0].Pos()
		script = fmt.Sprintf("%s%s %d %s", script[:at.Offset()], recorder, place(int(at.Line())), script[at.Offset():])
	}
	return script
}

func (w *Watcher) collect(ctx context.Context, m *runner.Machine, step int, result *runner.StepResult) error {
	// A sandbox that the step broke has no calls to give, and the runner reports what broke it.
	list, _ := m.Shell(ctx, nil, `head -c 1 "$1/failed" 2>/dev/null || printf n; head -c "$3" "$1/calls/$2/list"`,
		root, strconv.Itoa(step), strconv.Itoa(maxList))
	if list == "" {
		return ctx.Err()
	}
	w.Failed, w.Passed = w.Failed || list[0] == '1', w.Passed || list[0] == '0'
	fallback := result.Step.Pos
	if result.Step.Run != nil {
		fallback = result.Step.Run.PosOfLine(1)
	}
	w.Calls = append(w.Calls, parseCalls(list[1:], step, w.places, fallback)...)
	return nil
}

// parseCalls reads what the recorder wrote: id, place, folder, a count and that many words, each ended by a NUL.
func parseCalls(list string, step int, places []pipeline.Pos, fallback pipeline.Pos) []*Call {
	var calls []*Call
	byID := map[string]*Call{}
	for fields := strings.Split(list, "\x00"); len(fields) > 5; {
		count, err := strconv.Atoi(fields[3])
		if err != nil || count < 1 || count >= len(fields)-4 || strings.Trim(fields[0], "0123456789.") != "" {
			break
		}
		call := &Call{Step: step, At: fallback, Dir: fields[2], Argv: fields[4 : 4+count], id: fields[0]}
		call.Parent = byID[strings.TrimSuffix(call.id, path.Ext(call.id))]
		if place, _ := strconv.Atoi(fields[1]); place > 0 && place <= len(places) {
			call.At = places[place-1]
		} else if call.Parent != nil {
			call.At = call.Parent.At
		}
		calls, byID[call.id], fields = append(calls, call), call, fields[4+count:]
	}
	return calls
}
