package repair

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/repair/probe"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestTheRerunsGiveTheStatedConfidence(t *testing.T) {
	assert.Equal(t, 29, runsFor(0.95, 0.1))
	assert.Equal(t, 299, runsFor(0.95, 0.01))
	assert.InDelta(t, 0.409, (&reruns{runs: 5, failures: 5}).flake(0.1).Confidence, 0.001)
}

func TestSpectrum(t *testing.T) {
	ran := func(outcome string, lines ...int) probe.Test {
		return probe.Test{Outcome: outcome, Lines: map[string][]int{"a": lines}}
	}
	scores := spectrum([]probe.Test{ran(probe.Failed, 1, 2), ran(probe.Passed, 1, 3), ran(probe.Passed, 1), ran(probe.Passed, 1)}, func(name string) string { return name })
	assert.Len(t, scores, 2)
	assert.Equal(t, []float64{0.5, 0.5, 1, 1}, []float64{scores[spot{"a", 1}].Ochiai, scores[spot{"a", 1}].Tarantula, scores[spot{"a", 2}].Ochiai, scores[spot{"a", 2}].Tarantula})
}

func TestACheckBecomesItsFixer(t *testing.T) {
	for call, want := range map[string]string{
		"uv run ruff format --check src":              "uv run ruff format src",
		"python -m black --check --diff .":            "python -m black .",
		"go run mvdan.cc/gofumpt@v0.7.0 -l .":         "go run mvdan.cc/gofumpt@v0.7.0 -w .",
		"node node_modules/.bin/../eslint/bin/e.js .": "node node_modules/.bin/../eslint/bin/e.js --fix .",
		"cargo +nightly fmt --all -- --check":         "cargo +nightly fmt --all --",
		"./mvnw -B spotless:check verify":             "./mvnw -B spotless:apply",
		"cargo test":                                  "",
		"prettier --version":                          "",
	} {
		found, _, _ := rewriting(&watch.Call{Argv: strings.Fields(call)}, "")
		assert.Equal(t, want, strings.Join(found.argv, " "), call)
	}
}

func TestALinterThatPassedIsNotAskedToFix(t *testing.T) {
	red := &attempt{
		Result: &runner.Result{Steps: []runner.StepResult{{Failed: true, Conclusion: record.JobFailure}}},
		calls:  []*watch.Call{{Argv: []string{"eslint", "."}}, {Argv: []string{"prettier", "--check", "."}, Code: 1}},
	}
	commands := rewritingAll(red)[0].commands
	assert.Len(t, commands, 1)
	assert.Equal(t, "prettier", commands[0].name)
}

func TestExpectedValuesAreFoundAfterASentence(t *testing.T) {
	for line, want := range map[string][]string{
		`a_test.go:9: Not the expected text. Expected "Late. It has to be so", got "Early"`: {`"Late. It has to be so"`, `"Early"`},
		`AssertionError: expected 1 to equal 2`:                                             {"1", "2"},
		`a_test.go:9: want 1.5, got 2`:                                                      {"1.5", "2"},
	} {
		assert.Equal(t, want, slices.DeleteFunc(mismatch().FindStringSubmatch(line)[1:], func(value string) bool { return value == "" }))
	}
}

func TestAGuessThatFailsAtTheSameLineIsNotBuiltOn(t *testing.T) {
	failing := func(output string) *attempt {
		steps := []runner.StepResult{{Failed: true, Conclusion: record.JobFailure}}
		return &attempt{Result: &runner.Result{Leg: &runner.Leg{}, Steps: steps}, lines: []string{output}, failure: testlog.Of(output)}
	}
	r, guess := &repairer{red: failing("a.py:3: error: no fields  [attr-defined]")}, candidate{partial: true, isGuess: true}
	assert.False(t, r.getsFurther(guess, failing("a.py:3: error: no Field  [attr-defined]")))
	assert.True(t, r.getsFurther(guess, failing("a.py:9: error: no size  [attr-defined]")))
}

func TestWhatAPatchMayTouch(t *testing.T) {
	for _, c := range []struct {
		kind                      kind
		name, before, after, want string
	}{
		{editsCode, "a.py", "x = 1", "x = 2", ""},
		{editsCode, "a.py", "x = 1", "x = 1  # noqa", "silences"},
		{editsCode, "test_a.py", "x = 1", "x = 2", changesExpectation},
		{generates, "expected.txt", "1", "2", changesExpectation},
		{tidies, "test_a.py", "def test_a():\n  assert f() == True", "def test_a():\n  assert f()", ""},
		{tidies, ".github/workflows/ci.yml", "on:  push", "on: push", "what is checked"},
		{tidies, "jest.config.js", "a  = 1", "a = 1;", ""},
		{tidies, "jest.config.js", "a = 1", "a = 2", "what is checked"},
		{editsCode, "setup.cfg", "[flake8]", "[flake8]\nignore = F", "what is checked"},
		{editsCode, "package.json", `{"scripts": {"test": "jest"}}`, `{"scripts": {"test": "true"}}`, "what is checked"},
		{editsCode, "tox.toml", "commands = [['pytest']]", "commands = []", "what is checked"},
		{editsCode, ".mvn/maven.config", "-B", "-DskipTests", "what is checked"},
		{editsCode, "ci/lint.sh", "ruff check", "true", "what is checked"},
		{tidies, "conftest.py", "import os\nx = 1", "x = 1", ""},
		{editsCode, "conftest.py", "x = 1", "x = 2", "what is checked"},
		{editsCode, "go.mod", "module m", "module m\nreplace github.com/stretchr/testify => ./fake", "what is checked"},
		{changesDependencies, "go.mod", "module m", "module m\nrequire example.com/a v1.0.0", ""},
		{changesDependencies, "package.json", `{}`, `{"dependencies": {"a": "1"}}`, ""},
		{changesDependencies, "pyproject.toml", "[tool.ruff]\nignore = []", "[tool.ruff]\nignore = ['F']", "what is checked"},
	} {
		offered := &candidate{kind: c.kind}
		got := judgeFile(offered, worktree.Change{Name: c.name, OldMode: worktree.Regular, NewMode: worktree.Regular}, c.before, c.after) + offered.review
		assert.Contains(t, got, c.want, c.after)
		assert.Equal(t, c.want == "", got == "", got)
	}
}

func TestPins(t *testing.T) {
	releases := strings.Fields("1.0 1.9 2.0 2.1 2.2 2.3 2.4.0 2.4.1 3.0")
	assert.Equal(t, []int{6, 5, 4, 1}, olderReleases(releases, "2.4.1"))
}

// GNU make prefers two of these names to Makefile, so a new file with one of them replaces every check.
func TestAPatchMayNotAddAMakefile(t *testing.T) {
	for _, name := range []string{"makefile", "GNUmakefile", "Makefile", "web/makefile"} {
		added := worktree.Change{Name: name, OldMode: worktree.Absent, NewMode: worktree.Regular}
		assert.Equal(t, "it changes what is checked, or how, in "+name, judgeFile(&candidate{kind: editsCode}, added, "", "lint: ; true\n"))
	}
}
