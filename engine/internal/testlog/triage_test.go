package testlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
)

// jobLog wraps what a step printed as GitHub would, between steps that mislead.
func jobLog(t testing.TB, command, output string) record.Triage {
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
		"a.go:3:8: missing go.sum entry for module providing package x":                          record.CategoryDependency,
		"dial: Could not resolve host\n--- FAIL: TestDial (0.00s)\n  a_test.go:1: got 1, want 2": record.CategoryTest,
		"./a.go:3:8: undefined: x":                          record.CategoryCompile,
		"Would reformat: src/a.py":                          record.CategoryFormat,
		"a.py:1:8: F401 [*] `os` imported but unused":       record.CategoryLint,
		"a.ts(1,2): error TS2304: Cannot find name":         record.CategoryType,
		"HttpError: Resource not accessible by integration": record.CategoryPermission,
		"Error: API_TOKEN is not set":                       record.CategoryPermission,
		"Could not resolve dependencies for x: Could not transfer artifact a:b: status code: 503": record.CategoryNetwork,
		"E   ModuleNotFoundError: No module named 'x'\nERROR tests/a.py":                          record.CategoryDependency,
		"Could not resolve host: x\nAssertionError: 1 != 2\nFAIL: test_a (m.T)":                   record.CategoryTest,
		"  ● a › b\n › 1 snapshot failed.":                                                        record.CategorySnapshot,
		"panic: test timed out after 10m0s\nFAIL\tm\t600.0s":                                      record.CategoryTimeout,
		"write /tmp/a: no space left on device\n./a.go:1:1: x":                                    record.CategoryResource,
		"##[error]The runner has received a shutdown signal.":                                     record.CategoryInfrastructure,
		"npm error Missing script: \"lint\"":                                                      record.CategoryConfig,
		"You have 0 Checkstyle violations.\n[ERROR] COMPILATION ERROR":                            record.CategoryCompile,
		"HTTP 503, trying again" + strings.Repeat("\nfine", 99):                                   record.CategoryUnknown,
		"Could not resolve host: x\nWould reformat: a.py":                                         record.CategoryFormat,
		"found 0 vulnerabilities":                                                                 record.CategoryUnknown,
		"nothing that is known":                                                                   record.CategoryUnknown,
	} {
		failure := jobLog(t, "make check", output)
		assert.Equal(t, want, failure.Category, output)
		assert.Equal(t, "make check", failure.FailedStep)
	}
}

func TestTheExcerptHoldsAnEarlyCauseAndTheEnd(t *testing.T) {
	failure := jobLog(t, "pytest", "FAILED tests/a.py::test_sum - assert 1 == 2"+strings.Repeat("\nchatter", 500))
	assert.Equal(t, []string{"tests/a.py::test_sum"}, failure.Tests)
	require.Len(t, failure.Excerpt, maxExcerpt)
	assert.Equal(t, 8, failure.Excerpt[1].Line)
	assert.Contains(t, failure.Excerpt[maxExcerpt-1].Text, "exit code 1")
}

func TestAnErrorThatAPassingTestPrintedExplainsNothing(t *testing.T) {
	const lookup = "=== RUN   TestDial\n=== RUN   TestDial/twice\ndial tcp: lookup x.invalid: no such host\n"
	assert.Equal(t, record.CategoryTest, Of("=== RUN   TestSum\n--- FAIL: TestSum (0.00s)\n"+lookup+"--- PASS: TestDial (0.00s)\n").Category)
	assert.Equal(t, record.CategoryNetwork, Of(lookup+"--- FAIL: TestDial (0.00s)\n=== RUN   TestSum\n--- PASS: TestSum (0.00s)\n").Category)
}

func TestAPackageThatPassesHasNoFailedTests(t *testing.T) {
	const passing = "=== RUN   TestSuite\n--- FAIL: TestSuite/inner (0.00s)\n  Error:  Not equal\n--- PASS: TestSuite (0.00s)\nPASS\nok  \tm/suite\t0.1s\n"
	unbuilt := Of("a/a_test.go:3:9: undefined: errors.Join\nFAIL\tm/a [build failed]\n" + passing)
	assert.Equal(t, []any{record.CategoryCompile, []string{}}, []any{unbuilt.Category, unbuilt.Tests})
	assert.Equal(t, []string{"TestSum"}, Of("=== RUN   TestSum\n--- FAIL: TestSum (0.00s)\nFAIL\nFAIL\tm/a\t0.1s\n"+passing).Tests)
}

func TestAnArtifactThatMavenOnlyWarnsOfIsNotTheCause(t *testing.T) {
	const missing = " Plugin a:b:1 could not be resolved: Could not find artifact a:b:jar:1\n"
	assert.Equal(t, record.CategoryDependency, Of("[ERROR]"+missing).Category)
	assert.Equal(t, record.CategoryCompile, Of("[WARNING]"+missing+"[ERROR] COMPILATION ERROR :\n").Category)
}

func TestSameFailure(t *testing.T) {
	here := jobLog(t, "go build", "/home/a/x.go:3:8: undefined: y")
	there := jobLog(t, "go build", "/srv/b/x.go:9:1: undefined: y")
	assert.True(t, Same(here, there))
	assert.Equal(t, here.Fingerprint, there.Fingerprint)
	assert.False(t, Same(here, jobLog(t, "go build", "x.go:3:8: undefined: z")))
	assert.True(t, Same(jobLog(t, "./quiet", ""), jobLog(t, "./quiet", "")))
	assert.False(t, Same(jobLog(t, "./quiet", ""), jobLog(t, "./other", "")))
}

func TestFailedTestsAreNamed(t *testing.T) {
	for output, want := range map[string]string{
		"    --- FAIL: TestA/b (0.00s)": "TestA/b",
		`{"Time":"2026-01-01T00:00:00Z","Action":"output","Output":"--- FAIL: TestA (0s)\n"}`: "TestA",
		"FAILED t/a.py::T::test_a[x - y] - assert 1 == 2":                                     "t/a.py::T::test_a[x - y]",
		"FAIL: test_a (m.T.test_a)":                                                           "test_a (m.T.test_a)",
		"  ● Console\n  ● cart › adds":                                                        "cart › adds",
		" FAIL  src/a.test.ts > cart > adds":                                                  "src/a.test.ts > cart > adds",
		"  1 failing\n\n  1) cart\n       adds:\n     Error: no":                              "cart adds",
		"not ok 1 - later # TODO\nnot ok 2 - adds":                                            "adds",
		"✖ adds (1.5ms)":                                                                      "adds",
		"test cart::adds ... FAILED":                                                          "cart::adds",
		"[ERROR] shop.CartTest.adds -- Time elapsed: 0.01 s <<< FAILURE!":                     "shop.CartTest.adds",
		`   FAIL  cart  "adds a price"`:                                                       "adds a price",
		"#9 3.21 CartTest > adds() FAILED":                                                    "CartTest > adds()",
	} {
		assert.Equal(t, []string{want}, jobLog(t, "test", output).Tests, output)
	}
}

func TestExpiredLogs(t *testing.T) {
	for log, want := range map[string]bool{"\n": true, "The logs for this run have expired.": true, "the check failed": false, "--- FAIL: TestLogsExpired/410": false} {
		assert.Equal(t, want, Expired(Of(log)), log)
	}
}

func TestJUnit(t *testing.T) {
	failure := Of(`<?xml version="1.0"?><testsuites><testsuite><testcase classname="m.T" name="passes"/>
<testcase name="adds" classname="m.T"><failure message="1 &lt; 2">AssertionError: 1 &lt; 2
at a.py:3</failure><system-out>chatter</system-out></testcase><testcase name="skips"><skipped/></testcase>`)
	assert.Equal(t, []any{record.CategoryTest, []string{"m.T.adds"}}, []any{failure.Category, failure.Tests})
	assert.Contains(t, failure.Excerpt, record.LogLine{Line: 3, Text: "at a.py:3"})
	assert.NotContains(t, Text(failure), "chatter")
}

func TestXMLInATestsOutputIsNoFailure(t *testing.T) {
	failure := Of(`<?xml version="1.0" encoding="ISO-8859-1"?><testsuite><testcase name="passes"><system-out><![CDATA[<error>` + "\x1b" + `no</error>]]></system-out></testcase>
<testcase name="fails"><error message="boom"/></testcase></testsuite>`)
	assert.Equal(t, []string{"fails"}, failure.Tests)
}

func TestFailuresOutsideTheCode(t *testing.T) {
	for log, category := range map[string]record.Category{
		"##[error]Dependabot encountered an error performing the update":                                             record.CategoryDependency,
		"##[error]The template is not valid. .github/workflows/ci.yml (Line: 9, Col: 14): Error reading JToken":      record.CategoryConfig,
		"/home/runner/work/_temp/0a-1b.sh: line 4: syntax error: unexpected end of file":                             record.CategoryConfig,
		"Timed out waiting for the postgres container to be ready":                                                   record.CategoryTimeout,
		"dependency failed to start: container shop-db-1 is unhealthy\n##[error]Process completed with exit code 1.": record.CategoryTimeout,
	} {
		assert.Equal(t, category, Of(log).Category, log)
	}
}

func TestTheCauseIsNotTheClosingHint(t *testing.T) {
	assert.Equal(t, "the table has 3 rows", Of("the table has 3 rows\nPlease look at it.\nRun make table to mend it.\n").Cause)
	assert.Contains(t, Of("--- kiln.py\n+++ kiln.py\n-a\n+b\nWould fix 1 error.\nTidy up!\n").Cause, "kiln.py")
	assert.Contains(t, Of("[ERROR] COMPILATION ERROR :\n[ERROR] /src/A.java:[3,9] cannot find symbol\n").Cause, "cannot find symbol")
	assert.Equal(t, "a.go is not as the check wants it", Of("--- a.go.orig\n+++ a.go\n-a\n+b\n").Cause)
	assert.Equal(t, "error: needless return", Of("error: needless return\n --> src/lib.rs:2:5\n  = note: `-D clippy::x` implied by `-D warnings`\nerror: could not compile `a`\n").Cause)
}

func TestAToleratedFailureIsPassedOver(t *testing.T) {
	step := func(command, output string) string {
		return "##[group]Run " + command + "\n##[endgroup]\n" + output + "\n##[error]Process completed with exit code 1.\n"
	}
	assert.Equal(t, "go test", Of(step("mv a b", "no a")+step("go test", "--- FAIL: TestA")).FailedStep)
	assert.Equal(t, "./check", Of(step("./check", "bad")+step("upload results", "401 Unauthorized")).FailedStep)
}

func TestTheFingerprintKeepsCodesAndCases(t *testing.T) {
	of := func(output string) string { return jobLog(t, "check", output).Fingerprint }
	assert.Equal(t, of("at 2026-01-02T03:04:05Z /tmp/a1b/x failed, id 0xc0001 after 1.5s"), of("at 2027-05-06T07:08:09Z /tmp/zz9/y failed, id 0xdead0 after 20s"))
	assert.Equal(t, of("FAIL: test_a (m.T)"), of("FAIL: test_a (m.T.test_a)"))
	assert.NotEqual(t, of("a.py:1:1: F401 x"), of("a.py:1:1: F841 x"))
	assert.NotEqual(t, of("--- FAIL: TestA/1"), of("--- FAIL: TestA/2"))
}

// The index may only spare work, never change an answer.
func TestTheIndexFindsWhatEveryPatternWould(t *testing.T) {
	x := signalIndex()
	for _, line := range []string{"", "FAILED (failures=1)", "HTTP Error 503", "İ error TS1: X", "E   assert 1", "  3:1  error  no", "F401 [*] `os`", "Killed"} {
		var want []int
		for i, s := range x.signals {
			if s.pattern.MatchString(line) {
				want = append(want, i)
			}
		}
		assert.ElementsMatch(t, want, x.matches(line, nil), line)
	}
}

func TestTestsThatRanAreCounted(t *testing.T) {
	for log, want := range map[string]int{
		"Ran 5 tests in 0.1s\nFAILED (failures=1, skipped=2)":                 3,
		"== 2 failed, 3 passed, 4 skipped in 1.20s ==":                        5,
		"# pass 2\n# fail 1\n# skipped 1":                                     3,
		"Tests:       1 failed, 3 skipped, 4 passed, 8 total":                 5,
		"test result: FAILED. 1 passed; 1 failed; 2 ignored":                  2,
		"[ERROR] Tests run: 9, Failures: 2, Errors: 0, Skipped: 1":            8,
		"ok  \tm/a\t0.1s\nFAIL\tm/b\t0.1s\nok  \tm/c\t0.1s [no tests to run]": 2,
	} {
		assert.Equal(t, want, Ran(log), log)
	}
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
	f.Add(`<testsuite><testcase name="a"><failure message="b"><![CDATA[c]]></failure>`)
	f.Fuzz(func(t *testing.T, log string) {
		failure, err := Triage(strings.NewReader(log))
		require.NoError(t, err)
		require.LessOrEqual(t, len(failure.Excerpt), maxExcerpt)
		require.True(t, Same(failure, failure))
		Places(Lines(log))
		Ran(log)
	})
}
