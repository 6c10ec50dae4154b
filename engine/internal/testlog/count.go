package testlog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

var (
	// The group of passedSummary is a count of tests. Quiet runs of go test name only packages, so each counts as one.
	passedSummary = lazy.Regexp(`^Ran (\d+) tests? in |^(?:#|ℹ) pass (\d+)$|^test result: \w+\. (\d+) passed|^\s+(\d+) (?:passing|tests? passed)|` +
		`^\s*Tests:? .*?(\d+) passed|^\[\w+\] Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: \d+$|^=*\s?(?:\d+ \w+, )*(\d+) passed.* in [\d.]+s`)
	goPass       = lazy.Regexp(`^--- PASS: |^ok\s+\S+\s+(\(cached\)|[\d.]+s)`)
	noTests      = lazy.Regexp(`\[no test files\]|\[no tests to run\]|no tests ran in |^No tests? (files )?found|No tests to run|^NO TESTS RAN|deselected in [\d.]+s`)
	failedResult = lazy.Regexp(`^FAILED \((failures|errors)=|^=*\s?\d+ failed.* in [\d.]+s|^FAIL\s+\S+\s+[\d.]+s$|^(#|ℹ) fail [1-9]|` +
		`^test result: FAILED|^\s*Tests:? +\d+ failed|^\s+\d+ failing$|^\[ERROR\] Tests run: \d+, .*Skipped: \d+$`)
)

// Summary is what the test runners in a log say of their runs.
type Summary struct {
	// Passed serves to compare two runs of one job.
	Passed int
	// None is set when runners spoke, and none of them ran a test.
	None bool
	// Failure is the line in which a runner counted failed tests, unless a later run counted none.
	Failure string
}

// Summarise reads test runners' closing lines.
func Summarise(log string) (s Summary) {
	spoke := false
	for _, text := range Lines(log) {
		match, failed := passedSummary().FindStringSubmatch(text), failedResult().MatchString(text)
		switch {
		case match != nil:
			count, _ := strconv.Atoi(cmp.Or(match[1:]...))
			s.Passed, s.Failure, spoke = s.Passed+count, "", true
		case noTests().MatchString(text):
			spoke = true
		case goPass().MatchString(text):
			s.Passed++
		}
		if failed {
			s.Failure = strings.TrimSpace(text)
		}
	}
	s.None = spoke && s.Passed == 0 && s.Failure == ""
	return s
}

var (
	// In these closing lines, each number that stands before one of the words counts tests that ran.
	countLine = lazy.Regexp(`^=*\s?\d+ \w+.* in [\d.]+s|^\s*Tests:? +\d|^test result: |^\s+\d+ (?:passing|failing)\b`)
	ranCount  = lazy.Regexp(`(\d+) (?:passed|failed|passing|failing)`)
	// In these, the first three groups count tests, and the others those that were skipped.
	totalLine = lazy.Regexp(`^Ran (\d+) tests? in |^(?:#|ℹ) (?:pass|fail) (\d+)$|^\[\w+\] Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: (\d+)$|` +
		`^(?:OK|FAILED) \(.*skipped=(\d+)`)
	goRan = lazy.Regexp(`^(?:ok|FAIL)\s+\S+\s+(?:\(cached\)|[\d.]+s)(?:$|\s+coverage)|^--- PASS: `)
)

// Ran counts the tests that passed or failed. A quiet go test names only packages, so each counts as one.
func Ran(log string) (count int) {
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // a group that did not match is 0
		return n
	}
	for _, text := range Lines(log) {
		switch match := totalLine().FindStringSubmatch(text); {
		case match != nil:
			count += number(cmp.Or(match[1:4]...)) - number(cmp.Or(match[4:]...))
		case goRan().MatchString(text):
			count++
		case strings.HasPrefix(text, "SUBFAIL"):
			count-- // pytest counts a subtest only when it fails
		case countLine().MatchString(text):
			for _, match := range ranCount().FindAllStringSubmatch(text, -1) {
				count += number(match[1])
			}
		}
	}
	return count
}
