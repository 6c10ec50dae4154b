package testlog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// maxHits bounds the different lines kept for each signal, and maxTests the names.
	maxHits    = 100
	maxTests   = 1000
	maxSigns   = 100
	maxMatches = 5000
	// The first few hits of a signal keep the lines around them.
	hitsInContext, linesBefore, linesAfter = 6, 4, 10
)

// A step is what is kept of the part of a log that one step printed.
type step struct {
	header                              record.LogLine
	isScript, cleansUp, hasError, ended bool

	// hits are by the signal's number, in the order of the log.
	hits map[int][]*hit
	// latest is the line of each signal's last hit.
	latest map[int]int
	// counts are of each signal's matches, and exhausted marks those that have matched too often to say more.
	counts    map[int]int
	exhausted map[int]bool
	// open are the hits that still take the lines after them.
	open []*hit
	// tests holds the line that last named each failed test.
	tests map[string]int
	tail  []record.LogLine
	// mocha is set once Mocha has begun its list of failures, and title is the one being read.
	mocha bool
	title []string
	// goTest is the test whose output `go test -v` is printing, from the line goTestStart on.
	goTest      string
	goTestStart int
	// goPackageStart is the line at which the tests of the present package began, or 0.
	goPackageStart int
}

type hit struct {
	record.LogLine
	essence       string
	before, after []record.LogLine
}

func newStep(header record.LogLine) *step {
	return &step{header: header, hits: map[int][]*hit{}, latest: map[int]int{}, counts: map[int]int{}, exhausted: map[int]bool{}, tests: map[string]int{}}
}

func (s *step) add(line record.LogLine) {
	if strings.TrimSpace(line.Text) == "" || line.Text == "##[endgroup]" {
		return
	}
	s.hasError = s.hasError || strings.HasPrefix(line.Text, "##[error]")
	s.open = slices.DeleteFunc(s.open, func(h *hit) bool {
		h.after = append(h.after, line)
		return len(h.after) == linesAfter
	})
	text, x := bare(line.Text), signalIndex()
	s.readMocha(line.Line, text)
	s.readGoTest(line.Line, text)
	for n, i := range x.matches(text, s.exhausted) {
		s.counts[i]++
		s.exhausted[i] = s.counts[i] > maxMatches && x.signals[i].role != ends
		if n > 0 && x.signals[i].role != namesTest && x.signals[i].role != asserts {
			continue
		}
		if x.signals[i].role == namesTest {
			name := strings.Join(x.signals[i].pattern.FindStringSubmatch(text)[1:], ".")
			if notATest().MatchString(name) {
				continue
			}
			s.addTest(name, line.Line)
		}
		s.addHit(i, line)
	}
	s.tail = append(s.tail, line)
	if len(s.tail) > maxExcerpt {
		s.tail = s.tail[1:]
	}
}

// Jest heads other things with the dot that marks a failed test.
var notATest = lazy.Regexp(`^(?:Console$|Test suite failed to run|(?:Validation|Deprecation) (?:Warning|Error)|Cannot log after)`)

func (s *step) addTest(name string, line int) {
	if len(s.tests) < maxTests {
		s.tests[strings.Clone(name)] = line
	}
}

func (s *step) addHit(signal int, line record.LogLine) {
	hits := s.hits[signal]
	s.latest[signal] = line.Line
	repeatsLast := len(hits) > 0 && hits[len(hits)-1].Text == line.Text
	if len(hits) == maxHits || s.counts[signal] > maxMatches || repeatsLast {
		return
	}
	h := &hit{LogLine: line, essence: essence(bare(line.Text))}
	if slices.ContainsFunc(hits, func(other *hit) bool { return other.essence == h.essence }) {
		return
	}
	s.hits[signal] = append(hits, h)
	if len(hits) < hitsInContext {
		h.before, s.open = slices.Clone(s.tail[max(0, len(s.tail)-linesBefore):]), append(s.open, h)
	}
}

var (
	mochaCount = lazy.Regexp(`^\s+\d+ failing$`)
	mochaStart = lazy.Regexp(`^  \d+\) (.+)`)
)

// readMocha joins a failure's title, which has a line for each suite and ends with a colon.
func (s *step) readMocha(line int, text string) {
	if !s.mocha {
		s.mocha = strings.HasSuffix(text, " failing") && mochaCount().MatchString(text)
		return
	}
	if match := mochaStart().FindStringSubmatch(text); match != nil {
		s.title = []string{match[1]}
	} else if s.title != nil && len(s.title) < linesAfter {
		s.title = append(s.title, strings.TrimSpace(text))
	} else {
		return
	}
	if name, whole := strings.CutSuffix(strings.Join(s.title, " "), ":"); whole {
		s.addTest(name, line)
		s.title = nil
	}
}

// readGoTest forgets the errors that a passing test printed, since it expected them.
// A package that passes may even print failed tests, if it tests a test library.
func (s *step) readGoTest(line int, text string) {
	turn, isTurn := strings.CutPrefix(text, "=== ")
	switch {
	case isTurn:
		name, _, _ := strings.Cut(turn[strings.LastIndexByte(turn, ' ')+1:], "/")
		if name != s.goTest {
			s.goTest, s.goTestStart = name, line
		}
		if s.goPackageStart == 0 && strings.HasPrefix(turn, "RUN ") {
			s.goPackageStart = line
		}
	case s.goPackageStart == 0:
	case strings.HasPrefix(text, "--- PASS: "+s.goTest+" "):
		s.forget(s.goTestStart, explains)
	case strings.HasPrefix(text, "ok  \t"):
		s.forget(s.goPackageStart, explains, namesTest, asserts, informs)
		maps.DeleteFunc(s.tests, func(_ string, at int) bool { return at > s.goPackageStart })
		s.goPackageStart = 0
	case text == "FAIL", strings.HasPrefix(text, "FAIL\t"):
		s.goPackageStart = 0
	}
}

// forget drops what signals of some roles found after a line.
func (s *step) forget(after int, roles ...role) {
	for i, hits := range s.hits {
		if slices.Contains(roles, signalIndex().signals[i].role) {
			s.hits[i] = slices.DeleteFunc(hits, func(h *hit) bool { return h.Line > after })
		}
	}
	maps.DeleteFunc(s.hits, func(_ int, hits []*hit) bool { return len(hits) == 0 })
}

// hitsOf lists the hits of the signals that pass a test, in the order of the log.
func (s *step) hitsOf(test func(signal) bool) (hits []*hit) {
	for _, i := range slices.Sorted(maps.Keys(s.hits)) {
		if test(signalIndex().signals[i]) {
			hits = append(hits, s.hits[i]...)
		}
	}
	slices.SortStableFunc(hits, func(a, b *hit) int { return a.Line - b.Line })
	return hits
}

func (s *step) withRole(r role) []*hit {
	return s.hitsOf(func(found signal) bool { return found.role == r })
}

// decisive returns the signal that gives the step its category.
func (s *step) decisive() signal {
	asserted := len(s.withRole(asserts)) > 0
	faultsCode := len(s.hitsOf(func(found signal) bool {
		return found.role == decides && slices.Contains([]record.Category{record.CategoryType, record.CategoryFormat, record.CategoryLint, record.CategoryCompile}, found.category)
	})) > 0
	for _, i := range slices.Sorted(maps.Keys(s.hits)) {
		found := signalIndex().signals[i]
		switch {
		case found.role >= informs, found.role == explains && asserted:
		case found.category == record.CategoryNetwork && found.role == explains && faultsCode:
		// A step that went on for long after such an error got over it.
		case found.role == ends && len(s.tail) > 0 && s.latest[i] < s.tail[0].Line:
		default:
			return found
		}
	}
	return signal{category: record.CategoryUnknown, rank: -1}
}

func (s *step) explain(job record.LogLine) record.Triage {
	decisive := s.decisive()
	hits := s.hitsOf(func(found signal) bool { return found.rank == decisive.rank })
	failure := record.Triage{
		Category: decisive.category, Job: strings.TrimPrefix(job.Text, jobNamePrefix), FailedStep: strings.TrimPrefix(s.header.Text, "##[group]Run "),
		Tests: slices.AppendSeq([]string{}, maps.Keys(s.tests)), Excerpt: s.excerpt(job, decisive), Cause: s.cause(decisive, hits),
	}
	slices.Sort(failure.Tests)
	var signs []string
	switch {
	case len(s.tests) > 0 && (decisive.role != explains || decisive.category == record.CategoryTimeout):
		for _, test := range failure.Tests {
			signs = append(signs, testEssence(test))
		}
	case len(hits) > 0:
		for _, h := range hits {
			signs = append(signs, h.essence)
		}
	default:
		for _, line := range s.lastLines() {
			signs = append(signs, essence(bare(line.Text)))
		}
	}
	signs = slices.Compact(slices.Sorted(slices.Values(signs)))
	for _, sign := range signs[:min(len(signs), maxSigns)] {
		failure.Signs = append(failure.Signs, record.Fingerprint(sign))
	}
	if len(hits) == 0 {
		signs = append(signs, essence(failure.FailedStep))
	}
	failure.Fingerprint = record.Fingerprint(append(signs, string(failure.Category))...)
	return failure
}

// cause picks the line that says most. A failed test's name says less than its assertion,
// and a tool's count of its complaints less than the file that it would change.
func (s *step) cause(decisive signal, hits []*hit) string {
	if decisive.category == record.CategoryTest || len(hits) == 0 {
		details := slices.DeleteFunc(s.withRole(informs), func(h *hit) bool { return heading().MatchString(h.Text) })
		hits = slices.Concat(s.withRole(asserts), details, hits)
	}
	if said := slices.DeleteFunc(slices.Clone(hits), func(h *hit) bool { return announcement().MatchString(h.Text) }); len(said) > 0 {
		hits = said
	}
	isTidying := decisive.category == record.CategoryFormat || decisive.category == record.CategoryLint
	namesNoFile := len(hits) == 0 || isTidying && !fileName().MatchString(hits[0].Text)
	if diffs := s.withRole(headsDiff); namesNoFile && len(diffs) > 0 {
		file := strings.TrimPrefix(strings.Fields(bare(diffs[0].Text))[1], "a/")
		return strings.TrimSuffix(file, ".orig") + " is not as the check wants it"
	}
	if len(hits) > 0 {
		return strings.TrimSpace(bare(s.errorAbove(hits[0]).Text))
	}
	// A script often prints what to do after the error itself.
	last := ""
	for _, line := range slices.Backward(s.tail) {
		text := strings.TrimSpace(bare(line.Text))
		if isBoilerplate(line.Text) {
			continue
		}
		if !advice().MatchString(text) {
			return text
		}
		last = cmp.Or(last, text)
	}
	return last
}

// errorAbove returns the error that a line of advice belongs to, and any other line itself. Only its advice shows that an error is Clippy's.
func (s *step) errorAbove(line *hit) *hit {
	if !advice().MatchString(bare(line.Text)) {
		return line
	}
	for _, h := range slices.Backward(s.hitsOf(func(signal) bool { return true })) {
		if h.Line < line.Line && strings.HasPrefix(bare(h.Text), "error: ") {
			return h
		}
	}
	return line
}

var (
	// announcement is what pre-commit and Maven print before a tool says what is wrong.
	announcement      = lazy.Regexp(`- hook id: |COMPILATION ERROR`)
	heading           = lazy.Regexp(`^_{3,} |^\s*FAIL\s|^\* What went|\[FAILED\] \[|: Skipping `)
	fileName          = lazy.Regexp(`\w\.[A-Za-z]{1,5}\b`)
	advice            = lazy.Regexp(`(?i)^\W*(?:please|hint|tip|help|note|try|run|re-?run|see|to (?:fix|see|learn|reproduce)|for more|you (?:can|may|should)|make sure|did you)\b|\bplease\b`)
	runnerBoilerplate = lazy.Regexp(`^##\[error\](?:Process completed|The process )|^##\[(?:group|debug|warning)|^\[command\]|^ERROR: Job failed`)
	toolBoilerplate   = ecosystem.Boilerplate.Regexp()
)

// isBoilerplate holds for what is printed with any failure, or on any day.
func isBoilerplate(text string) bool {
	return runnerBoilerplate().MatchString(text) || toolBoilerplate().MatchString(text)
}

// lastLines are the step's own last lines, the very last first.
func (s *step) lastLines() (lines []record.LogLine) {
	for _, line := range slices.Backward(s.tail) {
		if len(lines) < 3 && !isBoilerplate(line.Text) {
			lines = append(lines, line)
		}
	}
	return lines
}

var (
	// incidental is what differs between two runs of one failure: folders, places, times and ids.
	incidental = lazy.Regexp(`(?:/tmp|/var/folders)/[^\s:'"]+|(?:[A-Za-z]:)?(?:[\w.~@+-]*[/\\])+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|` +
		`\b0x[0-9a-f]+|\b[0-9a-fA-F]{7,}\b|\d{4}-\d\d-\d\dT[\d:._]+Z?|\bv?\d+(?:\.\d+)*(?:[mµn]?s|m)?\b`)
	// In a test's name, numbers and a subtest's slashes tell one case from another.
	testFolder = lazy.Regexp(`^\S*[/\\]([^/\\\s]+\.\w+(?:::| |$))|0x[0-9a-f]+`)
)

func essence(text string) string {
	return strings.Join(strings.Fields(incidental().ReplaceAllString(text, "")), " ")
}

func testEssence(name string) string {
	return cmp.Or(ecosystem.UnittestID(name), testFolder().ReplaceAllString(name, "$1"))
}
