package testlog

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	// A summary's group is a count of tests. Quiet runs of go test name only packages, so each counts as one.
	summary = regexp.MustCompile(`^Ran (\d+) tests? in |^(?:#|ℹ) pass (\d+)$|^test result: \w+\. (\d+) passed|^\s+(\d+) (?:passing|tests? passed)|` +
		`^\s*Tests:? .*?(\d+) passed|^\[\w+\] Tests run: (\d+), Failures: \d+, Errors: \d+, Skipped: \d+$|^=*\s?(?:\d+ \w+, )*(\d+) passed.* in [\d.]+s`)
	goPass = regexp.MustCompile(`^--- PASS: |^ok\s+\S+\s+(\(cached\)|[\d.]+s)`)
)

// TestsPassed adds up what the test runners in a log say they ran without failure.
// It serves to compare two runs of one job.
func TestsPassed(log string) (total int) {
	_ = eachLine(strings.NewReader(log), func(_ int, text string) { // reading a string cannot fail
		if match := summary.FindStringSubmatch(text); match != nil {
			count, _ := strconv.Atoi(cmp.Or(match[1:]...))
			total += count
		} else if goPass.MatchString(text) && !strings.Contains(text, "[no tests to run]") {
			total++
		}
	})
	return total
}
