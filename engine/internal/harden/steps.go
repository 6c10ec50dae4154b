package harden

import (
	"errors"
	"fmt"
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/record"
)

// moveToEnv mends every injection in the step, since the experiment cannot tell them apart.
func moveToEnv(s site) (Change, error) {
	suspected := slices.DeleteFunc(s.suspected(), func(f record.Finding) bool { return !f.Severity.Blocks() })
	for _, f := range suspected {
		if f.Fix != nil {
			return Change{f.Fix, "moved the outsider's text into `env`"}, nil
		}
	}
	if len(suspected) > 0 {
		return Change{}, errors.New("the script uses the text in a way that a variable cannot safely stand in for")
	}
	return Change{}, nil
}

// statements returns the step's script, and those of its statements that touch the finding's line, outermost first.
func (s site) statements() (*shell.Script, []*syntax.Stmt) {
	if s.step == nil || s.step.Run == nil || s.step.Node.Anchored || shell.Of(s.job, s.step, nil).Dialect != shell.Posix {
		return nil, nil
	}
	script, line := shell.Parse(s.step.Run, shell.Posix), s.step.Run.Line+s.scriptLine
	if script.Partial {
		return nil, nil
	}
	var found []*syntax.Stmt
	for _, top := range script.Stmts {
		syntax.Walk(top, func(n syntax.Node) bool {
			if stmt, ok := n.(*syntax.Stmt); ok {
				first, last := script.Pos(stmt.Pos()), s.step.Run.PosAt(end(stmt)-1)
				if first.File == s.job.File && first.Line <= line && line <= last.Line {
					found = append(found, stmt)
				}
			}
			return true
		})
	}
	return script, found
}

func end(n syntax.Node) int { return int(n.End().Offset()) }

// dropFallback removes `|| true` and its like from a check.
func dropFallback(s site) (Change, error) {
	script, stmts := s.statements()
	for _, stmt := range stmts {
		or, ok := stmt.Cmd.(*syntax.BinaryCmd)
		if !ok || or.Op != syntax.OrStmt || len(or.Y.Redirs) > 0 || or.X.End().After(or.OpPos) {
			continue
		}
		fallback := script.Command(or.Y)
		swallows := fallback.Is("true") || fallback.Is(":") || fallback.Is("echo") || fallback.Is("exit", "0")
		if swallows && slices.ContainsFunc(script.Within(or.X), isCheck) {
			return firstOf(fmt.Sprintf("removed `|| %s`", fallback.Path), edit.ReplaceSpan(s.step.Run, end(or.X), end(or.Y), ""))
		}
	}
	return Change{}, nil
}

func isCheck(c *shell.Command) bool {
	_, known := ecosystem.Classify(c.Argv())
	return known
}

func onlyLists(c *shell.Command) bool {
	formatter := ecosystem.ToolNamed(c.Program)
	return formatter.OnlyPrints && formatter.CheckFlags.AnyIn(c.Args)
}

// failOnListing fails the step when a formatter that always exits with 0 lists a file.
func failOnListing(s site) (Change, error) {
	script, stmts := s.statements()
	for _, stmt := range stmts {
		c := script.Command(stmt)
		standsAlone := len(stmt.Redirs) == 0 && !stmt.Negated && !stmt.Background && slices.Contains(script.Stmts, stmt)
		if c == nil || !standsAlone || !onlyLists(c) {
			continue
		}
		if style := s.step.Run.Style; style != pipeline.Plain && style != pipeline.Block {
			return Change{}, errLayout
		}
		call := script.Source(stmt.Cmd)
		return firstOf(fmt.Sprintf("made the step fail when `%s` prints anything", c.Program),
			edit.ReplaceText(script.Pos(stmt.Pos()), call, "unformatted=$("+call+`); echo "$unformatted"; test -z "$unformatted"`))
	}
	return Change{}, nil
}

func dropContinueOnError(s site) (Change, error) {
	switch {
	case s.step == nil || !s.step.ContinueOnError.IsTrue() || s.job.Workflow.Platform != pipeline.GitHub:
		return Change{}, nil
	case s.step.Node.Anchored:
		return Change{}, errLayout
	}
	return firstOf("removed the step's `continue-on-error`", edit.Remove(s.step.Node, "continue-on-error"))
}

func holdToLockfile(s site) (Change, error) {
	script, stmts := s.statements()
	for _, stmt := range stmts {
		c := script.Command(stmt)
		if c == nil || c.Has("--locked", "--frozen", "--frozen-lockfile", "--immutable") {
			continue
		}
		isNpmInstall := c.Is("npm", "install") || c.Is("npm", "i")
		if isNpmInstall && len(c.Operands()) == 1 {
			word := c.Words[slices.Index(c.Args, c.Operands()[0])]
			return firstOf("installed with `npm ci`", edit.ReplaceText(script.Pos(word.Pos()), script.Source(word), "ci"))
		}
		lockfile := ecosystem.LockfileFor(c.Program)
		if lockfile == nil {
			continue
		}
		if i := slices.IndexFunc(c.Args, lockfile.ResolvingCommands.Has); i >= 0 {
			at := end(c.Words[i])
			return firstOf(fmt.Sprintf("added `%s`", lockfile.StrictFlag), edit.ReplaceSpan(s.step.Run, at, at, " "+lockfile.StrictFlag))
		}
	}
	return Change{}, nil
}
