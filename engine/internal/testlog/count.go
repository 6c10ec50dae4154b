package testlog

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	// The group of passedSummary is a count of tests. Quiet runs of go test name only packages, so each counts as one.
	passedSummary = regexp.MustCompile(`^Ran (\d+) tests? in |^(?:#|ℹ) pass (\d+)$|^test result: \w+\. (\d+) passed|^\s+(\d+) (?:passing|tests? passed)|` +
		`^\s*Tests:? .*?(\d+) passed|^\[\w+\] Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: \d+$|^=*\s?(?:\d+ \w+, )*(\d+) passed.* in [\d.]+s`)
	goPass       = regexp.MustCompile(`^--- PASS: |^ok\s+\S+\s+(\(cached\)|[\d.]+s)`)
	noTests      = regexp.MustCompile(`\[no test files\]|\[no tests to run\]|no tests ran in |^No tests? (files )?found|No tests to run|^NO TESTS RAN|deselected in [\d.]+s`)
	failedResult = regexp.MustCompile(`^FAILED \((failures|errors)=|^=*\s?\d+ failed.* in [\d.]+s|^FAIL\s+\S+\s+[\d.]+s$|^(#|ℹ) fail [1-9]|` +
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
	_ = eachLine(strings.NewReader(log), func(_ int, text string) { // reading a string cannot fail
		match, failed := passedSummary.FindStringSubmatch(text), failedResult.MatchString(text)
		switch {
		case match != nil:
			count, _ := strconv.Atoi(cmp.Or(match[1:]...))
			s.Passed, s.Failure, spoke = s.Passed+count, "", true
		case noTests.MatchString(text):
			spoke = true
		case goPass.MatchString(text):
			s.Passed++
		}
		if failed {
			s.Failure = strings.TrimSpace(text)
		}
	})
	s.None = spoke && s.Passed == 0 && s.Failure == ""
	return s
}
