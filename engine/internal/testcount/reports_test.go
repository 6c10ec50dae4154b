package testcount

import (
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

// Each sample is a whole report with one test that passed and one that failed.
const (
	goEvents = `{"Action":"run","Package":"p","Test":"TestA"}
{"Action":"pass","Package":"p","Test":"TestA"}
{"Action":"fail","Package":"p","Test":"TestB"}
{"Action":"fail","Package":"p"}
`
	reporterLines = `{"event":"start"}
{"id":"a","files":["/w/test_a.py"],"name":"test_a","line":1,"outcome":"passed"}
{"id":"b","files":["/w/test_a.py"],"name":"test_b","outcome":"passed"}
{"id":"b","files":["/w/test_a.py"],"name":"test_b","outcome":"failed"}
{"event":"end"}
`
	jestReport = `{"testResults":[{"name":"/w/a.test.js","status":"failed","assertionResults":[
{"ancestorTitles":["s"],"title":"a 1","status":"passed","location":{"line":1}},
{"title":"b","status":"failed"}
]}]}
`
	libtestEvents = `{ "type": "suite", "event": "started" }
{ "type": "test", "name": "tests::a", "event": "ok" }
{ "type": "test", "name": "tests::b", "event": "failed" }
{ "type": "suite", "event": "failed" }
`
	junitReport = `<?xml version="1.0" encoding="UTF-8"?><testsuite name="p.ATest">
<testcase classname="p.ATest" name="a"/>
<testcase classname="p.ATest" name="b"><failure/></testcase>
</testsuite>
`
)

func TestAReportThatIsCutShortIsMissed(t *testing.T) {
	for report, parse := range map[string]func(string) run{
		goEvents: parseGoEvents, reporterLines: parseReporterLines, jestReport: parseJestReport, libtestEvents: parseLibtestEvents, junitReport: parseJUnit,
	} {
		whole := parse(report)
		assert.Empty(t, whole.missed, report)
		assert.Equal(t, 2, whole.count(), report)
		assert.True(t, whole.failed(), report)
		// It is cut at every place after its first line.
		for end := strings.Index(report, "\n") + 1; end < len(report)-1; end++ {
			assert.NotEmpty(t, parse(report[:end]).missed, report[:end])
		}
	}
}

// fuzzReport also takes what a parser returns through every matcher, since all of it comes from a sandbox.
func fuzzReport(f *testing.F, sample string, parse func(string) run) {
	declared := newIndex(Find(fstest.MapFS{
		"test_a.py":    {Data: []byte("def test_a():\n    pass\n")},
		"a_test.go":    {Data: []byte("package p\nfunc TestA(t *testing.T) {}\n")},
		"a.test.js":    {Data: []byte("it(`a ${n}`, () => {})\n")},
		"src/lib.rs":   {Data: []byte("#[test]\nfn a() {}\n")},
		"p/ATest.java": {Data: []byte("class ATest { @Test void a() {} }\n")},
	}))
	f.Add(sample)
	f.Fuzz(func(t *testing.T, report string) {
		ran := parse(report)
		assert.LessOrEqual(t, ran.count(), len(ran.cases))
		for _, runner := range testRunners {
			for _, result := range declared.fold(ran.cases, runner.match, "/w") {
				assert.NotZero(t, outcomeRank[result.Outcome])
				assert.True(t, utf8.ValidString(result.Name+result.File))
			}
		}
	})
}

func FuzzGoEvents(f *testing.F)      { fuzzReport(f, goEvents, parseGoEvents) }
func FuzzReporterLines(f *testing.F) { fuzzReport(f, reporterLines, parseReporterLines) }
func FuzzJestReport(f *testing.F)    { fuzzReport(f, jestReport, parseJestReport) }
func FuzzLibtestEvents(f *testing.F) { fuzzReport(f, libtestEvents, parseLibtestEvents) }
func FuzzJUnit(f *testing.F)         { fuzzReport(f, junitReport, parseJUnit) }

func FuzzGoListing(f *testing.F) {
	fuzzReport(f, "p\t/w/a_test.go\n", func(listing string) run {
		ran := parseGoEvents(goEvents)
		ran.placeGoPackages(listing)
		return ran
	})
}

func FuzzDepInfo(f *testing.F) {
	fuzzReport(f, `/w/target/a.d: src/lib.rs src/a\ b.rs`, func(rule string) run {
		ran := parseLibtestEvents(libtestEvents)
		for i := range ran.cases {
			ran.cases[i].files = parseDepInfo(rule, "/w")
		}
		return ran
	})
}
