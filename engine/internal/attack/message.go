package attack

import (
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
)

var (
	statesFailure  = lazy.Regexp(`(?:\w*(?:Error|Exception|Failure)\b(?: \[\w+\])?:|\w+_test\.go:\d+:|^E {2,}|assertion .*failed|^\s*expect\().*\S`)
	startsNextTest = lazy.Regexp(`^\s*(FAIL|ERROR|--- |=== |____|not ok|● )`)
)

// linesOfMessage is how far below a test's name its error may stand.
const linesOfMessage = 60

// failureMessage returns a sentence with the line in which a red job says what was wrong with a test, or "".
func failureMessage(result *runner.Result, test string) string {
	if result.FailedStep() < 0 {
		return ""
	}
	lines := testlog.Lines(result.Steps[result.FailedStep()].Log)
	// The first mention may only say that it has started.
	for start, line := range slices.Backward(lines) {
		if !isNamedIn(line, test) {
			continue
		}
		for i, next := range lines[start:min(len(lines), start+linesOfMessage)] {
			if i > 0 && startsNextTest().MatchString(next) {
				break
			}
			if message := statesFailure().FindString(next); message != "" {
				return fmt.Sprintf(" It says `%s`.", oneLine([]string{message}))
			}
		}
	}
	return ""
}
