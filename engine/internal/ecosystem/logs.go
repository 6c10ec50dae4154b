package ecosystem

import (
	"regexp"
	"strings"
	"sync"
)

// Logs holds, for each meaning, the regular expressions of the lines that have it, one a line.
// White space around an expression is dropped.
type Logs map[Meaning]string

// Meaning is what a line of a log tells.
type Meaning int

// What went wrong.
const (
	// RegistryRefused and RegistryDown are a package manager's failed requests.
	RegistryRefused Meaning = iota
	RegistryDown
	// DependencyProblem is a failed resolution, a stale lockfile or a known vulnerability.
	DependencyProblem
	// MissingModule is an import of a package that is not installed.
	MissingModule
	// UninstallableVersion needs another toolchain, or conflicts with another package.
	UninstallableVersion
	// LateSyntaxError is found only when the file is loaded, and so may fail tests.
	LateSyntaxError
	CompileError
	TypeError
	FormatError
	LintError
	OutOfMemory
	TestTimeout
	SnapshotMismatch
	// FailedTest has the test's name in its groups, which are joined with dots.
	FailedTest
	// FailedRun says that tests failed, and names none.
	FailedRun
	FailedAssertion
	// DifferingValues has two groups: the values that an assertion compared, in either order. It may span lines.
	DifferingValues
	// Detail helps a reader and decides nothing. ClosingLine is a tool's last word on a failure.
	Detail
	ClosingLine
	// Boilerplate is printed with any failure, or on any day.
	Boilerplate
)

// How many tests ran.
const (
	// PassedCount has the number of passed tests in its group. With no group, the line stands for one test.
	PassedCount Meaning = iota + Boilerplate + 1
	// FailedCount is a runner's closing line when tests failed.
	FailedCount
	// NoTests says that a runner found none.
	NoTests
	// RanCount adds its group named ran, and subtracts that named skipped. With neither, the line stands for one test.
	RanCount
	// RanTally is a line in which each number before "passed", "failed", "passing" or "failing" counts tests.
	RanTally
	// CountedTwice is a failure that the tally counts beside the test that holds it.
	CountedTwice
)

// Patterns lists the expressions that all ecosystems have for a meaning.
func (m Meaning) Patterns() (patterns []string) {
	for _, e := range all {
		for line := range strings.Lines(e.Logs[m]) {
			if pattern := strings.TrimSpace(line); pattern != "" {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

// Regexp joins a meaning's patterns into one, which is compiled at its first use. It matches at any line of a text.
func (m Meaning) Regexp() func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?m)(?:" + strings.Join(m.Patterns(), ")|(?:") + ")")
	})
}
