package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
)

// The parser that we use differs from GitHub's in three ways: it lacks [*], it
// knows fewer ways to write a number, and it groups a chain of comparisons from
// the right. So numbers and parentheses are handed to it as calls of two made-up
// functions, and its tree is then put right.
const (
	numberCall = "pipeproof_number"
	groupCall  = "pipeproof_group"
)

// maxExprDepth is GitHub's limit.
const maxExprDepth = 50

// exprToken matches a string, [*], the start of a call, a name or a number, and a parenthesis.
var exprToken = lazy.Regexp(`'[^']*'|\[\s*\*\s*\]|[A-Za-z_][\w-]*\s*\(|[\w.+-]+|\(`)

var plainInteger = lazy.Regexp(`^(0|[1-9]\d{0,8})$`)

func parseAsGitHub(source string) (Expr, error) {
	marked := exprToken().ReplaceAllStringFunc(source, markToken)
	tree, syntaxErr := actionlint.NewExprParser().Parse(actionlint.NewExprLexer(marked + " " + exprClose))
	if syntaxErr != nil {
		return nil, errors.New(syntaxErr.Message)
	}
	f := treeFixer{source: marked}
	tree = f.fix(tree, 1)
	return tree, f.err
}

func markToken(token string) string {
	// A dot may also start the name of a property.
	digits := strings.TrimPrefix(strings.TrimLeft(token, "+-"), ".")
	startsWithDigit := digits != "" && '0' <= digits[0] && digits[0] <= '9'
	switch {
	case plainInteger().MatchString(token):
		return token
	case token == "(":
		return " " + groupCall + "("
	case token[0] == '[':
		return ".*"
	case startsWithDigit, token == "NaN", strings.TrimLeft(token, "+-") == "Infinity":
		return numberCall + "('" + token + "')"
	}
	return token
}

// The parser puts names in lower case, but on Linux two variables may differ in case alone.
// So the token of env is made to hold env.NAME as it was written, for package eval.
var leadingProperty = lazy.Regexp(`^\w+\.[\w-]+`)

// A treeFixer keeps its first error.
type treeFixer struct {
	source string
	err    error
}

func (f *treeFixer) fix(node Expr, depth int) Expr {
	if depth > maxExprDepth {
		f.err = cmp.Or(f.err, fmt.Errorf("it is nested deeper than GitHub's limit of %d levels", maxExprDepth))
		return node
	}
	switch n := node.(type) {
	case *actionlint.ObjectDerefNode:
		if context, ok := n.Receiver.(*actionlint.VariableNode); ok && context.Name == "env" {
			context.Token().Value = leadingProperty().FindString(f.source[context.Token().Offset:])
		}
		n.Receiver = f.fix(n.Receiver, depth+1)
	case *actionlint.ArrayDerefNode:
		n.Receiver = f.fix(n.Receiver, depth+1)
	case *actionlint.IndexAccessNode:
		n.Operand, n.Index = f.fix(n.Operand, depth+1), f.fix(n.Index, depth+1)
	case *actionlint.NotOpNode:
		n.Operand = f.fix(n.Operand, depth+1)
	case *actionlint.LogicalOpNode:
		// GitHub counts a chain of one operator as one level.
		rightDepth := depth + 1
		if right, ok := n.Right.(*actionlint.LogicalOpNode); ok && right.Kind == n.Kind {
			rightDepth = depth
		}
		n.Left, n.Right = f.fix(n.Left, depth+1), f.fix(n.Right, rightDepth)
	case *actionlint.CompareOpNode:
		return f.regroup(n, depth)
	case *actionlint.FuncCallNode:
		return f.call(n, depth)
	}
	return node
}

func (f *treeFixer) call(n *actionlint.FuncCallNode, depth int) Expr {
	switch {
	case n.Callee == groupCall && len(n.Args) == 1:
		return f.fix(n.Args[0], depth)
	case n.Callee == groupCall:
		f.err = cmp.Or(f.err, errors.New("parentheses must hold one value"))
	case n.Callee == numberCall && len(n.Args) == 1:
		return f.number(strings.Trim(n.Args[0].Token().Value, "'"))
	}
	for i, arg := range n.Args {
		n.Args[i] = f.fix(arg, depth+1)
	}
	return n
}

func (f *treeFixer) number(text string) Expr {
	value := eval.Number(text)
	if math.IsNaN(value) && text != "NaN" {
		f.err = cmp.Or(f.err, fmt.Errorf("%q is not a number", text))
	}
	// Only the parser can make a node that has a token.
	node, _ := actionlint.NewExprParser().Parse(actionlint.NewExprLexer("0.0 " + exprClose))
	node.(*actionlint.FloatNode).Value, node.Token().Value = value, text
	return node
}

// regroup reads a chain of comparisons from the left, with < and > before == and !=.
func (f *treeFixer) regroup(first *actionlint.CompareOpNode, depth int) Expr {
	var operands []Expr
	var operators []actionlint.CompareOpNodeKind
	var rest Expr = first
	for n, ok := first, true; ok; n, ok = rest.(*actionlint.CompareOpNode) {
		operands, operators = append(operands, f.fix(n.Left, depth+1)), append(operators, n.Kind)
		rest = n.Right
	}
	operands = append(operands, f.fix(rest, depth+1))
	for len(operators) > 0 {
		i := max(0, slices.IndexFunc(operators, func(op actionlint.CompareOpNodeKind) bool { return !op.IsEqualityOp() }))
		operands[i] = &actionlint.CompareOpNode{Kind: operators[i], Left: operands[i], Right: operands[i+1]}
		operands, operators = slices.Delete(operands, i+1, i+2), slices.Delete(operators, i, i+1)
	}
	return operands[0]
}
