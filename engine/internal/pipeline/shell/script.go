package shell

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Scripts past these limits are not parsed.
const (
	MaxBytes = 128 << 10
	// Each bracket costs the parser kilobytes of stack.
	maxBrackets = 1000
)

// CheckLimits says why a script is too much to parse. It counts brackets in quotes too.
func CheckLimits(text string) error {
	if len(text) > MaxBytes {
		return fmt.Errorf("the script is larger than the limit of %d KiB", MaxBytes>>10)
	}
	for i, open := 0, 0; i < len(text) && len(text) > maxBrackets; i++ {
		switch text[i] {
		case '(', '[':
			open++
			if open > maxBrackets {
				return fmt.Errorf("the script's brackets are nested deeper than the limit of %d levels", maxBrackets)
			}
		case ')', ']':
			open = max(0, open-1)
		}
	}
	return nil
}

// PowerShell's $env:NAME is parsed as a variable with this prefix, of the same length.
const envPrefix = "ENV_"

// Script is a parsed script. Offsets in its syntax tree are offsets in its node's Value.
type Script struct {
	Node  *pipeline.Node
	Stmts []*syntax.Stmt
	// Commands are the simple commands, wherever they stand, in order.
	Commands []*Command
	// Partial is set when only the lines that stand on their own could be parsed,
	// as with most of PowerShell.
	Partial bool

	byCall map[*syntax.CallExpr]*Command
}

// Command is a simple command. Its words have lost their quotes, and expansions are left as written.
type Command struct {
	Stmt *syntax.Stmt
	// Launcher is the words before the program, such as sudo.
	Launcher []string
	// Path is the program as written, and Program its bare name.
	Path, Program string
	Args          []string
	// Words are the syntax of Args.
	Words []*syntax.Word
}

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// Parse reads a script as Bash would after its expressions were filled in.
func Parse(node *pipeline.Node, dialect Dialect) *Script {
	s := &Script{Node: node, byCall: map[*syntax.CallExpr]*Command{}}
	if dialect == Other || CheckLimits(node.Text()) != nil {
		s.Partial = true
		return s
	}
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	text := parseable(node, dialect)
	file, err := parser.Parse(strings.NewReader(text), "")
	if err != nil {
		s.Partial = true
		if file, err = parser.Parse(strings.NewReader(wholeLines(parser, text)), ""); err != nil {
			return s
		}
	}
	s.Stmts = file.Stmts
	syntax.Walk(file, func(n syntax.Node) bool {
		if stmt, ok := n.(*syntax.Stmt); ok {
			if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				s.add(stmt, call)
			}
		}
		return true
	})
	return s
}

// parseable hides what is not shell behind plain letters, keeping every offset.
func parseable(node *pipeline.Node, dialect Dialect) string {
	text := node.Text()
	if node.HasExpr() {
		masked := []byte(text)
		for _, segment := range node.Segments() {
			if segment.Expr != nil || segment.Err != nil {
				copy(masked[segment.Start:segment.End], strings.Repeat("_", segment.End-segment.Start))
			}
		}
		text = string(masked)
	}
	if dialect != Posix {
		text = strings.NewReplacer("$env:", "$"+envPrefix, "$Env:", "$"+envPrefix, "$ENV:", "$"+envPrefix, "`\n", "\\\n", `\`, "/").Replace(text)
	}
	return text
}

// wholeLines blanks the lines that cannot be parsed alone.
func wholeLines(parser *syntax.Parser, text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if _, err := parser.Parse(strings.NewReader(line), ""); err != nil || strings.HasSuffix(line, "\\\n") {
			line = strings.Repeat(" ", len(line)-1) + "\n"
		}
		kept.WriteString(line)
	}
	return kept.String()
}

func (s *Script) add(stmt *syntax.Stmt, call *syntax.CallExpr) {
	argv := make([]string, len(call.Args))
	for i, word := range call.Args {
		argv[i] = s.Text(word)
	}
	if len(argv) > 2 && argv[1] == "-m" && strings.HasPrefix(argv[0], "$") {
		argv[0] = "python"
	}
	start := len(argv) - len(ecosystem.Unwrap(argv))
	command := &Command{
		Stmt: stmt, Launcher: argv[:start], Path: argv[start], Program: ecosystem.Program(argv[start]),
		Args: argv[start+1:], Words: call.Args[start+1:],
	}
	s.Commands, s.byCall[call] = append(s.Commands, command), command
}

// Command returns the simple command that a statement is, or nil.
func (s *Script) Command(stmt *syntax.Stmt) *Command {
	call, _ := stmt.Cmd.(*syntax.CallExpr)
	return s.byCall[call]
}

// Source returns a piece of the script as it was written.
func (s *Script) Source(n syntax.Node) string {
	text := s.Node.Text()
	end := min(int(n.End().Offset()), len(text))
	return text[min(int(n.Pos().Offset()), end):end]
}

// Pos returns the place in the file of a place in the script.
func (s *Script) Pos(at syntax.Pos) pipeline.Pos { return s.Node.PosAt(int(at.Offset())) }

// Text returns a word without its quotes.
func (s *Script) Text(word *syntax.Word) string { return s.partsText(word.Parts) }

func (s *Script) partsText(parts []syntax.WordPart) string {
	if len(parts) != 1 {
		var text strings.Builder
		for i := range parts {
			text.WriteString(s.partsText(parts[i : i+1]))
		}
		return text.String()
	}
	switch part := parts[0].(type) {
	case *syntax.DblQuoted:
		return s.partsText(part.Parts)
	case *syntax.SglQuoted:
		return strings.Trim(strings.TrimPrefix(s.Source(part), "$"), "'")
	default:
		return s.Source(part)
	}
}

// Variable returns the name of the variable that an expansion reads.
func (s *Script) Variable(p *syntax.ParamExp) string {
	if p.Param == nil {
		return ""
	}
	if name := s.Source(p.Param); len(name) > len(envPrefix) && name[len(envPrefix)-1] == ':' {
		return name[len(envPrefix):]
	}
	return p.Param.Value
}

// Argv returns the program and its arguments.
func (c *Command) Argv() []string { return append([]string{c.Path}, c.Args...) }

// Has reports whether any of these is an argument, alone or with =value.
func (c *Command) Has(wanted ...string) bool {
	return slices.ContainsFunc(c.Args, func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return slices.Contains(wanted, flag) || slices.Contains(wanted, arg)
	})
}

// Value returns what follows the first of these flags, or "".
func (c *Command) Value(flags ...string) string {
	for i, arg := range c.Args {
		flag, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(flags, flag):
		case joined:
			return value
		case i+1 < len(c.Args):
			return c.Args[i+1]
		}
	}
	return ""
}

// Operands returns the arguments that are not flags.
func (c *Command) Operands() []string {
	return slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
}

// Is reports whether the command is this program, with these first operands.
func (c *Command) Is(program string, operands ...string) bool {
	if c == nil || c.Program != program {
		return false
	}
	own := c.Operands()
	return len(own) >= len(operands) && slices.Equal(own[:len(operands)], operands)
}

// Pipeline returns the stages of a pipeline. Any other statement is a pipeline of one.
func Pipeline(stmt *syntax.Stmt) []*syntax.Stmt {
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
		return append(Pipeline(pipe.X), Pipeline(pipe.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

// Within returns the commands that stand inside a piece of the script.
func (s *Script) Within(n syntax.Node) []*Command {
	var commands []*Command
	syntax.Walk(n, func(n syntax.Node) bool {
		if stmt, ok := n.(*syntax.Stmt); ok && s.Command(stmt) != nil {
			commands = append(commands, s.Command(stmt))
		}
		return true
	})
	return commands
}
