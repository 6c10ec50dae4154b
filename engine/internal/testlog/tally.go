package testlog

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// failedCount's first two groups count failures beside the passes, and its third among them.
var failedCount = lazy.Regexp(`(\d+) fail(?:ed|ing)\b|\bfail (\d+)$|(?:\bfailures=|\berrors=|Failures: |Errors: )(\d+)`)

// Tally returns how many tests ran, and how many of those passed.
func (s Summary) Tally() (ran, passed int) {
	ran, passed = s.Passed, s.Passed
	if strings.HasPrefix(s.Failure, "FAIL\t") {
		return ran + 1, passed
	}
	for _, match := range failedCount().FindAllStringSubmatch(s.Failure, -1) {
		beside, _ := strconv.Atoi(cmp.Or(match[1], match[2]))
		among, _ := strconv.Atoi(match[3])
		ran, passed = ran+beside, passed-among
	}
	return ran, max(passed, 0)
}
