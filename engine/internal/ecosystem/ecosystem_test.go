package ecosystem

import (
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachToolIsDescribedOnce(t *testing.T) {
	home := map[string]string{}
	for _, e := range All() {
		for _, tool := range e.Tools {
			if tool.Aliases != "" {
				assert.Len(t, tool.Names.List(), 1, "the aliases %q belong to one program", tool.Aliases)
			}
			for _, name := range append(tool.Names.List(), tool.Aliases.List()...) {
				assert.Empty(t, home[name], "%s is in %s too", name, e.Name)
				home[name] = e.Name
			}
		}
	}
}

func TestEveryPatternIsWellFormed(t *testing.T) {
	for _, e := range All() {
		files := e.Files
		for _, pattern := range (files.Tests + " " + files.TestFolders + " " + files.Settings + " " + files.Scripts + " " + files.Output).List() {
			_, err := path.Match(pattern, "")
			require.NoError(t, err, pattern)
		}
	}
	for meaning := range CountedTwice + 1 {
		require.NotEmpty(t, meaning.Patterns(), "an empty list of patterns would match every line")
		for _, pattern := range meaning.Patterns() {
			compiled, err := regexp.Compile(pattern)
			require.NoError(t, err)
			if meaning == DifferingValues {
				assert.Equal(t, 2, compiled.NumSubexp(), pattern)
			}
		}
	}
}

func TestALanguageThatIsParsedHasWhatAttackAndRepairNeed(t *testing.T) {
	for _, e := range All() {
		if len(e.Language.Grammars) == 0 {
			continue
		}
		assert.NotEmpty(t, e.Language.Phrases.And, e.Name)
		assert.NotEmpty(t, e.Language.Defect.Statement, e.Name)
		assert.NotEmpty(t, e.Files.Manifests, e.Name)
		for _, meaning := range []Meaning{FailedTest, PassedCount, FailedCount} {
			assert.NotEmpty(t, e.Logs[meaning], "%s lacks meaning %d", e.Name, meaning)
		}
	}
}

func TestARunnerIsCutDownToSomeTests(t *testing.T) {
	for _, c := range []struct{ command, test, want Words }{
		{"go test ./...", "TestA/case", "-run ^(TestA)$"},
		{"py.test -q", "a.py::test_a", "--last-failed"},
		{"node --test", "adds", "--test-name-pattern=^(adds)$"},
		{"cargo +stable test", "sum::adds", "-- --exact sum::adds"},
		{"./mvnw -B clean install", "SumTest.adds", "-Dsurefire.failIfNoSpecifiedTests=false -Dtest=SumTest#adds"},
	} {
		runner := RunnerOf(c.command.List())
		require.NotNil(t, runner, c.command)
		assert.Equal(t, c.want.List(), runner.Only(c.command.List(), c.test.List()), c.command)
	}
	assert.Nil(t, RunnerOf([]string{"mvn", "compile"}))
}

func TestEveryCheckIsRecognised(t *testing.T) {
	for _, e := range All() {
		for _, tool := range e.Tools {
			for _, name := range tool.Names.List() {
				if tool.Checks == "" {
					continue
				}
				argv := append(strings.Fields(name), tool.CheckFlags.List()...)
				check, _ := Classify(argv)
				assert.Equal(t, tool.Checks, check.Kind, argv)
			}
		}
	}
}
