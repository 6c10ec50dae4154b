package flow

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
)

// scriptRun follows values through one script, in the order of its text.
type scriptRun struct {
	*stepWalk
	step      *Step
	outputs   values
	script    *shell.Script
	variables values
	// branches counts the conditions and loops around the current statement.
	branches int
	// fetched is what git last fetched, and fetchedAs the local names that it was given.
	fetched   Value
	fetchedAs []string
	// lines assembles what is written to each of the runner's files.
	lines map[string]*fileLines
}

// piece is a run of a command's output: literal text, or a value.
type piece struct {
	text   string
	value  Value
	known  bool
	offset int
}

func (w *stepWalk) runScript(step *Step, outputs values) {
	if isInert(step.Script) {
		return
	}
	r := &scriptRun{stepWalk: w, step: step, outputs: outputs, script: step.Script, variables: values{}, lines: map[string]*fileLines{}}
	r.stmts(step.Script.Stmts)
	for _, into := range runnerFiles {
		if lines := r.lines[into]; lines != nil {
			lines.end()
		}
	}
}

// isInert reports whether a script has no way to hand a value on, or to run one, which is true of most.
func isInert(script *shell.Script) bool {
	text := script.Node.Value
	return !strings.Contains(text, ">") && !strings.Contains(text, "::set-output") && !slices.ContainsFunc(script.Commands, func(c *shell.Command) bool {
		_, agent := agentPrograms[c.Program]
		return agent || c.Has("-c", "-e") || slices.Contains(followedPrograms, c.Program)
	})
}

var followedPrograms = strings.Fields("tee Out-File Add-Content gh hub git unzip eval Invoke-Expression ssh sh bash zsh dash source .")

// stmts follows statements, and returns what they print.
func (r *scriptRun) stmts(list []*syntax.Stmt) (printed []piece) {
	for _, stmt := range list {
		printed = append(printed, r.stmt(stmt, nil)...)
	}
	return printed
}

func (r *scriptRun) branch(list ...*syntax.Stmt) []piece {
	r.branches++
	defer func() { r.branches-- }()
	return r.stmts(list)
}

func (r *scriptRun) stmt(stmt *syntax.Stmt, stdin []piece) []piece {
	for _, redirect := range stmt.Redirs {
		switch {
		case redirect.Hdoc != nil:
			stdin = r.pieces(redirect.Hdoc.Parts)
		case redirect.Op == syntax.WordHdoc:
			stdin = append(r.pieces(redirect.Word.Parts), piece{text: "\n", known: true})
		case redirect.Op == syntax.RdrIn:
			stdin = r.unknown(stmt, r.fileValue(r.step, r.script.Text(redirect.Word)))
		}
	}
	printed := r.compound(stmt, stdin)
	for _, redirect := range stmt.Redirs {
		writes := redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut
		isStdout := redirect.N == nil || redirect.N.Value == "1"
		if writes && isStdout {
			r.write(r.script.Text(redirect.Word), printed)
			printed = nil
		}
	}
	return printed
}

func (r *scriptRun) compound(stmt *syntax.Stmt, stdin []piece) (printed []piece) {
	switch cmd := stmt.Cmd.(type) {
	case nil:
		return stdin
	case *syntax.CallExpr:
		r.assign(cmd.Assigns)
		if c := r.script.Command(stmt); c != nil {
			return r.command(c, stdin)
		}
	case *syntax.DeclClause:
		r.assign(cmd.Args)
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
			return r.stmt(cmd.Y, r.stmt(cmd.X, stdin))
		}
		return append(r.stmt(cmd.X, stdin), r.branch(cmd.Y)...)
	case *syntax.Block:
		return r.stmts(cmd.Stmts)
	case *syntax.Subshell:
		return r.stmts(cmd.Stmts)
	case *syntax.FuncDecl:
		r.branch(cmd.Body)
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			r.stmts(cmd.Cond)
			printed = append(printed, r.branch(cmd.Then...)...)
		}
	case *syntax.CaseClause:
		for _, item := range cmd.Items {
			printed = append(printed, r.branch(item.Stmts...)...)
		}
	case *syntax.WhileClause:
		for _, condition := range cmd.Cond {
			r.stmt(condition, stdin)
		}
		return r.branch(cmd.Do...)
	case *syntax.ForClause:
		if loop, ok := cmd.Loop.(*syntax.WordIter); ok {
			r.variables[loop.Name.Value] = r.words(loop.Items)
		}
		return r.branch(cmd.Do...)
	case *syntax.TestClause:
		r.validate(cmd)
	}
	return printed
}

func (r *scriptRun) assign(assigns []*syntax.Assign) {
	for _, assign := range assigns {
		if assign.Name == nil || assign.Value == nil {
			continue
		}
		v := r.word(assign.Value)
		if old, ok := r.variables[assign.Name.Value]; ok && (r.branches > 0 || assign.Append) {
			v = either(old, v)
		}
		r.variables[assign.Name.Value] = v
	}
}

// validate trusts a variable once the script has matched it against a pattern
// that leaves no room for code. What is matched in groups is as safe as the pattern.
func (r *scriptRun) validate(test *syntax.TestClause) {
	syntax.Walk(test, func(n syntax.Node) bool {
		match, ok := n.(*syntax.BinaryTest)
		if !ok || match.Op != syntax.TsReMatch {
			return true
		}
		r.variables["BASH_REMATCH"] = opaque
		pattern := r.script.Source(match.Y)
		boundsWholeText := strings.HasPrefix(pattern, "^") && strings.HasSuffix(pattern, "$") && narrow(pattern)
		if strings.HasPrefix(pattern, "$") || boundsWholeText {
			r.trust(match.X)
		} else if word, ok := match.X.(*syntax.Word); ok && !narrow(pattern) {
			r.variables["BASH_REMATCH"] = r.word(word).changed()
		}
		return false
	})
}

func (r *scriptRun) trust(n syntax.Node) {
	syntax.Walk(n, func(n syntax.Node) bool {
		if p, ok := n.(*syntax.ParamExp); ok {
			r.variables[r.script.Variable(p)] = r.variable(p).harmless()
		}
		return true
	})
}

// narrow reports whether a regular expression matches only characters that it spells out.
func narrow(pattern string) bool {
	return !slices.ContainsFunc([]string{".*", ".+", "[^", `\S`, `\W`, "[:print:]", "[:graph:]"}, func(wide string) bool {
		return strings.Contains(strings.ReplaceAll(pattern, `\.`, ""), wide)
	})
}

func (r *scriptRun) variable(p *syntax.ParamExp) Value {
	name := r.script.Variable(p)
	v, ok := r.variables[name]
	if !ok {
		v, _ = r.step.Scope.Env(name)
	}
	if v.last == nil {
		v = v.through(r.script.Node, int(p.Pos().Offset()), name)
	}
	return v
}

func (r *scriptRun) expansion(p *syntax.ParamExp) Value {
	v := r.variable(p)
	switch {
	case p.Length:
		return Value{}
	case p.Repl != nil && p.Repl.All && p.Repl.Orig != nil && keepsOnlyListed(r.script.Source(p.Repl.Orig)):
		return v.harmless()
	case p.Exp != nil && p.Exp.Word != nil && (p.Exp.Op == syntax.AlternateUnset || p.Exp.Op == syntax.AlternateUnsetOrNull):
		return r.word(p.Exp.Word).changed()
	case p.Exp != nil && p.Exp.Word != nil && (p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull):
		return either(v, r.word(p.Exp.Word))
	case p.Exp != nil || p.Repl != nil || p.Slice != nil:
		return v.changed()
	default:
		return v
	}
}

func keepsOnlyListed(pattern string) bool {
	return strings.HasPrefix(pattern, "[^") || strings.HasPrefix(pattern, "[!")
}

func (r *scriptRun) word(word *syntax.Word) Value { return valueOf(r.pieces(word.Parts)) }

func (r *scriptRun) words(words []*syntax.Word) Value {
	all := Value{}
	for _, word := range words {
		if word.Lit() == "" || strings.Contains(word.Lit(), "___") { // an expression was parsed as underscores
			all = worse(all, r.word(word))
		}
	}
	return all
}

func valueOf(pieces []piece) Value {
	if len(pieces) == 0 {
		return literal("")
	}
	v := Value{}
	for i, p := range pieces {
		switch {
		case p.known && i > 0 && v.Texts == nil:
			continue // text adds nothing to what is not known
		case p.known:
			p.value = literal(p.text)
		}
		if i > 0 {
			p.value = concat(v, p.value)
		}
		v = p.value
	}
	return v
}

func (r *scriptRun) unknown(at syntax.Node, v Value) []piece {
	return []piece{{value: v, offset: int(at.Pos().Offset())}, {text: "\n", known: true}}
}

func (r *scriptRun) pieces(parts []syntax.WordPart) []piece {
	var pieces []piece
	for _, part := range parts {
		start, end := int(part.Pos().Offset()), int(part.End().Offset())
		switch part := part.(type) {
		case *syntax.Lit:
			pieces = r.literalPieces(pieces, start, end)
		case *syntax.SglQuoted:
			pieces = r.literalPieces(pieces, start+1, end-1)
		case *syntax.DblQuoted:
			pieces = append(pieces, r.pieces(part.Parts)...)
		case *syntax.ParamExp:
			pieces = append(pieces, piece{value: r.expansion(part), offset: start})
		case *syntax.CmdSubst:
			pieces = append(pieces, piece{value: valueOf(r.stmts(part.Stmts)).changed(), offset: start})
		default:
			pieces = append(pieces, piece{offset: start})
		}
	}
	return pieces
}

// literalPieces adds a run of the script's text, in which expressions may stand.
func (r *scriptRun) literalPieces(pieces []piece, start, end int) []piece {
	node := r.script.Node
	end = min(end, len(node.Value))
	for _, segment := range node.Segments() {
		if segment.Expr != nil && start <= segment.Start && segment.End <= end {
			pieces = append(pieces,
				piece{text: node.Value[start:segment.Start], known: true, offset: start},
				piece{value: r.step.Scope.Segment(node, segment), offset: segment.Start})
			start = segment.End
		}
	}
	return append(pieces, piece{text: node.Value[min(start, end):end], known: true, offset: start})
}
