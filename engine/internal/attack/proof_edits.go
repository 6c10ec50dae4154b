package attack

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A testText is a test with its lines.
type testText struct {
	testcount.Test
	// head is the line with its name and the decorators above it, and body the rest.
	head, body string
	// code is the test without its name and its layout, and calls are the names that it calls.
	code, calls string
}

func testTexts(file, text string, tests []testcount.Test) (found []*testText) {
	lines := strings.SplitAfter(text, "\n")
	for _, test := range tests {
		if test.File == file && test.EndLine <= len(lines) {
			head, body := strings.Join(lines[test.Line-1-test.LinesAbove:test.Line], ""), strings.Join(lines[test.Line:max(test.Line, test.EndLine)], "")
			code := strings.Join(strings.Fields(strings.Replace(head, shortName(test.Name), "", 1)+body), "")
			calls := slices.Compact(slices.Sorted(slices.Values(calledName().FindAllString(body, -1))))
			found = append(found, &testText{test, head, body, code, strings.Join(calls, "")})
		}
	}
	return found
}

// A testEdit is what a change did to one test. before is nil for one that it adds, and after for one that it removes.
type testEdit struct {
	before, after *testText
	ran           bool
}

type testEdits []testEdit

// pairedTests are the tests of the changed files, on both sides.
type pairedTests struct {
	// edits leave out a test that was only moved or renamed.
	edits testEdits
	// now gives each of the base's tests what it has become, and removed has the others.
	now, removed map[testID]*testText
	added        map[testID]bool
}

func (c *campaign) pairTests() pairedTests {
	var before, after []*testText
	declared := filter(c.baseline.Tests(), func(test testcount.Test) bool { return c.change.isChanged[test.File] })
	for _, name := range c.change.files {
		before = append(before, testTexts(name, c.change.before(name), testcount.InFile(name, c.change.before(name)))...)
		after = append(after, testTexts(name, c.text(name), declared)...)
	}
	p := pairedTests{now: map[testID]*testText{}, removed: map[testID]*testText{}, added: map[testID]bool{}}
	didRun := reportedIn(c.run, ran)
	// Each likeness is looser than the one before, so that an exact twin is never taken by a distant one.
	for _, likeness := range []func(*testText) [2]string{
		func(t *testText) [2]string { return [2]string{t.File, t.Name} },
		func(t *testText) [2]string { return [2]string{t.code} },
		func(t *testText) [2]string { return [2]string{t.Name} },
		func(t *testText) [2]string { return [2]string{t.File, t.calls} },
	} {
		waiting := map[[2]string][]*testText{}
		for _, old := range before {
			waiting[likeness(old)] = append(waiting[likeness(old)], old)
		}
		after = slices.DeleteFunc(after, func(now *testText) bool {
			twins := waiting[likeness(now)]
			if len(twins) == 0 {
				return false
			}
			p.now[idOf(twins[0].Test)], waiting[likeness(now)] = now, twins[1:]
			if twins[0].code != now.code {
				p.edits = append(p.edits, testEdit{twins[0], now, didRun[idOf(now.Test)]})
			}
			return true
		})
		before = slices.DeleteFunc(before, func(old *testText) bool { return p.now[idOf(old.Test)] != nil })
	}
	for _, now := range after {
		p.edits, p.added[idOf(now.Test)] = append(p.edits, testEdit{after: now, ran: didRun[idOf(now.Test)]}), true
	}
	for _, old := range before {
		p.edits, p.removed[idOf(old.Test)] = append(p.edits, testEdit{before: old}), old
	}
	return p
}

func (edits testEdits) records() []record.ChangedTest {
	tests := []record.ChangedTest{}
	for _, e := range edits {
		test, change := e.after, record.TestEdited
		if e.before == nil {
			change = record.TestAdded
		} else if e.after == nil {
			test, change = e.before, record.TestRemoved
		}
		entry := record.ChangedTest{Name: test.Name, File: test.File, Line: test.Line, Change: change, Ran: e.ran}
		if change == record.TestEdited && e.onlyExpectsOtherValues() {
			entry.Note = "only its values have changed"
		}
		tests = append(tests, entry)
	}
	return tests
}

var (
	literal = lazy.Regexp(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\b\d[\d._]*|\b(?i:true|false)\b`)
	// anyCheck matches an assertion in the usual libraries, and looseCheck one that many values pass.
	anyCheck   = lazy.Regexp(`(?m)(?:^|[^\w.]|self\.|\bt\.)(?i:assert\w*|require|expect|verify|raises)\b|\bpytest\.(raises|warns)|\b[tb]\.(Error|Fatal|Fail|\w*[eE]qual|ok|is|throws)\w*\(|\.should\b`)
	looseCheck = lazy.Regexp(`(?i)Not_?(None|Null|Nil|Empty)|is not None|toBeDefined|toBeTruthy|isinstance|is_(ok|some)\(|assert(True)?\W+true\b|\bor True\b|anything\(`)
	// excusesFailure matches, in code with no spaces, what lets a failed assertion pass.
	excusesFailure = lazy.Regexp(`should_panic\]|(expected=|[rR]aises\(|Throws\(|suppress\()Assertion|except[^:]*:pass|catch(\([^)]*\))?\{\}`)
)

func (e testEdit) onlyExpectsOtherValues() bool {
	return literal().ReplaceAllString(e.before.code, "") == literal().ReplaceAllString(e.after.code, "")
}

// losesChecks goes by the text.
func (e testEdit) losesChecks() bool {
	if e.before == nil || e.after == nil {
		return e.before != nil
	}
	exactChecks := func(t *testText) int {
		code := comment().ReplaceAllString(t.head+t.body, "")
		return len(anyCheck().FindAllString(code, -1)) - len(looseCheck().FindAllString(code, -1))
	}
	excuses := func(t *testText) int { return len(excusesFailure().FindAllString(t.code, -1)) }
	return exactChecks(e.after) < exactChecks(e.before) || excuses(e.after) > excuses(e.before)
}

var (
	comment = lazy.Regexp(`(?m)^\s*(#[^\[]|//).*$`)
	word    = lazy.Regexp(`[A-Za-z_]\w*`)
)

var declaredName = lazy.Regexp(`\b(?:def|class|func(?: \([^)]*\))?|fn|function|struct|enum|type|const|interface|(?:public|protected)[^=(;\n]*?)\s+(\w+)\s*[(\[<{:=]`)

// removedNames returns the functions and types that the change takes out of the project's code altogether.
func (c *campaign) removedNames() map[string]bool {
	removed := map[string]bool{}
	code := filter(c.change.files, isOwnCode)
	for _, name := range code {
		for _, match := range declaredName().FindAllStringSubmatch(withoutTests(name, c.change.before(name)), -1) {
			removed[match[1]] = true
		}
	}
	for _, name := range code {
		for _, w := range word().FindAllString(c.text(name), -1) {
			delete(removed, w)
		}
	}
	return removed
}
