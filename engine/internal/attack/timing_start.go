package attack

import (
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

// longestSleep is the most seconds of sleeping that an experiment outlasts.
const longestSleep = 60

// A jobScript is shell text that the job ran: a step's own, or a file that a step runs.
type jobScript struct {
	step int
	file string
	text string
	at   pipeline.Pos
}

func (t *target) scripts() []jobScript {
	var scripts []jobScript
	for i, step := range t.Leg.Steps {
		if step.Run != nil && t.Steps[i].Conclusion == record.JobSuccess {
			scripts = append(scripts, jobScript{step: i, text: step.Run.Text(), at: step.Run.PosOfLine(1)})
		}
	}
	for _, call := range t.Calls {
		for _, word := range call.Argv[:min(2, len(call.Argv))] {
			file, inside := t.projectPath(call.Dir, word)
			if data, err := pipeline.ReadFile(t.campaign.Workspace.Files, file); inside && err == nil && isShellScript(file, string(data)) {
				scripts = append(scripts, jobScript{call.Step, file, string(data), call.At})
			}
		}
	}
	return scripts
}

func isShellScript(name, text string) bool {
	first, _, _ := strings.Cut(text, "\n")
	namesShell := strings.HasPrefix(first, "#!") && strings.Contains(first, "sh")
	return namesShell || strings.HasSuffix(name, ".sh")
}

func (t *target) slowStarts() []experiment {
	var experiments []experiment
	scripts := t.scripts()
	for _, s := range scripts {
		if delayBackground(s.text, 0) == s.text {
			continue
		}
		f := finding{
			severity: record.Medium, at: s.at, message: "The job does not wait for a process that it starts in the background.",
			advice: "Poll until it is ready, as `curl --retry 30 --retry-connrefused` does.",
		}
		slept := 0.0
		for _, later := range slices.Backward(scripts) {
			if seconds, line := fixedSleeps(later.text); later.step >= s.step && seconds > 0 {
				slept, f.at, f.message = slept+seconds, later.at, "A fixed sleep stands in for waiting until a background process is ready."
				if later.file == "" {
					f.at = t.Leg.Steps[later.step].Run.PosOfLine(line)
				}
			}
		}
		experiments = append(experiments, t.experiment(slowStart, s.step, fmt.Sprintf("what step \"%s\" starts in the background is slow", t.Leg.Steps[s.step].Title()),
			func(ctx context.Context, margin string) (observation, error) {
				extra, _ := strconv.ParseFloat(margin, 64)
				if slept > longestSleep {
					return inconclusive("it sleeps for more than a minute, which is not waited out"), nil
				}
				return t.startSlowly(ctx, s, int(math.Ceil(slept+extra)), f)
			}))
	}
	return experiments
}

func (t *target) startSlowly(ctx context.Context, s jobScript, seconds int, f finding) (observation, error) {
	result, fired, err := t.runDelayed(ctx, s, seconds)
	if err != nil || !fired {
		return notApplicable, err
	}
	seen := t.survives(result, s.step, fmt.Sprintf("the background process started %d s late", seconds), f)
	// The same change to the script, with no delay, shows that the delay is the cause.
	seen.recheck = func(ctx context.Context) (bool, error) {
		prompt, _, err := t.runDelayed(ctx, s, 0)
		return err == nil && prompt.Green(), err
	}
	return seen, nil
}

func (t *target) runDelayed(ctx context.Context, s jobScript, seconds int) (*runner.Result, bool, error) {
	var wire tripwire
	slow := runner.Hooks{Script: func(ctx context.Context, m *runner.Machine, step int, script *runner.Script) error {
		switch {
		case step != s.step:
		case s.file != "":
			baseline.Commit(ctx, m, map[string]string{s.file: delayBackground(s.text, seconds)})
		default:
			script.Text = delayBackground(script.Text, seconds)
		}
		return nil
	}}
	result, err := t.resume(ctx, s.step, runner.Options{Hooks: runner.Join(slow, wire.hooks())})
	return result, wire.tripped, err
}

// delayBackground makes each statement that ends in & start late. It adds no line.
func delayBackground(script string, seconds int) string {
	var background []*syntax.Stmt
	parsed := shell.ParseText(script)
	for _, top := range parsed.Stmts {
		syntax.Walk(top, func(node syntax.Node) bool {
			stmt, ok := node.(*syntax.Stmt)
			if ok && stmt.Background && !parsed.Partial {
				background = append(background, stmt)
			}
			return !ok || !stmt.Background
		})
	}
	for _, stmt := range slices.Backward(background) {
		start, end := stmt.Pos().Offset(), stmt.Semicolon.Offset()
		command := script[start:end]
		// With exec, $! is still the program's own process.
		if call, simple := stmt.Cmd.(*syntax.CallExpr); simple && len(call.Args) > 0 && isProgram(script, parsed.Text(call.Args[0])) {
			at := call.Args[0].Pos().Offset()
			command = script[start:at] + "exec " + script[at:end]
		}
		script = fmt.Sprintf("%s{ : >%s; sleep %d; %s; } %s", script[:start], tripwireFile, seconds, command, script[end:])
	}
	return script
}

func isProgram(script, word string) bool {
	defined := strings.Contains(script, word+"()") || strings.Contains(script, word+" ()") || strings.Contains(script, "function "+word)
	return !defined && !slices.Contains([]string{"exec", "command", "eval", "source", ".", "wait", ":"}, word)
}

// fixedSleeps adds up the sleeps that are in no loop, and gives the line of the first.
func fixedSleeps(script string) (seconds float64, line int) {
	parsed := shell.ParseText(script)
	for _, top := range parsed.Stmts {
		syntax.Walk(top, func(node syntax.Node) bool {
			switch n := node.(type) {
			case *syntax.WhileClause, *syntax.ForClause:
				return false
			case *syntax.Stmt:
				if c := parsed.Command(n); c != nil && c.Is("sleep") && len(c.Args) == 1 {
					length, _ := time.ParseDuration(strings.TrimSuffix(c.Args[0], "s") + "s")
					seconds += length.Seconds()
					if line == 0 {
						line = int(n.Pos().Line())
					}
				}
			}
			return true
		})
	}
	return seconds, line
}

// projectPath turns a path that a call named into one of the project's files.
func (t *target) projectPath(dir, name string) (string, bool) {
	if !path.IsAbs(name) {
		name = path.Join(dir, name)
	}
	return strings.CutPrefix(name, t.campaign.Workspace.Dir()+"/")
}
