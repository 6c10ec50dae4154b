package playwright

import (
	"fmt"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

type reader struct {
	spec   *Spec
	cursor *sitter.TreeCursor
}

// context is what surrounds a node.
type context struct {
	test                       string
	conditional, looped, async bool
}

func (r *reader) text(n *sitter.Node) string {
	if n == nil {
		return ""
	}
	return r.spec.File.Text[n.StartByte():n.EndByte()]
}

func (r *reader) fail(n *sitter.Node, reason string) {
	if r.spec.Err == nil {
		r.spec.Err = &pipeline.Error{Path: r.spec.File.Path, Line: r.spec.File.PosOf(int(n.StartByte())).Line, Reason: reason}
	}
}

// walk visits the node under the cursor. The two grammars' names do not clash, so one switch serves both.
func (r *reader) walk(in context, parent string, depth int) {
	n := r.cursor.Node()
	if !n.IsNamed() {
		return
	}
	if depth > maxDepth {
		r.fail(n, fmt.Sprintf("the code is nested deeper than the limit of %d levels", maxDepth))
		return
	}
	kind := n.Kind()
	switch kind {
	case "ERROR":
		// The grammars lag behind their languages, mostly in types. Only an error that may hide a call matters.
		if strings.Contains(r.text(n), "(") && strings.Contains(r.text(n), "\n") {
			r.fail(n, "the code here cannot be parsed")
		}
	case "if_statement", "ternary_expression", "conditional_expression", "switch_statement", "catch_clause", "except_clause":
		in.conditional = true
	case "for_statement", "for_in_statement", "while_statement", "do_statement":
		in.looped = true
	case "arrow_function", "function_expression", "function_declaration", "method_definition":
		in.looped, in.async = false, strings.HasPrefix(r.text(n), "async")
	case "function_definition":
		in.test, in.looped, in.async = r.text(n.ChildByFieldName("name")), false, strings.HasPrefix(r.text(n), "async")
	case "decorated_definition":
		if definition := n.ChildByFieldName("definition"); definition != nil {
			in.test = r.text(definition.ChildByFieldName("name"))
		}
	case "attribute":
		if parent == "decorator" {
			r.add(n, n, in)
		}
	case "call", "call_expression":
		call := r.add(n, n.ChildByFieldName("function"), in)
		call.Dropped = parent == "expression_statement"
		if r.arguments(call, n.ChildByFieldName("arguments")); call.Declares() {
			in.test, call.Test = call.Args[0].Text, call.Args[0].Text
		}
	}
	if !r.cursor.GotoFirstChild() {
		return
	}
	for more := true; more; more = r.cursor.GotoNextSibling() {
		r.walk(in, kind, depth+1)
	}
	r.cursor.GotoParent()
}

// Declares reports whether the call defines a test or a group of them: it has a title and a body.
func (c *Call) Declares() bool {
	root, _, _ := strings.Cut(c.Callee, ".")
	isTest := root == "it" || root == "describe" || strings.HasSuffix(strings.ToLower(root), "test")
	return isTest && c.Method() != "step" && len(c.Args) > 1 && c.Args[0].IsString && c.Args[len(c.Args)-1].IsFunction
}

func (r *reader) add(n, callee *sitter.Node, in context) *Call {
	call := &Call{
		Callee: r.callee(callee, 0), Test: in.test, Conditional: in.conditional, Looped: in.looped, Async: in.async,
		file: r.spec.File, start: int(n.StartByte()), method: int(n.StartByte()),
	}
	if callee != nil {
		call.method = max(call.start, int(callee.EndByte())-len(call.Method()))
	}
	r.spec.Calls = append(r.spec.Calls, call)
	return call
}

// maxChain is how many links of a chain of calls go into a callee's name.
const maxChain = 12

func (r *reader) callee(n *sitter.Node, links int) string {
	if n == nil || links > maxChain {
		return "?"
	}
	switch n.Kind() {
	case "identifier", "this":
		return r.text(n)
	case "member_expression":
		return r.callee(n.ChildByFieldName("object"), links+1) + "." + r.text(n.ChildByFieldName("property"))
	case "attribute":
		return r.callee(n.ChildByFieldName("object"), links+1) + "." + r.text(n.ChildByFieldName("attribute"))
	case "call", "call_expression":
		return r.callee(n.ChildByFieldName("function"), links+1) + "()"
	default:
		return "?"
	}
}

func (r *reader) arguments(call *Call, list *sitter.Node) {
	if list == nil {
		return
	}
	// No rule looks past the third.
	for i := uint(0); i < list.NamedChildCount() && len(call.Args) < 3; i++ {
		n := list.NamedChild(i)
		if value := n.ChildByFieldName("value"); value != nil && n.Kind() == "keyword_argument" {
			n = value
		}
		arg := Arg{Text: r.text(n)}
		switch n.Kind() {
		case "comment":
			continue
		case "string", "template_string":
			arg.IsString = true
			arg.Text, _, _ = strings.Cut(strings.Trim(strings.TrimLeft(arg.Text, "fr"), "'\"`"), "${")
		case "arrow_function", "function_expression", "lambda":
			arg.IsFunction = true
		}
		call.Args = append(call.Args, arg)
	}
}
