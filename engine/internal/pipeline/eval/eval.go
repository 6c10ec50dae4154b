// Package eval computes the value of a workflow expression as GitHub does.
package eval

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/rhysd/actionlint"
)

// Scope is what an expression can see.
type Scope struct {
	// Contexts holds github, env, matrix and the rest.
	Contexts *Object
	// Status answers success(), failure() and cancelled().
	Status Status
	// HashFiles answers hashFiles(). It is nil where no workspace exists.
	HashFiles func(patterns []string) (string, error)
	// Read, when set, sees each text or missing value that is looked up by a
	// dotted path, and returns the value to use.
	Read func(path string, value any) any
}

// Status is the state of what came before a step or job. A skipped dependency
// leaves every field false.
type Status struct {
	Success, Failure, Cancelled bool
}

// Func is a context whose keys are not known in advance, such as secrets.
type Func func(key string) any

// MarshalJSON shows no keys.
func (Func) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }

// filtered is the result of `.*`. A look-up on it applies to each item.
type filtered []any

// Value computes an expression.
func (s Scope) Value(node actionlint.ExprNode) (any, error) {
	value, err := s.value(node)
	if items, ok := value.(filtered); ok {
		value = []any(items)
	}
	_, isText := value.(string)
	isTextOrMissing := isText || value == nil
	if s.Read != nil && isTextOrMissing {
		if path := pathOf(node); strings.Contains(path, ".") {
			value = s.Read(path, value)
		}
	}
	return value, err
}

// pathOf writes a chain of look-ups in lower case. It is "" for any other expression.
func pathOf(node actionlint.ExprNode) string {
	var receiver actionlint.ExprNode
	var key string
	switch n := node.(type) {
	case *actionlint.VariableNode:
		return strings.ToLower(n.Name)
	case *actionlint.ObjectDerefNode:
		receiver, key = n.Receiver, n.Property
	case *actionlint.IndexAccessNode:
		if literal, ok := n.Index.(*actionlint.StringNode); ok {
			receiver, key = n.Operand, literal.Value
		}
	}
	if receiver != nil {
		if path := pathOf(receiver); path != "" {
			return path + "." + strings.ToLower(key)
		}
	}
	return ""
}

// Holds computes an `if`. Without a status function it also needs success().
func (s Scope) Holds(node actionlint.ExprNode) (bool, error) {
	if node == nil {
		return s.Status.Success, nil
	}
	if !s.Status.Success && !callsStatus(node) {
		return false, nil
	}
	value, err := s.Value(node)
	return Truthy(value), err
}

func callsStatus(node actionlint.ExprNode) (found bool) {
	actionlint.VisitExprNode(node, func(n, _ actionlint.ExprNode, _ bool) {
		if call, ok := n.(*actionlint.FuncCallNode); ok {
			switch strings.ToLower(call.Callee) {
			case "always", "success", "failure", "cancelled":
				found = true
			}
		}
	})
	return found
}

func (s Scope) value(node actionlint.ExprNode) (any, error) {
	switch n := node.(type) {
	case *actionlint.NullNode:
		return nil, nil
	case *actionlint.BoolNode:
		return n.Value, nil
	case *actionlint.IntNode:
		return float64(n.Value), nil
	case *actionlint.FloatNode:
		return n.Value, nil
	case *actionlint.StringNode:
		return n.Value, nil
	case *actionlint.VariableNode:
		return s.Contexts.Get(n.Name), nil
	case *actionlint.ObjectDerefNode:
		receiver, err := s.value(n.Receiver)
		return index(receiver, propertyAsWritten(n)), err
	case *actionlint.ArrayDerefNode:
		receiver, err := s.value(n.Receiver)
		return items(receiver), err
	case *actionlint.IndexAccessNode:
		receiver, err := s.value(n.Operand)
		if err != nil {
			return nil, err
		}
		key, err := s.Value(n.Index)
		return index(receiver, key), err
	case *actionlint.NotOpNode:
		operand, err := s.Value(n.Operand)
		return !Truthy(operand), err
	case *actionlint.LogicalOpNode:
		left, err := s.Value(n.Left)
		if err != nil || Truthy(left) == (n.Kind == actionlint.LogicalOpNodeKindOr) {
			return left, err
		}
		return s.Value(n.Right)
	case *actionlint.CompareOpNode:
		operands, err := s.values([]actionlint.ExprNode{n.Left, n.Right})
		if err != nil {
			return nil, err
		}
		return compare(n.Kind, operands[0], operands[1]), nil
	case *actionlint.FuncCallNode:
		return s.call(n)
	default:
		return nil, fmt.Errorf("unknown kind of expression %T", node)
	}
}

func (s Scope) values(nodes []actionlint.ExprNode) ([]any, error) {
	values := make([]any, len(nodes))
	for i, node := range nodes {
		var err error
		if values[i], err = s.Value(node); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// propertyAsWritten restores the case of NAME in env.NAME, which the parsing keeps in env's token.
func propertyAsWritten(n *actionlint.ObjectDerefNode) string {
	if context, ok := n.Receiver.(*actionlint.VariableNode); ok {
		if _, written, kept := strings.Cut(context.Token().Value, "."); kept {
			return written
		}
	}
	return n.Property
}

func index(receiver, key any) any {
	switch r := receiver.(type) {
	case *Object:
		if isPrimitive(key) {
			return r.Get(Text(key))
		}
	case Func:
		return r(Text(key))
	case []any:
		if i := math.Floor(Number(key)); i >= 0 && i < float64(len(r)) {
			return r[int(i)]
		}
	case filtered:
		found := filtered{}
		for _, item := range r {
			if value := index(item, key); value != nil {
				found = append(found, value)
			}
		}
		return found
	}
	return nil
}

func items(receiver any) filtered {
	found := filtered{}
	switch r := receiver.(type) {
	case *Object:
		for _, value := range r.All {
			found = append(found, value)
		}
	case []any:
		found = append(found, r...)
	case filtered:
		for _, item := range r {
			found = append(found, items(item)...)
		}
	}
	return found
}

func compare(op actionlint.CompareOpNodeKind, left, right any) bool {
	order, ordered := orderOf(left, right)
	switch op {
	case actionlint.CompareOpNodeKindLess:
		return ordered && order < 0
	case actionlint.CompareOpNodeKindLessEq:
		return ordered && order <= 0
	case actionlint.CompareOpNodeKindGreater:
		return ordered && order > 0
	case actionlint.CompareOpNodeKindGreaterEq:
		return ordered && order >= 0
	case actionlint.CompareOpNodeKindEq:
		return ordered && order == 0
	default:
		return !ordered || order != 0
	}
}

// Equal is the == operator.
func Equal(left, right any) bool { return compare(actionlint.CompareOpNodeKindEq, left, right) }

// orderOf compares two strings without regard to case, an object or an array only
// with itself, and everything else as numbers.
func orderOf(left, right any) (order int, ordered bool) {
	switch l := left.(type) {
	case string:
		if r, ok := right.(string); ok {
			return strings.Compare(upper(l), upper(r)), true
		}
	case *Object:
		r, ok := right.(*Object)
		return 0, ok && l == r
	case []any:
		r, ok := right.([]any)
		return 0, ok && len(l) > 0 && len(l) == len(r) && &l[0] == &r[0]
	}
	l, r := Number(left), Number(right)
	return cmp.Compare(l, r), !math.IsNaN(l) && !math.IsNaN(r)
}

// upper leaves the dotless ı alone, as GitHub does, so that it does not equal i.
func upper(text string) string {
	return strings.Map(func(r rune) rune {
		if r == 'ı' {
			return r
		}
		return unicode.ToUpper(r)
	}, text)
}

func isPrimitive(value any) bool {
	switch value.(type) {
	case []any, *Object, Func:
		return false
	}
	return true
}
