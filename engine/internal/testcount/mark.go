package testcount

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/syntax"
)

// Mark is something in the source that may keep a test from running: on the test, on its class,
// suite, module or file, or in its body. Of several marks, a test has the first in the order of the kinds.
type Mark struct {
	Kind MarkKind
	// Line is in the test's file. For a mark in another file it is the test's own, and Text names that file.
	Line int
	Text string
}

// MarkKind says when a marked test runs.
type MarkKind int

// The kinds of mark.
const (
	Unmarked MarkKind = iota
	// Disabled has no condition: a skip, a todo, an expected failure, or focus on another test.
	Disabled
	// OtherSystem depends on the operating system, the architecture, a version or an optional package.
	OtherSystem
	// OnRequest is any other condition or label, such as a build tag, a feature or a variable.
	OnRequest
)

func (k MarkKind) String() string {
	return [...]string{"unmarked", "disabled", "other system", "on request"}[k]
}

func markAt(kind MarkKind, n *syntax.Node) Mark {
	if kind == Unmarked {
		return Mark{}
	}
	return Mark{kind, n.Line, fmt.Sprintf("%.160s", oneLine(n.Text[:min(len(n.Text), 1000)]))}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func strongest(marks ...Mark) (best Mark) {
	for _, mark := range marks {
		if mark.Kind == Unmarked {
			continue
		}
		if best.Kind == Unmarked || mark.Kind < best.Kind {
			best = mark
		}
	}
	return best
}

// markFrom gives a test a mark that stands in another file.
func (t *Test) markFrom(file string, mark Mark) {
	if file != t.File {
		mark.Line, mark.Text = t.Line, file+": "+mark.Text
	}
	t.Mark = strongest(t.Mark, mark)
}

var (
	readsRequest = lazy.Regexp(`(?i)environ|getenv|lookupenv|\benv\b|testing\.Short|getoption`)
	readsSystem  = lazy.Regexp(`(?i)goos|goarch|platform|version|windows|win32|darwin|mac_?os|osx|linux|unix|posix|bsd|solaris|cygwin|android|wasm|` +
		`\bos\.(?:name|arch|type)|\barch\b|endian|maxsize|\b(?:32|64).?bit|pypy|cpython|jython|graal|implementation|\b(?:is_?)?(?:win|mac)\b|` +
		`\b_?(?:is_?)?py_?\d|python ?\d|\bj(?:dk|re)|java_?\d|node_?(?:major|\d)|semver|\bis_?(?:bun|deno|browser|node)|typeof |` +
		`import|ModuleNotFound|find_spec|installed|is (?:not )?None|hasattr|\b_?(?:has|have)_|lookpath|which\(|\bmiri\b|\btarget_`)
)

// conditionKind judges a condition by its words, and by those of the reason that is given with it.
func conditionKind(text string) MarkKind {
	if !readsRequest().MatchString(text) && readsSystem().MatchString(text) {
		return OtherSystem
	}
	return OnRequest
}

func isTrue(condition *syntax.Node) bool {
	return slices.Contains([]string{"true", "True", "1"}, strings.Trim(condition.String(), "()"))
}

func isFalse(condition *syntax.Node) bool {
	return slices.Contains([]string{"false", "False", "0"}, strings.Trim(condition.String(), "()"))
}

// skipsIf judges a mark that skips when a condition holds, and skipsUnless one that skips when it does not.
func skipsIf(condition, mark *syntax.Node) Mark {
	return conditional(mark, isTrue(condition), isFalse(condition))
}

func skipsUnless(condition, mark *syntax.Node) Mark {
	return conditional(mark, isFalse(condition), isTrue(condition))
}

func conditional(mark *syntax.Node, always, never bool) Mark {
	switch {
	case always:
		return markAt(Disabled, mark)
	case never:
		return Mark{}
	}
	return markAt(conditionKind(mark.Text), mark)
}

// branches are the kinds of node, in all the grammars, whose parts run only sometimes.
var branches = []string{
	"if_statement", "if_expression", "elif_clause", "except_clause", "catch_clause", "try_statement", "ternary_expression",
	"expression_case", "default_case", "switch_case", "switch_block_statement_group", "match_arm", "case_clause", "let_declaration",
	"for_statement", "for_in_statement", "enhanced_for_statement", "while_statement", "binary_expression",
}

// conditionsAbove returns the text of what decides whether a node is reached from an outer one. It is "" if nothing does.
func conditionsAbove(n, outer *syntax.Node) (text string) {
	for above := n.Parent; above != nil && above != outer; above = above.Parent {
		condition := above.Child("condition")
		switch {
		case !above.Is(branches...), isTrue(condition):
		case condition != nil:
			text += above.Child("initializer").String() + " " + condition.Text + " "
		default:
			heading, _, _ := strings.Cut(above.Text, "\n")
			text += heading + " "
		}
	}
	return text
}

// declaredIf marks a test or a suite that is declared inside an `if`.
func declaredIf(n *syntax.Node) (mark Mark) {
	for branch := n.Within("if_statement"); branch != nil; branch = branch.Within("if_statement") {
		condition, then := branch.Child("condition"), branch.Child("consequence")
		switch {
		case condition == nil || then == nil:
		case n.Start < then.End():
			mark = strongest(mark, skipsUnless(condition, condition))
		default:
			mark = strongest(mark, skipsIf(condition, condition))
		}
	}
	return mark
}

// guards finds the statements of a body that may end a test before it has checked anything.
type guards struct {
	// calls are the kinds of node that may skip, and functions those whose code does not run where it stands.
	calls, functions []string
	// skip judges one of those calls as if it were always reached.
	skip func(call *syntax.Node) Mark
	// helpers are the bodies of the file's functions, by name, and helperMarks what is known of them so far.
	helpers     map[string]*syntax.Node
	helperMarks map[string]Mark
}

// withHelpers lets the guards see a skip in a function of the same file that a test calls.
func (g guards) withHelpers(root *syntax.Node) *guards {
	g.helpers, g.helperMarks = map[string]*syntax.Node{}, map[string]Mark{}
	for function := range root.All(g.functions...) {
		if name := function.Child("name"); name != nil {
			g.helpers[name.Text] = function.Child("body")
		}
	}
	return &g
}

var (
	assertion  = lazy.Regexp(`(?i)assert|\bexpect\b|\bshould\b|\braises\b|\brequire\.|\bt\.(?:Error|Fatal|Run)|\bverify|\bfail\(`)
	skipHelper = lazy.Regexp(`(?i)^_?(?:maybe_?skip|skip_?(?:if|unless|on|when|without))`)
	bareReturn = lazy.Regexp(`^return(?: Ok\(\(\)\)| None| done\(\))?;?$`)
)

// inspect fills in a declaration's body, its guard and the guard's mark.
func (g *guards) inspect(d *declaration, body *syntax.Node) {
	d.body = body
	hasChecked, statements := false, body.Parts()
	for i, statement := range statements {
		mark := g.skipIn(statement, body)
		hasChecked = hasChecked || assertion().MatchString(statement.Text)
		// Further down, a return is more likely to be part of the test.
		isLeading := i == 0 || statements[i-1] == d.guard || isDocstring(statements[i-1])
		if mark.Kind == Unmarked && !hasChecked && isLeading {
			mark = g.returnIn(statement, body)
		}
		if mark.Kind != Unmarked && !hasChecked {
			d.guard = statement
		}
		d.Mark = strongest(d.Mark, mark)
	}
}

func isDocstring(statement *syntax.Node) bool {
	return statement.Is("expression_statement") && statement.Part(0).Is("string")
}

// skipIn returns the mark of the skips in a part of a body.
func (g *guards) skipIn(part, body *syntax.Node) (found Mark) {
	for call := range part.All(g.calls...) {
		if call.Within(g.functions...) != body.Parent {
			continue
		}
		mark := g.skip(call)
		if mark.Kind == Unmarked {
			mark = g.helperSkip(call)
		}
		found = strongest(found, under(mark, call, body))
	}
	return found
}

// skipsOf returns the mark of the skips in a whole body, such as that of a set-up function.
func (g *guards) skipsOf(body *syntax.Node) Mark {
	if body == nil {
		return Mark{}
	}
	return g.skipIn(body, body)
}

func (g *guards) helperSkip(call *syntax.Node) Mark {
	name := lastName(call.Child("function", "name").String())
	mark, known := g.helperMarks[name]
	if body := g.helpers[name]; body != nil && !known {
		g.helperMarks[name] = Mark{} // a helper may call itself
		mark = g.skipsOf(body)
		g.helperMarks[name] = mark
	}
	if mark.Kind == Unmarked && call.Parent.Is("expression_statement") && skipHelper().MatchString(name) {
		return markAt(conditionKind(call.Text), call)
	}
	return mark
}

func (g *guards) returnIn(statement, body *syntax.Node) Mark {
	for exit := range statement.All("return_statement", "return_expression") {
		if bareReturn().MatchString(exit.Text) && exit.Within(g.functions...) == body.Parent {
			return under(markAt(Disabled, exit), exit, body)
		}
	}
	return Mark{}
}

// under weakens the mark of a node that is reached only under some conditions.
func under(mark Mark, n, body *syntax.Node) Mark {
	conditions := conditionsAbove(n, body)
	if mark.Kind != Disabled || conditions == "" {
		return mark
	}
	return Mark{conditionKind(conditions + n.Text), n.Line, fmt.Sprintf("%.160s", oneLine(conditions)+": "+mark.Text)}
}

// lastName is the end of a dotted name.
func lastName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func mentions(text, word string) bool {
	return strings.Contains(text, word) && regexp.MustCompile(`\b`+regexp.QuoteMeta(word)+`\b`).MatchString(text)
}
