package config_test

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/config"
)

var update = flag.Bool("update", false, "write docs/pipeproof.schema.json again")

const schemaPath = "../docs/pipeproof.schema.json"

func TestParseRepo(t *testing.T) {
	repo, err := config.ParseRepo([]byte("\uFEFFrules:\r\n  artipacked: off\r\nfail_below: 70\r\njobs: {test: {skip: true}}\r\nsandbox: {cpus: 1.5}\r\n"))
	require.NoError(t, err)
	assert.Equal(t, config.Repo{
		Rules: map[string]string{"artipacked": config.Off}, FailBelow: 70,
		Jobs: map[string]config.Job{"test": {Skip: true}}, Sandbox: config.Limits{CPUs: 1.5},
	}, repo)

	repo, err = config.ParseRepo([]byte("# nothing yet\n"))
	require.NoError(t, err)
	assert.Zero(t, repo)
}

func schemaAccepts(t *testing.T, text string) bool {
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	require.NoError(t, err)
	var value any
	return yaml.Unmarshal([]byte(text), &value) == nil && schema.Validate(value) == nil
}

func TestMistakesAreLocatedAndTheSchemaAgrees(t *testing.T) {
	for text, want := range map[string]string{
		"comment: auto\nfail-below: 3":      "line 2: `fail-below` is not a setting; did you mean `fail_below`?",
		"rules:\n  unpinned-use: low":       "line 2: `rules.unpinned-use` is not a setting; did you mean `unpinned-uses`?",
		"rules:\n  artipacked: false":       "line 2: `rules.artipacked` is \"false\", but must be one of low, medium, high, critical, off",
		"fail_below: 101":                   "line 1: `fail_below` is 101, but must be from 0 to 100",
		"fail_below: 7.5":                   "line 1: `fail_below` must be a whole number",
		"sandbox: {minutes: -1}":            "line 1: `sandbox.minutes` is -1",
		"jobs:\n  test:\n    skip: perhaps": "line 3: `jobs.test.skip` must be true or false",
		"required_checks: ci":               "line 1: `required_checks` must be a list",
		"comment: auto\ncomment: never":     "line 2: `comment` is given twice",
		"- a":                               "line 1: settings must be a mapping",
		"comment: auto\nrules: [":           "not valid YAML",
	} {
		_, err := config.ParseRepo([]byte(text))
		require.ErrorContains(t, err, want)
		assert.False(t, schemaAccepts(t, text), text)
	}
}

func TestTheSchemaIsUpToDate(t *testing.T) {
	want, err := config.RepoSchema()
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(schemaPath, want, 0o644))
	}
	got, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	require.True(t, string(want) == string(got), "the schema is out of date: run `go test ./config -run UpToDate -update`")
}

func TestTheDocumentedExampleIsValid(t *testing.T) {
	page, err := os.ReadFile("../docs/settings.md")
	require.NoError(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	repo, err := config.ParseRepo([]byte(example))
	require.NoError(t, err)
	assert.NotZero(t, repo)
	assert.True(t, schemaAccepts(t, example))
}

func FuzzParseRepo(f *testing.F) {
	f.Add([]byte("rules: &a {artipacked: off}\njobs: {a: *a}\naudit: {exclude: [a/**]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := config.ParseRepo(data); err != nil {
			located, ok := errors.AsType[*config.Error](err)
			require.True(t, ok)
			require.Positive(t, located.Line)
		}
	})
}
