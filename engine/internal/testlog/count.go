package testlog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

var (
	passedCount  = ecosystem.PassedCount.Regexp()
	failedRun    = ecosystem.FailedCount.Regexp()
	noTests      = ecosystem.NoTests.Regexp()
	ranCount     = ecosystem.RanCount.Regexp()
	ranTally     = ecosystem.RanTally.Regexp()
	countedTwice = ecosystem.CountedTwice.Regexp()
	tallied      = lazy.Regexp(`(\d+) (?:passed|failed|passing|failing)`)
)

// Summary is what the test runners in a log say of their runs.
type Summary struct {
	// Passed serves to compare two runs of one job.
	Passed int
	// None is set when runners reported, and none of them ran a test.
	None bool
	// Failure is the line in which a runner counted failed tests, unless a later run counted none.
	Failure string
}

// Summarise reads test runners' closing lines.
func Summarise(log string) (s Summary) {
	reported := false
	for _, text := range Lines(log) {
		passed := passedCount().FindStringSubmatch(text)
		switch {
		case passed != nil && cmp.Or(passed[1:]...) != "":
			s.Passed += number(cmp.Or(passed[1:]...))
			s.Failure, reported = "", true
		case noTests().MatchString(text):
			reported = true
		case passed != nil:
			s.Passed++
		}
		if failedRun().MatchString(text) {
			s.Failure = strings.TrimSpace(text)
		}
	}
	s.None = reported && s.Passed == 0 && s.Failure == ""
	return s
}

// Ran counts the tests that passed or failed. Where a runner names only packages, each counts as one.
func Ran(log string) (count int) {
	for _, text := range Lines(log) {
		switch match := ranCount().FindStringSubmatch(text); {
		case match != nil:
			count += ranIn(match)
		case countedTwice().MatchString(text):
			count--
		case ranTally().MatchString(text):
			for _, match := range tallied().FindAllStringSubmatch(text, -1) {
				count += number(match[1])
			}
		}
	}
	return count
}

func ranIn(match []string) (count int) {
	if cmp.Or(match[1:]...) == "" {
		return 1
	}
	for i, group := range ranCount().SubexpNames() {
		switch group {
		case "ran":
			count += number(match[i])
		case "skipped":
			count -= number(match[i])
		}
	}
	return count
}

// number is 0 for a group that did not match.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
