package eval

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rhysd/actionlint"
)

// maxText bounds what format and join build, since nested calls multiply.
const maxText = 10 << 20

var errTooLong = errors.New("the result is longer than 10 MiB")

type function struct {
	least, most int
	apply       func(s Scope, args []any) (any, error)
}

var functions = map[string]function{
	"always":     {0, 0, func(Scope, []any) (any, error) { return true, nil }},
	"success":    {0, 0, func(s Scope, _ []any) (any, error) { return s.Status.Success, nil }},
	"failure":    {0, 0, func(s Scope, _ []any) (any, error) { return s.Status.Failure, nil }},
	"cancelled":  {0, 0, func(s Scope, _ []any) (any, error) { return s.Status.Cancelled, nil }},
	"contains":   {2, 2, contains},
	"startswith": {2, 2, func(_ Scope, a []any) (any, error) { return testText(strings.HasPrefix, a), nil }},
	"endswith":   {2, 2, func(_ Scope, a []any) (any, error) { return testText(strings.HasSuffix, a), nil }},
	"format":     {1, math.MaxInt, format},
	"join":       {1, 2, join},
	"tojson":     {1, 1, func(_ Scope, a []any) (any, error) { return toJSON(a[0]) }},
	"fromjson":   {1, 1, func(_ Scope, a []any) (any, error) { return FromJSON(Text(a[0])) }},
	"hashfiles":  {1, math.MaxInt, hashFiles},
}

func (s Scope) call(n *actionlint.FuncCallNode) (any, error) {
	name := strings.ToLower(n.Callee)
	if name == "case" {
		return s.firstCase(n.Args)
	}
	fn, known := functions[name]
	if !known {
		return nil, fmt.Errorf("there is no function %s", n.Callee)
	}
	if len(n.Args) < fn.least || len(n.Args) > fn.most {
		return nil, fmt.Errorf("%s cannot take %d arguments", n.Callee, len(n.Args))
	}
	args, err := s.values(n.Args)
	if err != nil {
		return nil, err
	}
	value, err := fn.apply(s, args)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", n.Callee, err)
	}
	return value, nil
}

// firstCase computes only the branch that is taken.
func (s Scope) firstCase(args []actionlint.ExprNode) (any, error) {
	if len(args) < 3 || len(args)%2 == 0 {
		return nil, errors.New("case takes pairs of a condition and a value, then a default")
	}
	for ; len(args) > 1; args = args[2:] {
		condition, err := s.Value(args[0])
		if err != nil {
			return nil, err
		}
		holds, isBool := condition.(bool)
		if !isBool {
			return nil, errors.New("each condition of case must be true or false")
		}
		if holds {
			return s.Value(args[1])
		}
	}
	return s.Value(args[0])
}

func contains(_ Scope, args []any) (any, error) {
	if list, ok := args[0].([]any); ok {
		return slices.ContainsFunc(list, func(item any) bool { return Equal(item, args[1]) }), nil
	}
	return testText(strings.Contains, args), nil
}

func testText(test func(text, part string) bool, args []any) bool {
	return isPrimitive(args[0]) && isPrimitive(args[1]) && test(upper(Text(args[0])), upper(Text(args[1])))
}

func format(_ Scope, args []any) (any, error) {
	var out strings.Builder
	for rest := Text(args[0]); rest != ""; {
		switch {
		case out.Len() > maxText:
			return nil, errTooLong
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}"):
			out.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] == '{' || rest[0] == '}':
			digits, after, closed := strings.Cut(rest[1:], "}")
			i, err := strconv.Atoi(digits)
			if rest[0] == '}' || !closed || err != nil || i < 0 || i >= len(args)-1 {
				return nil, fmt.Errorf("%q has a brace that names no argument", Text(args[0]))
			}
			out.WriteString(Text(args[i+1]))
			rest = after
		default:
			out.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	return out.String(), nil
}

func join(_ Scope, args []any) (any, error) {
	list, ok := args[0].([]any)
	if isPrimitive(args[0]) {
		return Text(args[0]), nil
	} else if !ok {
		return "", nil
	}
	separator := ","
	if len(args) > 1 && isPrimitive(args[1]) {
		separator = Text(args[1])
	}
	if len(list)*len(separator) > maxText {
		return nil, errTooLong
	}
	return strings.Join(texts(list), separator), nil
}

func toJSON(value any) (any, error) {
	text, err := ToJSON(value)
	if len(text) > maxText {
		return nil, errTooLong
	}
	return text, err
}

func hashFiles(s Scope, args []any) (any, error) {
	if s.HashFiles == nil {
		return nil, errors.New("it can be used only in a step")
	}
	return s.HashFiles(texts(args))
}

func texts(values []any) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = Text(value)
	}
	return out
}
