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
