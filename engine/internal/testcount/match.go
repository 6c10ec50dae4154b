package testcount

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/record"
)

// An index holds a project's tests, to be looked up by what a report says.
type index struct {
	byFile map[string][]*Test
	// byStem lists the files by their names without folder and extension.
	byStem map[string][]string
	files  []string
}

func newIndex(tests []Test) *index {
	x := &index{byFile: map[string][]*Test{}, byStem: map[string][]string{}}
	for i, test := range tests {
		if x.byFile[test.File] == nil {
			x.files = append(x.files, test.File)
			x.byStem[stem(test.File)] = append(x.byStem[stem(test.File)], test.File)
		}
		x.byFile[test.File] = append(x.byFile[test.File], &tests[i])
	}
	return x
}

// holdsTests reports whether a path of the sandbox is a file with declared tests.
func (x *index) holdsTests(file string) bool {
	return slices.ContainsFunc(x.byStem[stem(file)], func(name string) bool { return strings.HasSuffix(file, "/"+name) })
}

// A matching pairs one report with the declared tests.
type matching struct {
	*index
	// root is the repository's folder in the sandbox.
	root string
	// outcomes are those of the tests that have been matched so far.
	outcomes map[*Test]record.TestOutcome
	cases    []testCase
	patterns map[*Test]*regexp.Regexp
	// shared and classes are worked out once, by the matchers that need them.
	shared  []*Test
	classes *javaClasses
}

// A matcher returns the declared tests that a case is a run of. There are several only where the report cannot tell them apart.
type matcher func(m *matching, c testCase) []*Test

func (m *matching) relative(file string) string { return strings.TrimPrefix(file, m.root+"/") }

// testsAt returns the tests of a file of the sandbox, also where the repository is checked out into a folder.
func (m *matching) testsAt(file string) []*Test {
	if tests := m.byFile[m.relative(file)]; tests != nil {
		return tests
	}
	_, inFolder, _ := strings.Cut(m.relative(file), "/")
	return m.byFile[inFolder]
}

// testsIn returns the tests of a file that the sandbox names. A file that is not the project's may be
// a copy of one, installed or compiled, so the one whose path ends most like it stands for it.
func (m *matching) testsIn(file string) []*Test {
	if tests := m.testsAt(file); tests != nil {
		return tests
	}
	best, bestScore := "", -1
	for _, name := range m.byStem[stem(file)] {
		score := sharedFolders(name, m.relative(file))
		if score > bestScore && ecosystem.OfSource(name) == ecosystem.OfSource(file) {
			best, bestScore = name, score
		}
	}
	return m.byFile[best]
}

// sharedFolders counts the folders that two paths end in, and less so those that they start with.
func sharedFolders(a, b string) (score int) {
	left, right := strings.Split(path.Dir(a), "/"), strings.Split(path.Dir(b), "/")
	shorter := min(len(left), len(right))
	for i := 1; i <= shorter && left[len(left)-i] == right[len(right)-i]; i++ {
		score += 2
	}
	for i := 0; i < shorter && left[i] == right[i]; i++ {
		score += 3
	}
	return score
}

func named(tests []*Test, name string) (found []*Test) {
	for _, test := range tests {
		isRepeat := strings.HasPrefix(test.Name, name) && writtenName(*test) == name
		if test.Name == name || isRepeat {
			found = append(found, test)
		}
	}
	return found
}

var outcomeRank = map[record.TestOutcome]int{record.TestSkipped: 1, record.TestPassed: 2, record.TestFailed: 3}

func worse(a, b record.TestOutcome) record.TestOutcome {
	if outcomeRank[b] > outcomeRank[a] {
		return b
	}
	return a
}

// fold gives one result for each declared test that was run, and for each other name, in the order of files and lines.
func (x *index) fold(cases []testCase, match matcher, root string) (results []record.TestResult) {
	m := &matching{index: x, root: root, cases: cases, outcomes: map[*Test]record.TestOutcome{}, patterns: map[*Test]*regexp.Regexp{}}
	undeclared := map[record.TestResult]record.TestOutcome{}
	for _, c := range cases {
		if outcomeRank[c.outcome] == 0 {
			continue
		}
		tests := match(m, c)
		for _, test := range tests {
			m.outcomes[test] = worse(m.outcomes[test], c.outcome)
		}
		if len(tests) > 0 || len(undeclared) >= maxTests {
			continue
		}
		other := record.TestResult{Name: printable(c.name)}
		if len(c.files) > 0 && !c.isOfPackage {
			other.File = printable(m.relative(c.files[0]))
		}
		other.Name = cmp.Or(other.Name, other.File)
		undeclared[other] = worse(undeclared[other], c.outcome)
	}
	for test, outcome := range m.outcomes {
		results = append(results, record.TestResult{Name: test.Name, File: test.File, Line: test.Line, Outcome: outcome})
	}
	for result, outcome := range undeclared {
		result.Outcome = outcome
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b record.TestResult) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Name, b.Name))
	})
	return results
}

// printable bounds a name that came from a sandbox.
func printable(text string) string {
	return fmt.Sprintf("%.300s", oneLine(strings.ReplaceAll(strings.ToValidUTF8(text, "?"), "\x00", "")))
}
