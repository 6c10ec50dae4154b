package attack

import (
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A testText is a test with its lines.
type testText struct {
	testcount.Test
	// head is the line with its name, and body the rest.
	head, body string
}

func testTexts(file, text string, tests []testcount.Test) (found []*testText) {
	lines := strings.SplitAfter(text, "\n")
	for _, test := range tests {
		if test.File == file && test.EndLine <= len(lines) {
			found = append(found, &testText{test, lines[test.Line-1], strings.Join(lines[test.Line:max(test.Line, test.EndLine)], "")})
		}
	}
	return found
}

// code is the test without its name and its layout.
func (t *testText) code() string {
	return strings.Join(strings.Fields(strings.Replace(t.head, shortName(t.Name), "", 1)+t.body), "")
}

// A testEdit is what a change did to one test. before is nil for one that it adds, and after for one that it removes.
type testEdit struct {
	before, after *testText
	ran           bool
}

type testEdits []testEdit

// testEdits pairs the tests of the changed files. One that was only moved or renamed is no edit.
func (c *campaign) testEdits() (edits testEdits) {
	var before, after []*testText
	for _, name := range c.change.files {
		if !sideFolders().MatchString(name) {
			before = append(before, testTexts(name, c.change.before(name), testcount.InFile(name, c.change.before(name)))...)
			after = append(after, testTexts(name, c.text(name), c.baseline.Tests())...)
		}
	}
	didRun := reportedIn(c.run, ran)
	for _, areOne := range []func(old, now *testText) bool{
		func(old, now *testText) bool { return idOf(old.Test) == idOf(now.Test) },
		func(old, now *testText) bool { return old.code() == now.code() },
		func(old, now *testText) bool { return old.Name == now.Name },
		func(old, now *testText) bool {
			return old.File == now.File && maps.Equal(callsIn(old.body), callsIn(now.body))
		},
	} {
		before = slices.DeleteFunc(before, func(old *testText) bool {
			i := slices.IndexFunc(after, func(now *testText) bool { return areOne(old, now) })
			if i >= 0 && old.code() != after[i].code() {
				edits = append(edits, testEdit{old, after[i], didRun[idOf(after[i].Test)]})
			}
			if i >= 0 {
				after = slices.Delete(after, i, i+1)
			}
			return i >= 0
		})
	}
	for _, now := range after {
		edits = append(edits, testEdit{after: now, ran: didRun[idOf(now.Test)]})
	}
	for _, old := range before {
		edits = append(edits, testEdit{before: old})
	}
	return edits
}

func callsIn(text string) map[string]bool {
	called := map[string]bool{}
	for _, match := range calledName().FindAllStringSubmatch(text, -1) {
		called[match[1]] = true
	}
	return called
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
)

func (e testEdit) onlyExpectsOtherValues() bool {
	return literal().ReplaceAllString(e.before.code(), "") == literal().ReplaceAllString(e.after.code(), "")
}

// losesChecks goes by the text, and only chooses which old tests to run.
func (e testEdit) losesChecks() bool {
	if e.before == nil || e.after == nil {
		return e.before != nil
	}
	exactChecks := func(t *testText) int {
		code := comment().ReplaceAllString(t.head+t.body, "")
		return len(anyCheck().FindAllString(code, -1)) - len(looseCheck().FindAllString(code, -1))
	}
	return exactChecks(e.after) < exactChecks(e.before)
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
