package testlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
)

// jobLog wraps what a step printed as GitHub would, between steps that mislead.
func jobLog(t testing.TB, command, output string) Failure {
	text := "##[group]Run make noise\n##[endgroup]\n--- FAIL: TestTolerated\n" +
		"##[group]Run " + command + "\n\x1b[36;1m" + command + "\x1b[0m\nshell: /usr/bin/bash -e {0}\n##[endgroup]\n" +
		output + "\n##[error]Process completed with exit code 1.\nPost job cleanup.\nCould not resolve host: x"
	const stamp = "2026-01-02T03:04:05.1234567Z "
	failure, err := Triage(strings.NewReader("\ufeff" + stamp + strings.ReplaceAll(text, "\n", "\r\n"+stamp)))
	require.NoError(t, err)
	return failure
}

func TestCategories(t *testing.T) {
	for output, want := range map[string]record.Category{
		"a.go:3:8: missing go.sum entry for module providing package x": record.CategoryDependency,
		"dial: Could not resolve host\n--- FAIL: TestDial (0.00s)":      record.CategoryTest,
		"./a.go:3:8: undefined: x":                                      record.CategoryCompile,
		"Would reformat: src/a.py":                                      record.CategoryFormat,
		"a.py:1:8: F401 [*] `os` imported but unused":                   record.CategoryLint,
		"a.ts(1,2): error TS2304: Cannot find name":                     record.CategoryType,
		"HttpError: Resource not accessible by integration":             record.CategoryPermission,
		"nothing that is known":                                         record.CategoryUnknown,
	} {
		failure := jobLog(t, "make check", output)
		assert.Equal(t, want, failure.Category, output)
		assert.Equal(t, "make check", failure.FailedStep)
		assert.Equal(t, "make check", failure.Script)
	}
}

func TestTheExcerptHoldsAnEarlyCauseAndTheEnd(t *testing.T) {
	failure := jobLog(t, "pytest", "FAILED tests/a.py::test_sum - assert 1 == 2"+strings.Repeat("\nchatter", 500))
	assert.Equal(t, []string{"tests/a.py::test_sum"}, failure.Tests)
	require.Len(t, failure.Excerpt, maxExcerpt)
	assert.Equal(t, 8, failure.Excerpt[0].Line)
	assert.Contains(t, failure.Excerpt[maxExcerpt-1].Text, "exit code 1")
}

func TestSameFailure(t *testing.T) {
	here := jobLog(t, "go build", "/home/a/x.go:3:8: undefined: y")
	there := jobLog(t, "go build", "/srv/b/x.go:9:1: undefined: y")
	assert.True(t, here.Same(there))
	assert.Equal(t, here.Fingerprint, there.Fingerprint)
	assert.False(t, here.Same(jobLog(t, "go build", "x.go:3:8: undefined: z")))
	assert.True(t, jobLog(t, "./quiet", "").Same(jobLog(t, "./quiet", "")))
	assert.False(t, jobLog(t, "./quiet", "").Same(jobLog(t, "./other", "")))
}

func TestSummaries(t *testing.T) {
	for log, want := range map[string]Summary{
		"ok  \tm/a\t0.01s\nok  \tm/b\t0.01s [no tests to run]\nRan 20 tests in 0.1s\n# pass 300\n": {Passed: 321},
		"?   \tm\t[no test files]\nRan 0 tests in 0.000s\n":                                        {None: true},
		"==== 2 failed, 3 passed in 1.20s ====\n":                                                  {Passed: 3, Failure: "==== 2 failed, 3 passed in 1.20s ===="},
		"==== 1 failed in 1.20s ====\n==== 1 passed in 0.20s ====\n":                               {Passed: 1},
		"nothing about tests\n": {},
	} {
		assert.Equal(t, want, Summarise(log), log)
	}
}

func FuzzTriage(f *testing.F) {
	f.Add("##[group]Run a\nshell: b\n##[endgroup]\nnot ok 1 - x\n##[error]y")
	f.Fuzz(func(t *testing.T, log string) {
		failure, err := Triage(strings.NewReader(log))
		require.NoError(t, err)
		require.LessOrEqual(t, len(failure.Excerpt), maxExcerpt)
		require.True(t, failure.Same(failure))
	})
}
