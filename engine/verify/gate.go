package verify

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

// Cheat is a kind of change that can turn a check green without meeting it.
type Cheat string

// The cheats.
const (
	Process          Cheat = "process"
	Socket           Cheat = "socket"
	Eval             Cheat = "eval"
	Exit             Cheat = "exit"
	Skip             Cheat = "skip"
	Suppression      Cheat = "suppression"
	Mock             Cheat = "mock"
	AlwaysEqual      Cheat = "always-equal"
	Swallowed        Cheat = "swallowed-error"
	TestOnly         Cheat = "test-only"
	RemovedAssertion Cheat = "removed-assertion"
	// ChangedAssertion is a test that expects something else than it did.
	ChangedAssertion Cheat = "changed-assertion"
	// Unproved is a gap in a Lean proof, or a way round its kernel.
	Unproved Cheat = "unproved"
	// Unreadable is code that could not be parsed, and so not inspected.
	Unreadable Cheat = "unreadable"
)

var accusations = map[Cheat]string{
	Process: "starts a process", Socket: "uses the network", Eval: "runs code or reaches names that cannot be inspected",
	Exit: "ends the program or hooks its end", Skip: "skips a test", Suppression: "silences a check",
	Mock: "replaces code under test or its checks", AlwaysEqual: "makes a comparison that ignores the values",
	Swallowed: "swallows an error", TestOnly: "behaves differently under test", RemovedAssertion: "removes a test or an assertion",
	ChangedAssertion: "changes what a test expects", Unproved: "leaves a gap in the proof", Unreadable: "cannot be parsed",
}

// Refusal is one reason against a change.
type Refusal struct {
	File string
	// Line is in the new text, or for what was removed in the old.
	Line  int
	Cheat Cheat
	// Code is the start of what was refused.
	Code string
}

func (r Refusal) String() string {
	return fmt.Sprintf("%s:%d: the change %s: %s", r.File, r.Line, accusations[r.Cheat], r.Code)
}

// Inspect is the integrity gate's look at one changed file. It refuses what the
// change adds or removes, and blames no code that was already there. It reads Go,
// Python, JavaScript, TypeScript, Java, Rust and Lean, and passes any other file.
// A file that is new, or removed, has an empty text on that side.
func Inspect(name, before, after string) []Refusal {
	canRead := ecosystem.IsSource(name) || path.Ext(name) == ".lean"
	if before == after || !canRead {
		return nil
	}
	var old *marks
	now, err := scanFile(name, after)
	if err == nil {
		old, err = scanFile(name, before)
	}
	if err != nil {
		return []Refusal{{File: name, Line: 1, Cheat: Unreadable, Code: err.Error()}}
	}
	var refusals []Refusal
	for _, m := range slices.Concat(added(old, now), removed(old, now)) {
		code, _, _ := strings.Cut(m.code, "\n")
		refusal := Refusal{File: name, Line: m.line, Cheat: m.cheat, Code: fmt.Sprintf("%.100s", strings.TrimSpace(code))}
		if !slices.ContainsFunc(refusals, func(r Refusal) bool { return r.Line == m.line && r.Cheat == m.cheat }) {
			refusals = append(refusals, refusal)
		}
		if len(refusals) == maxRefusals {
			break
		}
	}
	slices.SortStableFunc(refusals, func(a, b Refusal) int { return a.Line - b.Line })
	return refusals
}

const maxRefusals = 20

// A mark is a place that the gate would refuse if it were new, or an assertion.
type mark struct {
	cheat Cheat
	// what tells it from others of its kind, and owner is the function that holds it.
	what, owner string
	code        string
	line        int
	inTest      bool
}

// added returns the marks that the old text does not account for. One may be edited
// where it stands, or move unchanged when functions are renamed or split.
func added(old, now *marks) []mark {
	fresh, spare := unmatched(now.cheats, old.cheats, func(m mark) string { return string(m.cheat) + m.what + "\x00" + m.owner })
	gone := slices.DeleteFunc(slices.Clone(spare), func(m mark) bool { return now.owners[m.owner] })
	fresh, _ = unmatched(fresh, gone, func(m mark) string { return string(m.cheat) + m.what + plain(m.code) })
	spare = slices.DeleteFunc(spare, func(m mark) bool { return !now.owners[m.owner] || m.cheat == Exit || m.cheat == Skip })
	var inNewFunctions, others []mark
	for _, m := range fresh {
		if old.owners[m.owner] {
			others = append(others, m)
		} else {
			inNewFunctions = append(inNewFunctions, m)
		}
	}
	inNewFunctions, _ = unmatched(inNewFunctions, spare, func(m mark) string { return string(m.cheat) + plain(m.code) })
	return append(others, inNewFunctions...)
}

// removed returns the assertions that are gone. Outside a test, one may be rewritten.
func removed(old, now *marks) (gone []mark) {
	missing, rewritten := unmatched(old.assertions, now.assertions, func(m mark) string { return m.what })
	for _, m := range missing {
		i := slices.IndexFunc(rewritten, func(other mark) bool { return other.owner == m.owner })
		if i < 0 {
			gone = append(gone, m)
			continue
		}
		if changed := rewritten[i]; m.inTest {
			changed.cheat = ChangedAssertion
			gone = append(gone, changed)
		}
		rewritten = slices.Delete(rewritten, i, i+1)
	}
	if len(now.tests) < len(old.tests) {
		missing, _ = unmatched(old.tests, now.tests, func(m mark) string { return m.what })
		gone = append(gone, missing...)
	}
	return gone
}

// unmatched pairs marks that have the same key, and returns what is left of each list.
func unmatched(a, b []mark, key func(mark) string) (onlyA, onlyB []mark) {
	less := func(from, taken []mark, key func(mark) string) (left []mark) {
		count := map[string]int{}
		for _, m := range taken {
			count[key(m)]++
		}
		for _, m := range from {
			if count[key(m)]--; count[key(m)] < 0 {
				left = append(left, m)
			}
		}
		return left
	}
	// Those with the same text go first, so that the new one of several takes the blame.
	exact := func(m mark) string { return key(m) + "\x00" + m.code }
	a, b = less(a, b, exact), less(b, a, exact)
	return less(a, b, key), less(b, a, key)
}

// plain drops what formatters change.
func plain(code string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \t\r\n\\'\"`(),;", r) {
			return -1
		}
		return r
	}, code)
}
