package harden

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

const (
	setPipefail = "set -o pipefail"
	setsBash    = "set `shell: bash`, which turns on `pipefail`"
)

// failWithPipe makes a pipe fail when the check in it does, whatever reads the check's output.
func failWithPipe(s site) (Change, error) {
	script, stmts := s.statements()
	at := pipeWithCheck(script, stmts)
	if at < 0 {
		return Change{}, nil
	}
	pipe, sh := stmts[at], shell.Of(s.job, s.step, nil)
	if hasPipefail(script, sh.Options, stmts[:at], pipe) {
		return Change{}, nil
	}
	if sh.Node == nil && s.mayRunOnWindows() {
		return Change{}, errors.New("the step also runs on Windows, where the fix would change its shell and cannot be verified")
	}
	for _, stage := range shell.Pipeline(pipe)[1:] {
		if reader := script.Command(stage); stopsReading(reader) {
			return s.enclose(script, stage, "{ ", " && cat >/dev/null; }", fmt.Sprintf("made the pipe read on after `%s`", reader.Program))
		}
	}
	// A container's default shell is sh, which may have no pipefail.
	isDefaultBash := sh.Node == nil && s.job.Container == nil
	isBash := isDefaultBash || strings.Contains(sh.Node.Text(), "bash")
	isOnlyPipe := strings.Count(strings.ReplaceAll(s.step.Run.Value, "||", ""), "|") == len(shell.Pipeline(pipe))-1
	switch {
	case isBash && (!isDefaultBash || !isOnlyPipe):
		// The subshell keeps the script's other pipes as they are.
		return s.enclose(script, pipe, "("+setPipefail+"; ", ")", "turned on `pipefail` for the pipe")
	case sh.Node != nil && sh.Node.Value != "sh":
		return Change{}, fmt.Errorf("it is not known whether `shell: %s` has `pipefail`", sh.Node.Value)
	case s.step.Shell != nil:
		return firstOf(setsBash, edit.ReplaceValue(s.step.Shell, "bash"))
	}
	return firstOf(setsBash, edit.AddBefore(s.step.Node, s.step.Node.Entry("run").Key, "shell: bash"))
}

// pipeWithCheck returns the place among some statements of a pipe that hides a check, or -1.
// Where no command is known as a check, the attack has shown that one is, so any pipe will do.
func pipeWithCheck(script *shell.Script, stmts []*syntax.Stmt) int {
	holdsCheck := func(stmt *syntax.Stmt) bool { return slices.ContainsFunc(script.Within(stmt), isCheck) }
	anyIsKnown := slices.ContainsFunc(stmts, holdsCheck)
	return slices.IndexFunc(stmts, func(stmt *syntax.Stmt) bool {
		stages := shell.Pipeline(stmt)
		hidden := stages[:len(stages)-1]
		return slices.ContainsFunc(hidden, holdsCheck) || len(hidden) > 0 && !anyIsKnown
	})
}

// hasPipefail follows the `set` commands before a pipe, in the script and in the subshells around the pipe.
func hasPipefail(script *shell.Script, options shell.Options, outer []*syntax.Stmt, pipe *syntax.Stmt) bool {
	stmts := slices.Clone(script.Stmts)
	for _, stmt := range outer {
		if subshell, ok := stmt.Cmd.(*syntax.Subshell); ok && end(stmt) >= end(pipe) {
			stmts = append(stmts, subshell.Stmts...)
		}
	}
	for _, stmt := range stmts {
		if c := script.Command(stmt); c.Is("set") && pipe.Pos().After(stmt.Pos()) {
			options = options.With(c.Args)
		}
	}
	return options.PipeFail
}

// stopsReading reports whether a command may end before its input does. That kills
// the command before it, which pipefail would count as a failure, and only in some runs.
func stopsReading(c *shell.Command) bool {
	if c == nil {
		return false
	}
	if !ecosystem.Words("grep egrep fgrep rg").Has(c.Program) {
		return ecosystem.Words("head echo printf true : rm read").Has(c.Program)
	}
	return slices.ContainsFunc(c.Args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		isShort := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
		return isShort && strings.ContainsAny(arg, "qml") || ecosystem.Words("--quiet --silent --max-count").Has(name)
	})
}

// enclose puts text before and after a statement.
func (s site) enclose(script *shell.Script, stmt *syntax.Stmt, before, after, summary string) (Change, error) {
	last := end(stmt.Cmd)
	for _, redirect := range stmt.Redirs {
		last = max(last, end(redirect))
	}
	if s.step.Run.Style == pipeline.Derived {
		return Change{}, errLayout
	}
	fix := edit.Fix(edit.ReplaceText(script.Pos(stmt.Pos()), "", before), edit.ReplaceSpan(s.step.Run, last, last, after))
	if fix == nil {
		return Change{}, errLayout
	}
	return Change{fix, summary}, nil
}

func (s site) mayRunOnWindows() (may bool) {
	look := func(n *pipeline.Node) {
		may = may || shell.IsWindows(n.Value)
	}
	s.job.RunsOn.Walk(look)
	if s.job.RunsOn.HasExpr() {
		s.job.Strategy.Node.Walk(look)
	}
	return may
}
