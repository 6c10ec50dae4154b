package rules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

// mask is a way in which a script loses a check's exit code.
type mask struct {
	check       check
	at          pipeline.Pos
	how, advice string
	fix         *record.Fix
	// output is the file or variable that keeps what the check printed.
	output string
	// deliberate is set when the author plainly meant it, and doubtful when it holds only on some runners.
	deliberate, doubtful bool
}

// maskFinder walks a script as the shell would, asking of each check where its exit code goes.
type maskFinder struct {
	step    *flow.Step
	script  *shell.Script
	checks  []check
	options shell.Options
	// relaxed is the `set +e` in force, and trap a trap that ends the script with success.
	relaxed, trap *syntax.Stmt
	masks         []mask
}

func findMasks(step *flow.Step, checks []check) []mask {
	f := &maskFinder{step: step, script: step.Script, checks: checks, options: step.Shell.Options}
	switch {
	case step.Script.Partial:
	case step.Shell.Dialect == shell.Posix:
		if f.list(step.Script.Stmts, true); f.masks == nil && step.Shell.Varies && step.Shell.Node == nil {
			f.lastCommandOnly()
		}
	case !step.Shell.ErrExit:
		f.lastCommandOnly()
	}
	return f.masks
}

// list walks statements. When final is set, the last one's status is that of the script.
func (f *maskFinder) list(stmts []*syntax.Stmt, final bool) {
	for i, stmt := range stmts {
		// A bare exit passes on the status before it.
		exits := i+1 < len(stmts) && f.script.Command(stmts[i+1]).Is("exit") && len(f.script.Command(stmts[i+1]).Args) == 0
		endsScript := final && i == len(stmts)-1
		f.stmt(stmt, endsScript || exits)
	}
}

func (f *maskFinder) stmt(stmt *syntax.Stmt, final bool) {
	if stmt.Negated {
		return
	}
	if stmt.Background {
		if !slices.ContainsFunc(f.script.Commands, func(c *shell.Command) bool { return c.Is("wait") && len(c.Args) > 0 }) {
			f.add(stmt, mask{
				at: f.script.Pos(stmt.Pos()), how: "it runs in the background, and nothing waits for its exit code",
				advice: "Keep its process id, and run `wait \"$pid\"`. A bare `wait` always succeeds.",
			})
		}
		return
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr, *syntax.DeclClause, *syntax.TimeClause:
		f.simple(stmt, final)
	case *syntax.BinaryCmd:
		f.binary(stmt, cmd, final)
	case *syntax.Block:
		f.list(cmd.Stmts, final)
	case *syntax.Subshell:
		options, relaxed := f.options, f.relaxed
		f.list(cmd.Stmts, final)
		f.options, f.relaxed = options, relaxed
	case *syntax.IfClause:
		f.conditional(cmd, final)
	case *syntax.ForClause:
		f.list(cmd.Do, false)
	case *syntax.WhileClause:
		f.list(cmd.Do, false)
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			f.list(item.Stmts, final)
		}
	}
}

func (f *maskFinder) simple(stmt *syntax.Stmt, final bool) {
	c := f.script.Command(stmt)
	_, declares := stmt.Cmd.(*syntax.DeclClause)
	switch {
	case c.Is("set"):
		f.options = f.options.With(c.Args)
		if !f.options.ErrExit && f.step.Shell.ErrExit && f.relaxed == nil {
			f.relaxed = stmt
		}
	case c.Is("source") || c.Is("."):
		if !strings.HasSuffix(strings.Join(c.Args, ""), "activate") {
			f.options = shell.Options{ErrExit: true, PipeFail: true} // the file may set them
		}
	case c.Is("trap") && c.Has("exit 0") && c.Has("EXIT", "ERR", "0"):
		f.trap = stmt
	case declares || c.Is("echo"):
		f.add(stmt, mask{
			at: f.script.Pos(stmt.Pos()), how: "it runs in a `$(...)` whose exit code is thrown away", doubtful: true,
			advice: "Assign the output to a variable in a statement of its own.",
		})
	case c != nil && oneOf(c.Program, "gofmt", "gofumpt", "goimports"):
		if len(stmt.Redirs) == 0 && c.Has("-l") && len(f.script.Commands) == 1 {
			f.masks = append(f.masks, mask{
				check: f.checks[0], at: f.script.Pos(stmt.Pos()), how: "it lists the unformatted files and exits with 0",
				advice: "Fail when it prints anything: `test -z \"$(" + c.Program + " -l .)\"`.",
			})
		}
	default:
		f.unguarded(stmt, final)
	}
}

// unguarded handles a statement whose status only the shell's own options can act on.
func (f *maskFinder) unguarded(stmt *syntax.Stmt, final bool) {
	const advice = "Keep `set -e` on, or save `$?` and exit with it."
	switch {
	case f.trap != nil:
		f.add(stmt, mask{at: f.script.Pos(f.trap.Pos()), how: "the trap ends the script with `exit 0`", deliberate: true})
	case f.options.ErrExit || final || f.statusRead(stmt):
	case f.relaxed != nil:
		f.add(stmt, mask{at: f.script.Pos(f.relaxed.Pos()), how: "`set +e` lets the script go on, and nothing reads `$?`", advice: advice})
	case f.step.Shell.Node != nil:
		f.add(stmt, mask{
			at: f.script.Pos(stmt.Pos()), how: code("shell: "+f.step.Shell.Node.Value) + " has no `-e`, so only the last command counts",
			advice: "Add `-eo pipefail` to the shell's options.",
		})
	}
}

// statusRead reports whether the script looks at an exit code anywhere after a statement.
func (f *maskFinder) statusRead(stmt *syntax.Stmt) bool {
	text := f.script.Node.Value
	return containsAny(text[min(int(stmt.End().Offset()), len(text)):], "$?", "${?}", "PIPESTATUS") ||
		slices.ContainsFunc(f.script.Commands, func(c *shell.Command) bool { return c.Is("trap") && c.Has("ERR") })
}

func (f *maskFinder) binary(stmt *syntax.Stmt, cmd *syntax.BinaryCmd, final bool) {
	switch cmd.Op {
	case syntax.OrStmt:
		if f.swallows(cmd.Y) {
			f.add(cmd.X, mask{at: f.script.Pos(cmd.OpPos), how: code("|| "+f.script.Source(cmd.Y)) + " turns it into success", deliberate: true})
			return
		}
		f.stmt(cmd.X, true)
	case syntax.AndStmt:
		if final || f.statusRead(stmt) {
			f.stmt(cmd.X, true)
		} else {
			f.add(cmd.X, mask{
				at: f.script.Pos(cmd.OpPos), how: "`set -e` ignores a failure on the left of `&&`, and the script goes on",
				advice: "Put each command on a line of its own.", doubtful: f.step.Job.Workflow.Platform == pipeline.GitLab,
			})
		}
		f.stmt(cmd.Y, final)
	default:
		f.pipe(stmt, cmd, final)
	}
}

func (f *maskFinder) pipe(stmt *syntax.Stmt, cmd *syntax.BinaryCmd, final bool) {
	stages := shell.Pipeline(stmt)
	if f.options.PipeFail || strings.Contains(f.script.Node.Value, "PIPESTATUS") {
		f.unguarded(stmt, final)
		return
	}
	last := f.script.Command(stages[len(stages)-1])
	if last == nil || !passesOn(last) {
		f.stmt(stages[len(stages)-1], final)
		return
	}
	m := mask{
		at: f.script.Pos(cmd.OpPos), how: "without `pipefail`, a pipe has the exit code of " + code(last.Program),
		advice: "Set `shell: bash`, which turns on `pipefail`, or start the script with `set -o pipefail`.", fix: f.pipefailFix(last),
	}
	if operands := last.Operands(); last.Program == "tee" && len(operands) > 0 {
		m.output = operands[0]
	}
	f.add(cmd.X, m)
}

// pipefailFix is safe when Bash is already the shell, and no other pipe could start to fail.
func (f *maskFinder) pipefailFix(last *shell.Command) *record.Fix {
	step := f.step
	mayUseOtherShell := step.Shell.Node != nil || step.Shell.Varies || step.Job.Container != nil || len(step.Job.Runners) == 0
	hasOtherPipes := strings.Count(strings.ReplaceAll(step.Run.Value, "||", ""), "|") > 1
	// A program that stops reading early kills the command before it, which pipefail would count as a failure.
	if mayUseOtherShell || hasOtherPipes || oneOf(last.Program, "head", "echo", "rm") || !passesOn(last) {
		return nil
	}
	return edit.Fix(edit.AddBefore(step.Node, step.Node.Entry("run").Key, "shell: bash"))
}

// passesOn reports whether a command shows or reshapes its input, and succeeds whatever is in it.
func passesOn(c *shell.Command) bool {
	switch c.Program {
	case "tee", "cat", "head", "tail", "sed", "cut", "tr", "sort", "uniq", "ts", "wc", "xcpretty", "xcbeautify", "echo", "rm", "gzip", "tap-junit":
		return true
	case "grep", "egrep":
		return c.Has("-v", "-vE", "-Ev")
	case "go-junit-report":
		return !c.Has("-set-exit-code", "--set-exit-code")
	default:
		return false
	}
}

// swallows reports whether statements succeed without keeping any note of a failure.
func (f *maskFinder) swallows(stmts ...*syntax.Stmt) bool {
	return !slices.ContainsFunc(stmts, func(stmt *syntax.Stmt) bool {
		if block, ok := stmt.Cmd.(*syntax.Block); ok {
			return !f.swallows(block.Stmts...)
		}
		c := f.script.Command(stmt)
		noted := slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool {
			return r.Op != syntax.DplOut && !strings.Contains(f.script.Source(r.Word), "SUMMARY")
		})
		if c == nil || noted {
			return true
		}
		return !oneOf(c.Program, "true", ":", "echo", "printf", "cat") && !c.Is("exit", "0")
	})
}

func (f *maskFinder) conditional(clause *syntax.IfClause, final bool) {
	// With a branch that does real work, the check is a question and not a guard.
	elseSwallows := true
	if clause.Else != nil {
		elseSwallows = clause.Else.Cond == nil && f.swallows(clause.Else.Then...)
	}
	if len(clause.Cond) == 1 && f.swallows(clause.Then...) && elseSwallows {
		f.add(clause.Cond[0], mask{
			at: f.script.Pos(clause.Pos()), how: "it is the condition of an `if` in which no branch fails", deliberate: true,
			advice: "Add `exit 1` to the branch for failure.",
		})
	}
	for ; clause != nil; clause = clause.Else {
		f.list(clause.Then, final)
	}
}

// lastCommandOnly handles PowerShell and cmd, which go on after a program fails.
func (f *maskFinder) lastCommandOnly() {
	stmts := f.script.Stmts
	if containsAny(strings.ToLower(f.script.Node.Value), "lastexitcode", "errorlevel", "nativecommanduseerror", "$?", "set -") {
		return
	}
	// PowerShell's own commands leave the exit code of the last program alone.
	last := -1
	for i, stmt := range stmts {
		if c := f.script.Command(stmt); c != nil && !strings.Contains(c.Program, "-") && !oneOf(c.Program, "echo", "cd", "ls", "dir", "cat", "rm", "cp", "mv", "mkdir", "popd") {
			last = i
		}
	}
	for _, stmt := range stmts[:max(0, last)] {
		if f.script.Command(stmt) != nil {
			f.add(stmt, mask{
				at: f.script.Pos(stmt.Pos()), how: "on Windows, only the script's last program decides the step", doubtful: f.step.Shell.Varies,
				advice: "Set `shell: bash`, or give each command a step of its own.",
			})
		}
	}
}

// add records that the gravest check inside a statement is masked.
func (f *maskFinder) add(stmt *syntax.Stmt, m mask) {
	var inside []check
	start, end := stmt.Pos().Offset(), stmt.End().Offset()
	for _, c := range f.checks {
		if at := c.command.Stmt.Pos().Offset(); start <= at && at < end && !oneOf(c.Name, "gofmt", "gofumpt", "goimports") {
			inside = append(inside, c)
		}
	}
	if len(inside) == 0 {
		return
	}
	m.check = gravest(inside)
	for _, redirect := range m.check.command.Stmt.Redirs {
		if redirect.Op == syntax.RdrOut && f.script.Text(redirect.Word) != "/dev/null" {
			m.output = f.script.Text(redirect.Word)
		}
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) == 0 && len(call.Assigns) > 0 {
		m.output = call.Assigns[0].Name.Value
	}
	f.masks = append(f.masks, m)
}
