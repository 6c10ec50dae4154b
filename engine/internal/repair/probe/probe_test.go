package probe

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	v8Report       = `{"result": [{"url": "file:///a.js", "functions": [{"ranges": [{"endOffset": 20, "count": 1}, {"startOffset": 4, "endOffset": 7}]}]}]}`
	istanbulReport = `{"/b.js": {"statementMap": {"0": {"start": {"line": 4}}, "1": {"start": {"line": 5}}}, "s": {"0": 2, "1": 0}}}`
)

func TestReports(t *testing.T) {
	assert.Equal(t, map[string][]int{"m/a.go": {3, 4}}, parseProfile("mode: set\nm/a.go:3.2,4.9 1 1\nm/a.go:7.2,8.9 1 0\n"))
	// The first line takes three units of UTF-16, and five bytes.
	read := func(string) string { return "😀\n  no\n\nyes\n" }
	assert.Equal(t, map[string][]int{"/a.js": {1, 4}, "/b.js": {4}}, parseCoverage(v8Report+istanbulReport, read))
}

func TestFailedSubtestsAreMeasuredFirst(t *testing.T) {
	verbose := "--- PASS: TestA (0s)\n--- FAIL: TestB (0s)\n    --- PASS: TestB/x (0s)\n    --- FAIL: TestB/y (0s)\n"
	assert.Equal(t, []string{"TestB/y", "TestB/x", "TestA", "TestC"}, goLeaves([]string{"TestB", "TestB/y"}, verbose, "TestA\nTestB\nTestC\n"))
}

func FuzzReports(f *testing.F) {
	f.Add(v8Report + istanbulReport)
	f.Fuzz(func(_ *testing.T, report string) {
		parseProfile(report)
		parseCoverage(report, func(string) string { return report })
	})
}
