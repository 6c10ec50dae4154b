package runner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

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
	// event, when set, tells the made-up values, which inventions lists as they are used.
	event      *event
	inventions []invention
}

// scopeFor tells the hook where each value is read, and collects the made-up ones outside conditions.
func (x *expander) scopeFor(place Read) eval.Scope {
	scope := x.scope
	scope.Read = func(path string, value any) any {
		if x.event != nil && !place.Condition {
			if made, ok := x.event.invented(path, value); ok {
				x.inventions = append(x.inventions, made)
			}
		}
		if x.read == nil {
			return value
		}
		place.Path, place.Value = path, value
		return x.read(place)
	}
	return scope
}

// isInsert recognises the key ${{ insert }}, whose value is a mapping to merge in.
func isInsert(key *pipeline.Node) bool {
	segments := key.Segments()
	return key.HasExpr() && len(segments) == 1 && strings.EqualFold(segments[0].Text, "insert")
}

func (x *expander) value(node *pipeline.Node) any {
	switch {
	case node.Is(pipeline.Map):
		object := &eval.Object{}
		for _, pair := range node.Pairs() {
			if isInsert(pair.Key) {
				inserted, _ := x.value(pair.Value).(*eval.Object)
				object = object.With(inserted)
			} else {
				object.Set(x.text(pair.Key), x.value(pair.Value))
			}
		}
		return object
	case node.Is(pipeline.List):
		list := []any{}
		for _, item := range node.Items() {
			value := x.value(item)
			// An expression that gives a list adds its items.
			if items, isList := value.([]any); isList && item.HasExpr() {
				list = append(list, items...)
			} else {
				list = append(list, value)
			}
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
	before := len(x.inventions)
	value, err := x.scopeFor(Read{At: node.PosAt(segment.Start)}).Value(segment.Expr)
	// A workflow that writes `vars.X || 'default'` is meant to work without the variable.
	if fallback, ok := segment.Expr.(*actionlint.LogicalOpNode); ok && fallback.Kind == actionlint.LogicalOpNodeKindOr && eval.Text(value) != "" {
		x.inventions = append(x.inventions[:before], slices.DeleteFunc(x.inventions[before:], func(i invention) bool { return i.isEmpty })...)
	}
	if text, ok := value.(string); ok {
		x.size += len(text)
		if x.size > maxExpanded {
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
	holds, err := x.scopeFor(Read{At: condition.Pos, Condition: true}).Holds(expr)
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
	return &expander{scope: scope, err: x.err, event: x.event, inventions: slices.Clone(x.inventions)}
}
