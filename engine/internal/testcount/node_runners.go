package testcount

import (
	"context"
	_ "embed"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

var (
	//go:embed mocha_reporter.cjs
	mochaReporter string
	//go:embed node_reporter.cjs
	nodeReporter string
)

const (
	reporterName = "reporter.cjs"
	reporterFile = scratch + "/" + reporterName
	// noCoverage turns off what c8 has turned on.
	noCoverage = "NODE_V8_COVERAGE="
)

var (
	jest     = &testRunner{starts: startsJest, read: readJest, match: matchNode}
	vitest   = &testRunner{starts: startsVitest, read: readVitest, match: matchNode}
	mocha    = &testRunner{starts: startsMocha, read: readMocha, match: matchNode}
	nodeTest = &testRunner{starts: startsNodeTest, interprets: nodeScript, read: readNodeTest, match: matchNode}
)

// startsTool is false for a worker, which runs from the same package as its runner, and for a package manager that is given the tool's name.
func startsTool(call *watch.Call, program string) bool {
	isWorker := variable(call, "NODE_CHANNEL_FD") != "" && len(argsOf(call)) == 0
	return programOf(call) == program && isTestCall(call) && !isWorker
}

func startsJest(call *watch.Call) bool {
	onlyTells := ecosystem.Words("--showConfig --clearCache").AnyIn(argsOf(call))
	return !onlyTells && (startsTool(call, "jest") || startsTool(call, "react-scripts"))
}

func startsVitest(call *watch.Call) bool {
	return startsTool(call, "vitest") && slices.Index(argsOf(call), "bench") != 0
}

func startsMocha(call *watch.Call) bool {
	return startsTool(call, "mocha") || programOf(call) == "_mocha"
}

func startsNodeTest(call *watch.Call) bool { return isNodeTest(call) || startsTool(call, "borp") }

// isNodeTest looks at all the words, since a loader from node_modules may stand before the flag.
func isNodeTest(call *watch.Call) bool {
	return ecosystem.Program(call.Argv[0]) == "node" && slices.Contains(nodeFlags(call), "--test")
}

const nodeValues ecosystem.Words = "-r --require --import --loader --experimental-loader -C --conditions --env-file --test-reporter " +
	"--test-reporter-destination --test-name-pattern --test-concurrency --test-timeout"

// nodeFlags returns the arguments that are node's own.
func nodeFlags(call *watch.Call) []string {
	args, end := call.Argv[1:], 0
	for end < len(args) && strings.HasPrefix(args[end], "-") {
		if nodeValues.Has(args[end]) {
			end++
		}
		end++
	}
	return args[:min(end, len(args))]
}

func nodeScript(call *watch.Call) string {
	if ecosystem.Program(call.Argv[0]) != "node" {
		return ""
	}
	rest := call.Argv[1+len(nodeFlags(call)):]
	if len(rest) == 0 || ecosystem.Words("-e -p -c --eval --check").AnyIn(nodeFlags(call)) || strings.Contains(rest[0], "node_modules/") {
		return ""
	}
	if path.Ext(rest[0]) == "" {
		return rest[0] + ".js"
	}
	return rest[0]
}

func readJest(ctx context.Context, r *reading) (run, error) {
	args := without(argsOf(r.Call), "--json --coverage --no-coverage --collectCoverage --collect-coverage --testLocationInResults", "--outputFile")
	args = withFlags(args, "--json", "--outputFile="+reportFile, "--testLocationInResults", "--coverage=false")
	left := pathGiven(argsOf(r.Call), "--outputFile", r.Call.Dir)
	return r.again(ctx, rerun{args: args, env: []string{noCoverage}, left: left, skipsChecks: true, parse: parseJestReport})
}

func readVitest(ctx context.Context, r *reading) (run, error) {
	args := without(argsOf(r.Call), "", "--reporter --outputFile --outputFile.json --outputFile.junit")
	args = slices.DeleteFunc(args, func(arg string) bool {
		return arg == "--coverage" || arg == "--no-coverage" || strings.HasPrefix(arg, "--coverage=") || strings.HasPrefix(arg, "--coverage.enabled")
	})
	args = withFlags(args, "--reporter=json", "--outputFile="+reportFile, "--coverage.enabled=false")
	left := pathGiven(argsOf(r.Call), "--outputFile --outputFile.json", r.Call.Dir)
	return r.again(ctx, rerun{args: args, left: left, skipsChecks: true, parse: parseJestReport})
}

func readMocha(ctx context.Context, r *reading) (run, error) {
	args := withFlags(without(argsOf(r.Call), "", "--reporter -R"), "--reporter", reporterFile)
	return r.again(ctx, rerun{
		args: args, env: []string{noCoverage}, files: map[string]string{reporterName: mochaReporter}, parse: parseReporterLines,
	})
}

func readNodeTest(ctx context.Context, r *reading) (run, error) {
	const reporterFlags = "--test-reporter --test-reporter-destination"
	plan := rerun{env: []string{noCoverage}, files: map[string]string{reporterName: nodeReporter}, skipsChecks: true, parse: parseReporterLines}
	if options := variable(r.Call, "NODE_OPTIONS"); strings.Contains(options, "--test-reporter") {
		plan.env = append(plan.env, "NODE_OPTIONS="+strings.Join(without(strings.Fields(options), "", reporterFlags), " "))
	}
	if programOf(r.Call) == "borp" {
		plan.args = withFlags(without(argsOf(r.Call), "--coverage -C --check-coverage", "--reporter -r"), "--reporter", reporterFile)
		return r.again(ctx, plan)
	}
	own := nodeFlags(r.Call)
	flags := without(own, "--experimental-test-coverage", reporterFlags+" --test-coverage-lines --test-coverage-branches --test-coverage-functions")
	plan.argv = slices.Concat(r.Call.Argv[:1], []string{"--test-reporter=" + reporterFile}, flags, r.Call.Argv[1+len(own):])
	return r.again(ctx, plan)
}

// parseJestReport reads the JSON of Jest, which Vitest writes too.
func parseJestReport(text string) (ran run) {
	var report struct {
		TestResults []struct {
			Name, Status     string
			AssertionResults []struct {
				AncestorTitles []string
				Title, Status  string
				Failing        bool
				Location       struct{ Line int }
			}
		}
	}
	if text == "" {
		return run{missed: noReport}
	}
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		ran.miss("its report cannot be read: %v", err)
	}
	for _, file := range report.TestResults {
		if file.Status == "failed" && len(file.AssertionResults) == 0 {
			ran.notLoaded(file.Name, path.Base(file.Name))
		}
		for _, test := range file.AssertionResults {
			outcome := record.TestSkipped
			switch {
			case test.Status == "failed":
				outcome = record.TestFailed
			case test.Status == "passed" && !test.Failing:
				outcome = record.TestPassed
			}
			// Old versions of Vitest start with the file's suite, which has no title.
			name := strings.TrimPrefix(strings.Join(append(test.AncestorTitles, test.Title), suiteSeparator), suiteSeparator)
			ran.add(file.Name, name, test.Location.Line, outcome)
		}
	}
	return ran
}

func matchNode(m *matching, c testCase) []*Test {
	if len(c.files) == 0 {
		return nil
	}
	// What follows a test's name is that of a subtest.
	for name := c.name; ; {
		if found := m.titled(m.testsIn(c.files[0]), name, c.line); len(found) > 0 {
			return found
		}
		at := strings.LastIndex(name, suiteSeparator)
		if at < 0 {
			return m.titled(m.sharedNodeTests(), c.name, 0)
		}
		name = name[:at]
	}
}

// sharedNodeTests returns the tests that a runner may report under the name of another file, which has loaded theirs.
// They are those of the files that the report does not name, less those whose names are too vague to tell.
func (m *matching) sharedNodeTests() []*Test {
	if m.shared != nil {
		return m.shared
	}
	reported := map[string]bool{}
	for _, c := range m.cases {
		for _, file := range c.files {
			reported[m.relative(file)] = true
		}
	}
	m.shared = []*Test{}
	for _, file := range m.files {
		if reported[file] || ecosystem.OfSource(file) != ecosystem.Node {
			continue
		}
		for _, test := range m.byFile[file] {
			if title := ecosystem.ShortTestName(test.Name); literalLength(title) > len(title)/2 {
				m.shared = append(m.shared, test)
			}
		}
	}
	return m.shared
}

// computedPart matches what stands for a value in a title: an expression, or a placeholder of a table's row.
var computedPart = lazy.Regexp(`\$\{[^}]*\}|%[sdifjopO#$%]|\$[\w#]+(?:\.\w+)*`)

// FixedParts splits a test's name at the parts that are filled in when it runs.
func FixedParts(name string) []string { return computedPart().Split(name, -1) }

func literalLength(name string) int { return len(computedPart().ReplaceAllString(name, "")) }

// titled returns the tests that a reported name fits best.
func (m *matching) titled(tests []*Test, name string, line int) []*Test {
	if exact := named(tests, name); len(exact) > 0 {
		return m.oneOf(exact, line)
	}
	var fitting, atLine []*Test
	for _, test := range tests {
		if !m.pattern(test).MatchString(name) {
			continue
		}
		fitting = append(fitting, test)
		if test.Line <= line && line <= test.EndLine {
			atLine = append(atLine, test)
		}
	}
	if len(atLine) == 1 {
		return atLine
	}
	longest := 0
	for _, test := range fitting {
		longest = max(longest, literalLength(writtenName(*test)))
	}
	return slices.DeleteFunc(fitting, func(test *Test) bool { return literalLength(writtenName(*test)) < longest })
}

// oneOf picks among tests of one name: by the line, or else in their order.
func (m *matching) oneOf(tests []*Test, line int) []*Test {
	at := slices.IndexFunc(tests, func(test *Test) bool { return test.Line <= line && line <= test.EndLine })
	if at < 0 {
		at = max(slices.IndexFunc(tests, func(test *Test) bool { return m.outcomes[test] == "" }), 0)
	}
	return tests[at : at+1]
}

// pattern lets computed parts be anything, and allows further suites, since a function that declares tests may be called in any.
func (m *matching) pattern(test *Test) *regexp.Regexp {
	if m.patterns[test] == nil {
		const anySuites = "(?:.*" + suiteSeparator + ")?"
		literals := FixedParts(strings.ToValidUTF8(writtenName(*test), "?"))
		for i, literal := range literals {
			literals[i] = strings.ReplaceAll(regexp.QuoteMeta(literal), suiteSeparator, suiteSeparator+anySuites)
		}
		pattern, err := regexp.Compile("(?s)^" + anySuites + strings.Join(literals, ".*") + "$")
		if err != nil {
			pattern = regexp.MustCompile(`^\b$`) // a name that is too long for a pattern fits nothing
		}
		m.patterns[test] = pattern
	}
	return m.patterns[test]
}
