package flow

import (
	"strconv"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Scope is what expressions can see at one point of a job. It never changes.
type Scope struct {
	job    *Job
	inputs values
	env    *binding
	// steps holds the outputs of earlier steps, by id.
	steps *binding
	// matrix is nil where there is none, and while the matrix itself is judged.
	matrix *pipeline.Node
}

// values are named in lower case. A star stands for any other name.
type values map[string]Value

func (v values) get(path []string) Value {
	if len(path) == 0 || path[0] == "*" {
		var all choices
		for _, name := range sortedKeys(v) {
			all.add(v[name])
		}
		return all.result().changed()
	}
	for _, name := range []string{path[0], "*"} {
		if value, ok := v[name]; ok {
			return value
		}
	}
	return opaque
}

// binding is a list of names in which a later entry hides an earlier one.
type binding struct {
	name    string
	value   Value
	outputs values
	earlier *binding
}

func (b *binding) find(name string) *binding {
	for b != nil && !strings.EqualFold(b.name, name) {
		b = b.earlier
	}
	return b
}

// Env returns an environment variable, and whether the pipeline sets it.
func (s Scope) Env(name string) (Value, bool) {
	if b := s.env.find(name); b != nil {
		return b.value, true
	}
	return s.available(RunnerVariable(name)), false
}

// withEnv adds an `env` mapping. Its values cannot see each other, except on GitLab.
func (s Scope) withEnv(env *pipeline.Node) Scope {
	inner := s
	for _, pair := range env.Pairs() {
		value := s.Value(pair.Value)
		if s.job.Workflow.Platform == pipeline.GitLab {
			value = inner.Expand(pair.Value.Text())
		}
		inner.env = &binding{name: pair.Key.Value, value: value.through(pair.Key, 0, "env."+pair.Key.Value), earlier: inner.env}
	}
	return inner
}

// Expand judges text in which GitLab replaces each $NAME and ${NAME}.
func (s Scope) Expand(text string) Value {
	v := literal("")
	for {
		before, rest, found := strings.Cut(text, "$")
		v = concat(v, literal(before))
		if !found {
			return v
		}
		rest, braced := strings.CutPrefix(rest, "{")
		text = strings.TrimLeftFunc(rest, isNameRune)
		variable, _ := s.Env(rest[:len(rest)-len(text)])
		v = concat(v, variable)
		if braced {
			text = strings.TrimPrefix(text, "}")
		}
	}
}

func isNameRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// Value judges a node with its expressions filled in. A list or mapping is any of the scalars in it.
func (s Scope) Value(node *pipeline.Node) Value {
	if node.Is(pipeline.List) || node.Is(pipeline.Map) {
		var all choices
		node.Walk(func(n *pipeline.Node) {
			if n.IsScalar() {
				all.add(s.Value(n))
			}
		})
		return all.result()
	}
	if !node.HasExpr() {
		return literal(node.Text())
	}
	v := literal("")
	for _, segment := range node.Segments() {
		v = concat(v, s.Segment(node, segment))
	}
	return v
}

// Segment judges one segment of a node.
func (s Scope) Segment(node *pipeline.Node, segment pipeline.Segment) Value {
	if segment.Expr == nil {
		return literal(segment.Text)
	}
	v := s.eval(segment.Expr)
	if v.last == nil {
		v = v.through(node, segment.Start, v.Origin)
	}
	return v
}

func (s Scope) eval(expr pipeline.Expr) Value {
	if branches := branchesOf(expr); branches != nil {
		var all choices
		for _, branch := range branches {
			all.add(s.eval(branch))
		}
		return all.result()
	}
	switch e := expr.(type) {
	case *actionlint.StringNode:
		return literal(e.Value)
	case *actionlint.IntNode:
		return literal(strconv.Itoa(e.Value))
	case *actionlint.BoolNode:
		return literal(strconv.FormatBool(e.Value))
	case *actionlint.NullNode:
		return literal("")
	case *actionlint.FloatNode, *actionlint.NotOpNode, *actionlint.CompareOpNode:
		return Value{}
	case *actionlint.FuncCallNode:
		return s.call(e)
	}
	return s.field(expr, [][]string{nil})
}

func (s Scope) call(e *actionlint.FuncCallNode) Value {
	var result choices
	switch strings.ToLower(e.Callee) {
	case "format":
		return s.format(e.Args)
	case "join", "tojson", "fromjson":
		for _, arg := range e.Args {
			result.add(s.eval(arg))
		}
		return result.result().changed()
	default:
		return Value{} // a boolean or a hash
	}
}

func (s Scope) format(args []pipeline.Expr) Value {
	v := Value{}
	for _, arg := range args {
		v = worse(v, s.eval(arg))
	}
	if len(args) > 0 {
		if pattern, ok := args[0].(*actionlint.StringNode); ok {
			v = pullRef(pattern.Value, v)
		}
	}
	return v
}

// pullRef marks a pull request's number as its code, when the text around it makes it a ref.
func pullRef(around string, v Value) Value {
	endsLikePullRef := strings.Contains(around, "/head") || strings.Contains(around, "/merge")
	if strings.Contains(around, "pull/") && endsLikePullRef {
		v.Marks |= ForkBranch
	}
	return v
}

// pullField judges a field of a pull request that was fetched while the job ran.
func pullField(field string) Value {
	if strings.HasSuffix(strings.ToLower(field), "ref") || strings.HasSuffix(field, "RefName") {
		v := outsiderBranch
		v.Origin = "the pull request's branch name"
		return v
	}
	return Value{Marks: ForkBranch, Origin: "the pull request's latest commit"}
}

// Access splits a chain such as a.b['c'][0] into its root and its path in lower
// case. A star stands for a filter, a number or a computed index.
func Access(expr pipeline.Expr) (root pipeline.Expr, path []string) {
	switch e := expr.(type) {
	case *actionlint.ObjectDerefNode:
		root, path = Access(e.Receiver)
		return root, append(path, e.Property)
	case *actionlint.ArrayDerefNode:
		root, path = Access(e.Receiver)
		return root, append(path, "*")
	case *actionlint.IndexAccessNode:
		root, path = Access(e.Operand)
		if key, ok := e.Index.(*actionlint.StringNode); ok {
			return root, append(path, strings.ToLower(key.Value))
		}
		return root, append(path, "*")
	default:
		return expr, nil
	}
}

// Name returns the dotted name that an expression reads, such as "github.actor", or "".
func Name(expr pipeline.Expr) string {
	root, path := Access(expr)
	variable, ok := root.(*actionlint.VariableNode)
	if !ok {
		return ""
	}
	if len(path) == 0 {
		return variable.Name
	}
	return variable.Name + "." + strings.Join(path, ".")
}

// Walk visits an expression and all inside it. Of a chain such as a.b.c, only the whole is visited.
func Walk(expr pipeline.Expr, visit func(pipeline.Expr)) {
	if expr == nil {
		return
	}
	actionlint.VisitExprNode(expr, func(node, parent actionlint.ExprNode, entering bool) {
		_, called := node.(*actionlint.FuncCallNode)
		switch p := parent.(type) {
		case *actionlint.ObjectDerefNode, *actionlint.ArrayDerefNode:
			entering = entering && called
		case *actionlint.IndexAccessNode:
			entering = entering && (called || p.Operand != node)
		}
		if entering {
			visit(node)
		}
	})
}

// Names returns all that the expressions in and below a node read.
func Names(node *pipeline.Node) []string {
	var names []string
	node.Walk(func(n *pipeline.Node) {
		for _, segment := range n.Segments() {
			names = append(names, NamesIn(segment.Expr)...)
		}
	})
	return names
}

// NamesIn returns all that an expression reads.
func NamesIn(expr pipeline.Expr) []string {
	var names []string
	Walk(expr, func(e pipeline.Expr) {
		if name := Name(e); name != "" {
			names = append(names, name)
		}
	})
	return names
}
