package testcount

import (
	"context"
	_ "embed"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

//go:embed pipeproof_count.py
var pythonReporter string

// python is pytest and all that is built on unittest. One reporter serves both, since a script may use either.
var python = &testRunner{starts: startsPythonTests, interprets: pythonScript, read: readPython, match: matchPython}

func isPytest(call *watch.Call) bool {
	return ecosystem.ToolOf(toolOf(call)).Name == "pytest" && isTestCall(call)
}

func startsPythonTests(call *watch.Call) bool {
	isDjango := ecosystem.Words("django django-admin django-admin.py").Has(programOf(call)) && slices.Index(argsOf(call), "test") == 0
	name := checkName(call)
	return isPytest(call) || isDjango || name == "unittest" || name == "nose2" || strings.HasSuffix(name, "manage.py test")
}

func pythonScript(call *watch.Call) string {
	words := toolOf(call)
	if programOf(call) == "python" && !slices.Contains(words, "-c") {
		words = without(words[1:], "-u -B -O -OO -b -bb -s -E -I -Wd -Wa -Wall -Werror", "-W -X")
	}
	if len(words) > 0 && path.Ext(words[0]) == ".py" {
		return words[0]
	}
	return ""
}

func readPython(ctx context.Context, r *reading) (run, error) {
	plan := rerun{
		args: argsOf(r.Call), files: map[string]string{"pipeproof_count.py": pythonReporter}, parse: parseReporterLines,
		env: []string{
			"PYTHONPATH=" + strings.TrimSuffix(scratch+":"+variable(r.Call, "PYTHONPATH"), ":"),
			"PYTEST_PLUGINS=" + strings.TrimPrefix(variable(r.Call, "PYTEST_PLUGINS")+",pipeproof_count", ","),
		},
	}
	measures := slices.ContainsFunc(plan.args, func(arg string) bool { return arg == "--cov" || strings.HasPrefix(arg, "--cov=") })
	switch {
	case !isPytest(r.Call):
		plan.files["sitecustomize.py"] = "import pipeproof_count\n\npipeproof_count.start_up()\n"
	case measures:
		plan.args, plan.skipsChecks = withFlags(plan.args, "--no-cov", "-W", "ignore:Coverage disabled"), true
	}
	return r.again(ctx, plan)
}

// parseReporterLines reads what the reporters for Python, Mocha and node:test write.
func parseReporterLines(report string) (ran run) {
	starts, ends := 0, 0
	// A test has an entry for each subtest and for a failed clean-up. Those with one id are one case.
	places := map[string]int{}
	for line := range strings.Lines(report) {
		var entry struct {
			Event, ID, Name, Written string
			Fixture                  bool
			Files                    []string
			Line                     int
			Outcome                  record.TestOutcome
		}
		if json.Unmarshal([]byte(line), &entry) != nil {
			ran.miss(reportCutShort)
			continue
		}
		files := slices.Compact(slices.DeleteFunc(entry.Files, func(file string) bool { return file == "" }))
		switch entry.Event {
		case "start":
			starts++
		case "end":
			ends++
		case "unloaded":
			ran.notLoaded(append(files, "")[0], entry.Name)
		default:
			if place, isKnown := places[entry.ID]; isKnown && entry.ID != "" {
				ran.cases[place].outcome = worse(ran.cases[place].outcome, entry.Outcome)
				continue
			}
			places[entry.ID] = len(ran.cases)
			ran.cases = append(ran.cases, testCase{
				files: files, name: entry.Name, alias: entry.Written, line: entry.Line, outcome: entry.Outcome, isFixture: entry.Fixture,
			})
		}
	}
	if starts == 0 {
		ran.miss(noReport)
	} else if ends < starts {
		ran.miss(reportCutShort)
	}
	return ran
}

func matchPython(m *matching, c testCase) []*Test {
	for _, file := range c.files {
		tests := m.testsIn(file)
		if isWholeFile := c.name == ""; isWholeFile {
			return tests
		}
		for _, name := range []string{c.name, c.alias} {
			if found := named(tests, name); len(found) > 0 {
				return lastDefined(found, c.line)
			}
		}
		if source := generatedFrom(tests, c.name); source != nil {
			return []*Test{source}
		}
	}
	return nil
}

// lastDefined picks among functions of one name. The last hides the others, unless a branch chose another.
func lastDefined(tests []*Test, line int) []*Test {
	at := slices.IndexFunc(tests, func(test *Test) bool { return line > 0 && line <= test.EndLine })
	if at < 0 {
		at = len(tests) - 1
	}
	return tests[at : at+1]
}

// generatedFrom finds test_add for test_add_0_small, which is how libraries such as parameterized and ddt name cases.
func generatedFrom(tests []*Test, name string) (source *Test) {
	for _, test := range tests {
		ending, extends := strings.CutPrefix(name, test.Name)
		isLonger := source == nil || len(test.Name) > len(source.Name)
		if extends && isLonger && strings.IndexAny(ending, "_0123456789") == 0 {
			source = test
		}
	}
	return source
}
