package flow

import (
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// field judges what lies below an expression, at any of some paths. A property is followed into
// each branch of a choice, and a computed index stands for each key that it can be.
func (s Scope) field(expr pipeline.Expr, paths [][]string) Value {
	var all choices
	switch e := expr.(type) {
	case *actionlint.VariableNode:
		for _, path := range paths {
			all.add(s.context(e.Name, path))
		}
		return all.result()
	case *actionlint.ObjectDerefNode:
		return s.field(e.Receiver, below([]string{e.Property}, paths))
	case *actionlint.ArrayDerefNode:
		return s.field(e.Receiver, below([]string{"*"}, paths))
	case *actionlint.IndexAccessNode:
		keys := s.eval(e.Index).Texts
		isPosition := slices.ContainsFunc(keys, func(key string) bool { return strings.Trim(key, "0123456789") == "" })
		_, isWrittenOut := e.Index.(*actionlint.StringNode)
		isKnownName := keys != nil && !isPosition && len(keys)*len(paths) <= maxTexts
		if !isWrittenOut && !isKnownName {
			keys = []string{"*"}
		}
		return s.field(e.Operand, below(keys, paths))
	}
	if branches := branchesOf(expr); branches != nil {
		for _, branch := range branches {
			all.add(s.field(branch, paths))
		}
		return all.result()
	}
	// A field of something computed, such as fromJSON(...).name.
	v := s.eval(expr).changed()
	for _, path := range paths {
		if field := strings.Join(path, "."); strings.HasSuffix(field, "head.sha") || strings.HasSuffix(field, "head.ref") {
			v = worse(v, pullField(field))
		}
	}
	return v
}

// below puts each key before each path.
func below(keys []string, paths [][]string) (longer [][]string) {
	for _, key := range keys {
		for _, path := range paths {
			longer = append(longer, append([]string{strings.ToLower(key)}, path...))
		}
	}
	return longer
}

// branchesOf returns the expressions that a choice can come out as, or nil for what is no choice.
func branchesOf(expr pipeline.Expr) (branches []pipeline.Expr) {
	switch e := expr.(type) {
	case *actionlint.LogicalOpNode:
		// The left of && comes out only when it is falsy, and so holds no text.
		if e.Kind == actionlint.LogicalOpNodeKindAnd {
			return []pipeline.Expr{e.Right}
		}
		return []pipeline.Expr{e.Left, e.Right}
	case *actionlint.FuncCallNode:
		for i, arg := range e.Args {
			if isResult := i%2 == 1 || i == len(e.Args)-1; isResult && strings.EqualFold(e.Callee, "case") {
				branches = append(branches, arg)
			}
		}
	}
	return branches
}
