package ecosystem

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

const (
	textLiterals   Words = "string string_literal interpreted_string_literal template_string"
	numberLiterals Words = "integer number int_literal integer_literal number_literal decimal_integer_literal"
	callKinds      Words = "call call_expression macro_invocation method_invocation"
)

var printsOutput = lazy.Regexp(`(?i)^[\w.]*(print|puts|write|console\.log)[\w.]*!?\(`)

// ChangeConstants gives a source file other constants in what it prints and returns. The program still runs to its
// end, so only a check of its output can notice.
func ChangeConstants(name, text string) string {
	if isShell(name) {
		for _, start := range printedByScript(text) {
			text = swapFirstLetter(text, start)
		}
		return text
	}
	root, err := syntax.Parse(breakableOf(name).grammar, text)
	if err != nil {
		return text
	}
	literals := slices.Collect(root.All(slices.Concat(textLiterals.List(), numberLiterals.List())...))
	for _, literal := range slices.Backward(literals) {
		isReturned := literal.Parent.Is("return_statement", "return_expression") || literal.Parent.Parent.Is("return_statement") && literal.Parent.Is("expression_list")
		isPrinted := printsOutput().MatchString(literal.Within(callKinds.List()...).String()) && literal.Parent.Is("argument_list", "arguments", "token_tree")
		number, err := strconv.ParseUint(literal.Text, 10, 6)
		switch {
		case literal.Is(textLiterals.List()...) && (isReturned || isPrinted):
			text = swapFirstLetter(text, literal.Start)
		// A 0 or a 1 may be an exit code, or the only other value that is allowed.
		case err == nil && number > 1 && isReturned:
			text = text[:literal.Start] + strconv.FormatUint(number+1, 10) + text[literal.End():]
		}
	}
	return text
}

var opensText = lazy.Regexp("^(f?[\"'`]+)?[A-Za-z]")

// swapFirstLetter changes the case of the letter that a literal starts with. Any later one may be part of a placeholder.
func swapFirstLetter(text string, start int) string {
	opening := opensText().FindString(text[start:])
	isPrefix := len(opening) == 1 && strings.IndexAny(text[start:min(start+3, len(text))], `"'`) > 0
	if opening == "" || isPrefix {
		return text
	}
	at := start + len(opening) - 1
	swapped := unicode.ToUpper(rune(text[at]))
	if swapped == rune(text[at]) {
		swapped = unicode.ToLower(swapped)
	}
	return text[:at] + string(swapped) + text[at+1:]
}
