package ecosystem

import (
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Defect says how to break a function in a way that still builds and lints.
type Defect struct {
	// Functions are the kinds of node that declare one.
	Functions Words
	// Statement fails whenever it runs, and no compiler or linter takes what follows for unreachable.
	Statement string
	// Semicolon says how a statement ends: always with one, never, or as the code around it does.
	Semicolon Semicolon
	// Spares, when set, reports whether a function cannot take the statement.
	Spares func(function *syntax.Node) bool
}

// Semicolon is a language's way to end a statement.
type Semicolon int

// The ways.
const (
	NoSemicolon Semicolon = iota
	AlwaysSemicolon
	OptionalSemicolon
)

// A breakable is a language in which a defect can be made. That takes less than an [Ecosystem] does.
type breakable struct {
	name    string
	grammar syntax.Grammar
	defect  Defect
}

func breakableOf(file string) breakable {
	if e := OfSource(file); e != nil {
		return breakable{e.Name, GrammarOf(file), e.Language.Defect}
	}
	if grammar := cGrammars[path.Ext(file)]; grammar != nil {
		return breakable{"C", grammar, cDefect}
	}
	if isShell(file) {
		return breakable{name: "shell"}
	}
	return breakable{}
}

// LanguageOf names the language of a file that [BreakFunctions] and [ChangeConstants] can take. It is "" for any other.
func LanguageOf(file string) string { return breakableOf(file).name }

// BreakFunctions makes the wanted functions of a source file fail as soon as they are called. It returns their names too.
func BreakFunctions(name, text string, wanted func(function string) bool) (broken string, functions []string) {
	if isShell(name) {
		return breakScript(name, text, wanted)
	}
	language := breakableOf(name)
	root, err := syntax.Parse(language.grammar, text)
	if err != nil {
		return text, nil
	}
	defect := language.defect
	var starts []*syntax.Node
	for function := range root.All(defect.Functions.List()...) {
		spared := defect.Spares != nil && defect.Spares(function)
		if first := firstStatement(function); first != nil && !spared && wanted(functionName(function)) {
			starts, functions = append(starts, first), append(functions, functionName(function))
		}
	}
	slices.SortFunc(starts, func(a, b *syntax.Node) int { return b.Start - a.Start })
	for _, first := range starts {
		text = defect.insertBefore(first, text)
	}
	return text, functions
}

// BreakLine makes a source file fail when it comes to the statement that holds a line.
// It returns false for a line that is in no function's body.
func BreakLine(name, text string, line int) (string, bool) {
	language := breakableOf(name)
	root, err := syntax.Parse(language.grammar, text)
	if err != nil {
		return text, false
	}
	var innermost *syntax.Node
	for n := range root.All() {
		holdsLine := n.Line <= line && line <= n.Line+strings.Count(strings.TrimSpace(n.Text), "\n")
		isInBlock := n.Named && !n.IsComment() && n.Parent.Is("block", "statement_block", "statement_list", "compound_statement")
		isArrowsValue := n.Field == "body" && n.Parent.Is("arrow_function") && !n.Is("statement_block")
		isStatement := isInBlock || isArrowsValue
		if holdsLine && isStatement && n.Within(language.defect.Functions.List()...) != nil {
			innermost = n
		}
	}
	if innermost == nil {
		return text, false
	}
	return language.defect.insertBefore(innermost, text), true
}

// functionName also finds the name to which a function is assigned.
func functionName(function *syntax.Node) string {
	if name := function.Child("name"); name != nil {
		return name.Text
	}
	if declarator := function.Child("declarator"); declarator != nil {
		return declaredName(declarator)
	}
	name := function.Parent.Child("name", "left", "key").String()
	return name[strings.LastIndexByte(name, '.')+1:]
}

// firstStatement passes over a docstring or a directive. For an arrow function with no block, it is the function's expression.
func firstStatement(function *syntax.Node) *syntax.Node {
	body := function.Child("body")
	if function.Is("arrow_function") && !body.Is("statement_block") {
		return body
	}
	for _, statement := range body.Parts() {
		isText := statement.Is("expression_statement") && statement.Part(0).Is("string")
		if !isText {
			return statement
		}
	}
	return nil
}

func (d Defect) insertBefore(first *syntax.Node, text string) string {
	before, rest := text[:first.Start], text[first.Start:]
	if isExpression := first.Field == "body"; isExpression {
		return before + d.Statement + " && " + rest
	}
	indent := before[strings.LastIndexByte(before, '\n')+1:]
	if sharesLine := strings.TrimSpace(indent) != ""; sharesLine {
		return before + d.Statement + "; " + rest
	}
	statement, lineEnd := d.Statement, "\n"
	neighboursHaveOne := strings.Contains(first.Parent.Text, ";\n") || strings.Contains(first.Parent.Text, ";\r\n")
	followsNeighbours := d.Semicolon == OptionalSemicolon && neighboursHaveOne
	if d.Semicolon == AlwaysSemicolon || followsNeighbours {
		statement += ";"
	}
	if strings.HasSuffix(strings.TrimSuffix(before, indent), "\r\n") {
		lineEnd = "\r\n"
	}
	return before + statement + lineEnd + indent + rest
}
