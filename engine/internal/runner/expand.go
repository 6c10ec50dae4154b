package runner

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// An expander fills in expressions. It keeps its first error, so that a caller
// can read several values and check once.
type expander struct {
	scope eval.Scope
	err   error
	size  int
	// read, when set, is the job's Value hook.
	read func(Read) any
}

// scopeAt tells the hook where each value is read.
func (x *expander) scopeAt(at pipeline.Pos, condition bool) eval.Scope {
	scope := x.scope
	if x.read != nil {
		scope.Read = func(path string, value any) any {
			return x.read(Read{Path: path, Value: value, At: at, Condition: condition})
		}
	}
	return scope
}

func (x *expander) value(node *pipeline.Node) any {
	switch {
	case node.Is(pipeline.Map):
		object := &eval.Object{}
		for _, pair := range node.Pairs() {
			object.Set(x.text(pair.Key), x.value(pair.Value))
		}
		return object
	case node.Is(pipeline.List):
		list := []any{}
		for _, item := range node.Items() {
			list = append(list, x.value(item))
		}
		return list
	case !node.HasExpr():
		return node.Any()
	case len(node.Segments()) == 1:
		return x.segment(node, node.Segments()[0])
	}
	var text strings.Builder
	for _, segment := range node.Segments() {
		text.WriteString(eval.Text(x.segment(node, segment)))
	}
	return text.String()
}

func (x *expander) segment(node *pipeline.Node, segment pipeline.Segment) any {
	if segment.Expr == nil {
		x.fail(node, segment.Err)
		return segment.Text
	}
	value, err := x.scopeAt(node.PosAt(segment.Start), false).Value(segment.Expr)
	if text, ok := value.(string); ok {
		if x.size += len(text); x.size > maxExpanded {
			value, err = "", errors.New("its expressions come to more than 16 MiB of text")
		}
	}
	x.fail(node, err)
	return value
}

// maxExpanded bounds the text that one expander makes, since a template can repeat a large value.
const maxExpanded = 16 << 20

func (x *expander) text(node *pipeline.Node) string { return eval.Text(x.value(node)) }

func (x *expander) flag(node *pipeline.Node) bool { return strings.EqualFold(x.text(node), "true") }

// texts expands a mapping of strings, such as env or with.
func (x *expander) texts(node *pipeline.Node) *eval.Object {
	object, _ := x.value(node).(*eval.Object)
	texts := &eval.Object{}
	for key, value := range object.All {
		texts.Set(key, eval.Text(value))
	}
	return texts
}

func (x *expander) holds(condition *pipeline.Node) bool {
	if condition == nil {
		return x.scope.Status.Success
	}
	expr, err := pipeline.ParseIf(condition.Text())
	x.fail(condition, err)
	holds, err := x.scopeAt(condition.Pos, true).Holds(expr)
	x.fail(condition, err)
	return holds
}

func (x *expander) fail(node *pipeline.Node, err error) {
	if err != nil && x.err == nil {
		x.err = running.Failure(fmt.Sprintf("line %d: %v", node.Line, err))
	}
}

// with returns an expander that also sees these contexts, given as names and values.
func (x *expander) with(pairs ...any) *expander {
	scope := x.scope
	scope.Contexts = scope.Contexts.With(eval.ObjectOf(pairs...))
	return &expander{scope: scope, err: x.err}
}
