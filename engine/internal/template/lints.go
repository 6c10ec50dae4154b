package template

import (
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// This file answers the common complaints of type checkers and linters that have no fix of their own.

var (
	returnsNone  = lazy.Regexp(`Incompatible return value type \(got "(?:None|Optional\[.*|.* \| None)", expected`)
	defaultsNone = lazy.Regexp(`Incompatible default for (?:argument|parameter) "(\w+)" \(default has type "None"`)
	assignsNone  = lazy.Regexp(`Incompatible types in assignment \(expression has type "None"`)
	bareExcept   = lazy.Regexp(`\b(?:E722|W0702)\b`)
	losesCause   = lazy.Regexp(`\b(?:B904|W0707)\b`)
)

// handleError passes on an error that a Go call drops, where its function returns only an error.
func (a *answer) handleError() {
	statement := a.onLine("expression_statement")
	if !a.says("Error return value") || !statement.Part(0).Is("call_expression") {
		return
	}
	if statement.Within(functions...).Child("result").String() != "error" {
		return
	}
	indent := a.text[a.start:statement.Start]
	// The complaint does not say how many values the call has.
	for _, results := range []string{"err", "_, err"} {
		checked := "if " + results + " := " + statement.Text + "; err != nil {\n" + indent + "\treturn err\n" + indent + "}"
		a.guess("returning a dropped error", statement.Start, statement.End(), checked)
	}
}

// annotate makes a Python annotation say what mypy has found.
func (a *answer) annotate() {
	if match := defaultsNone().FindStringSubmatch(a.Message); match != nil {
		for parameter := range a.root.All("typed_default_parameter") {
			isThere := parameter.Line == a.Line || parameter.Within("function_definition").Line == a.Line
			if isThere && parameter.Child("name").String() == match[1] {
				a.allowNone(parameter.Child("type"))
			}
		}
	}
	switch function := a.onLine("function_definition"); {
	case returnsNone().MatchString(a.Message):
		a.allowNone(a.onLine("return_statement").Within("function_definition").Child("return_type"))
	case assignsNone().MatchString(a.Message):
		a.allowNone(a.onLine("assignment").Child("type"))
	case a.says("missing a return type annotation") && function != nil && returnsNothing(function):
		end := function.Child("parameters").End()
		a.mend("annotating a function that returns nothing", end, end, " -> None")
	}
}

func returnsNothing(function *syntax.Node) bool {
	for statement := range function.All("return_statement") {
		if len(statement.Parts()) > 0 {
			return false
		}
	}
	return !function.Has("yield", "raise_statement", "ellipsis")
}

// allowNone writes the union as the file does elsewhere. In quotes it works on any version of Python.
func (a *answer) allowNone(annotation *syntax.Node) {
	if annotation == nil {
		return
	}
	var widened string
	switch quoted := annotation.Part(0).Is("string"); {
	case strings.Contains(a.text, "typing.Optional["):
		widened = "typing.Optional[" + annotation.Text + "]"
	case strings.Contains(a.text, "Optional["):
		widened = "Optional[" + annotation.Text + "]"
	case !quoted && (strings.Contains(a.text, "| None") || strings.Contains(a.text, "import annotations")):
		widened = annotation.Text + " | None"
	default:
		widened = `"` + strings.Trim(annotation.Text, `"'`) + ` | None"`
	}
	a.guess("allowing None in an annotation", annotation.Start, annotation.End(), widened)
}

func (a *answer) mendPythonLint() {
	if bareExcept().MatchString(a.Message) {
		a.guessLine("catching Exception alone", strings.Replace(a.line, "except:", "except Exception:", 1))
	}
	raise := a.onLine("raise_statement")
	handler := raise.Within("except_clause")
	if !losesCause().MatchString(a.Message) || handler == nil {
		return
	}
	for name := range handler.Part(0).All("as_pattern_target") {
		a.guess("naming an error's cause", raise.End(), raise.End(), " from "+name.Text)
	}
}
