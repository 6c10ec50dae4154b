package record

// TestResult is how one test ended in a job. The cases of a parameterised test count as one.
type TestResult struct {
	// Name is the test's name in its file, with the classes or suites around it.
	Name string `json:"name"`
	// File is empty where the runner does not tell it, and Line is 0 for a test that was not found in the file.
	File    string      `json:"file,omitempty"`
	Line    int         `json:"line,omitempty"`
	Outcome TestOutcome `json:"outcome"`
	// Counts is set when it ran, in a job that a pull request which changes its file must pass.
	Counts bool `json:"counts,omitempty"`
}

// TestOutcome says how a test ended.
type TestOutcome string

// The outcomes. A test that is expected to fail counts as skipped, since it cannot turn a job red.
const (
	TestPassed  TestOutcome = "passed"
	TestFailed  TestOutcome = "failed"
	TestSkipped TestOutcome = "skipped"
)

// ChangedTest is a test that a change touches.
type ChangedTest struct {
	Name string `json:"name"`
	// File and Line are the base's for a test that was removed.
	File   string     `json:"file"`
	Line   int        `json:"line"`
	Change TestChange `json:"change"`
	// Ran is set when a job was seen to run it.
	Ran bool `json:"ran"`
	// FailsWithoutChange is set when it was seen to fail on the base's code.
	FailsWithoutChange bool `json:"fails_without_change"`
	// Note says what else was seen, such as that it expects another value now.
	Note string `json:"note,omitempty"`
}

// TestChange says what a change did to a test.
type TestChange string

// The changes.
const (
	TestAdded    TestChange = "added"
	TestEdited   TestChange = "edited"
	TestRemoved  TestChange = "removed"
	TestSilenced TestChange = "silenced"
)

// ChangedLine is the Kind of the experiments that put a defect into one line of a change, and UntestedChange their rule.
const (
	ChangedLine    = "changed-line"
	UntestedChange = "untested-change"
)
