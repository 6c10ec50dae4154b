package flow

import (
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Condition parses an `if`. It is nil when there is none, or when it cannot be read.
func Condition(node *pipeline.Node) pipeline.Expr {
	if segments := node.Segments(); len(segments) == 1 {
		return segments[0].Expr
	}
	expr, _ := pipeline.ParseIf(node.Text()) // the reader has reported it
	return expr
}

// RunsAfterFailure reports whether a condition lifts the implied success().
func RunsAfterFailure(condition pipeline.Expr) bool {
	found := false
	Walk(condition, func(e pipeline.Expr) {
		if call, ok := e.(*actionlint.FuncCallNode); ok {
			found = found || slices.Contains([]string{"always", "failure", "cancelled"}, strings.ToLower(call.Callee))
		}
	})
	return found
}

type truth int8

const (
	no truth = iota - 1
	maybe
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// visitor is someone who tries to get an outsider's work past a condition. The
// gate says what help they have: none when Open, a label when Labelled, a
// maintainer who fires the event when Approved. When Closed, the work is the project's own.
type visitor struct {
	event string
	gate  Gate
}

func (v visitor) truth(expr pipeline.Expr) truth {
	switch e := expr.(type) {
	case *actionlint.BoolNode:
		return truthOf(e.Value)
	case *actionlint.NotOpNode:
		return -v.truth(e.Operand)
	case *actionlint.LogicalOpNode:
		if e.Kind == actionlint.LogicalOpNodeKindAnd {
			return min(v.truth(e.Left), v.truth(e.Right))
		}
		return max(v.truth(e.Left), v.truth(e.Right))
	case *actionlint.CompareOpNode:
		equal := v.equal(e.Left, e.Right)
		if equal == maybe {
			equal = v.equal(e.Right, e.Left)
		}
		switch e.Kind {
		case actionlint.CompareOpNodeKindEq:
			return equal
		case actionlint.CompareOpNodeKindNotEq:
			return -equal
		}
	case *actionlint.FuncCallNode:
		return v.called(e)
	default:
		return v.flag(Name(expr))
	}
	return maybe
}

func (v visitor) flag(name string) truth {
	switch {
	case v.gate == Closed:
		return maybe
	case name == "github.event.pull_request.merged":
		return no
	case strings.HasSuffix(name, "head.repo.fork"), strings.HasSuffix(name, "head_repository.fork"):
		return yes
	default:
		return maybe
	}
}

func (v visitor) equal(left, right pipeline.Expr) truth {
	name := Name(left)
	text, isText := right.(*actionlint.StringNode)
	if boolean, ok := right.(*actionlint.BoolNode); ok {
		return v.truth(left) * truthOf(boolean.Value)
	}
	switch {
	case name == "github.event_name" && isText && v.event != anyEvent:
		return truthOf(strings.EqualFold(text.Value, v.event))
	case v.gate == Closed || name == "":
		return maybe
	case v.isOutsiders(name) && isText:
		return v.matches(name, text.Value)
	case v.isOutsiders(name) && namesProject(Name(right)):
		return no
	case name == "github.event.workflow_run.event" && isText && !slices.Contains(pullEvents, text.Value):
		return no
	case v.gate > Approved && isText && (name == "github.event.label.name" || name == "github.event.action" && !openToOutsiders(text.Value)):
		return no
	default:
		return maybe
	}
}

// matches says whether an outsider's identity can be one that the condition spells out.
func (v visitor) matches(name, spelled string) truth {
	spelled = strings.ToUpper(spelled)
	namesStrangers := strings.Contains(spelled, "NONE") || strings.Contains(spelled, "FIRST_TIME")
	admitsStrangers := strings.HasSuffix(name, "association") && namesStrangers
	if spelled == "" || admitsStrangers {
		return maybe
	}
	return no
}

func (v visitor) called(call *actionlint.FuncCallNode) truth {
	if len(call.Args) != 2 || v.gate == Closed {
		return maybe
	}
	haystack, needle := call.Args[0], v.identity(call.Args[1])
	if inner, ok := haystack.(*actionlint.FuncCallNode); ok && len(inner.Args) > 0 {
		haystack = inner.Args[0]
	}
	list, spelled := haystack.(*actionlint.StringNode)
	switch {
	case !strings.EqualFold(call.Callee, "contains"):
		return maybe
	case v.gate == Open && strings.Contains(Name(haystack), ".labels"):
		return no
	case v.gate > Approved && Name(haystack) == "github.event.label.name":
		return no
	case spelled && v.isOutsiders(needle):
		return v.matches(needle, list.Value)
	case strings.HasPrefix(Name(haystack), "vars.") && v.isOutsiders(needle):
		return no
	default:
		return maybe
	}
}

// identity names the field in an expression such as `comment.author_association || issue.author_association`.
// The first that the event has decides.
func (v visitor) identity(expr pipeline.Expr) string {
	or, ok := expr.(*actionlint.LogicalOpNode)
	if !ok || or.Kind != actionlint.LogicalOpNodeKindOr {
		return Name(expr)
	}
	name := v.identity(or.Left)
	object, _, _ := strings.Cut(strings.TrimPrefix(name, "github.event."), ".")
	if events := payloads[object].events; events != nil && !slices.Contains(events, v.event) {
		return v.identity(or.Right)
	}
	return name
}

// isOutsiders reports whether a field identifies the outsider, or their fork.
func (v visitor) isOutsiders(name string) bool {
	field := strings.TrimPrefix(name, "github.event.")
	switch field {
	case "github.actor", "github.actor_id", "github.triggering_actor", "sender.login", "sender.id",
		"comment.user.login", "comment.user.id", "comment.author_association", "review.user.login", "review.author_association":
		return v.gate > Approved
	case "pull_request.user.login", "pull_request.user.id", "pull_request.author_association",
		"issue.user.login", "issue.author_association", "discussion.user.login", "discussion.author_association",
		"workflow_run.actor.login", "workflow_run.triggering_actor.login":
		return true
	}
	return strings.HasPrefix(field, "pull_request.head.repo.") || strings.HasPrefix(field, "workflow_run.head_repository.")
}

func namesProject(name string) bool {
	return strings.HasPrefix(name, "github.repository") || strings.HasPrefix(name, "github.event.repository.") ||
		strings.Contains(name, ".base.repo.") || strings.HasPrefix(name, "github.event.workflow_run.repository.")
}
