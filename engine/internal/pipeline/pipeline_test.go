package pipeline_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

const head = "on: push\njobs:\n  a:\n    runs-on: x\n    steps:\n"

func load(files map[string]string) *pipeline.Repository {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return pipeline.Load(fsys)
}

func TestPosAtFindsAWordInEveryStyleOfScalar(t *testing.T) {
	for _, run := range []string{
		"echo é MARK",
		"echo a\n          b\n\n          MARK",
		"'it''s\n          a MARK'",
		`"tab\t \"quoted\" \u00e9 \` + "\n          MARK\"",
		"&anchor | # a comment\n          echo é\n\n          echo MARK",
		">-\n          folded\n          text MARK",
		"|\n          line\u2028separator\n          MARK",
		"echo caf\xe9 MARK",
	} {
		w, err := pipeline.ReadWorkflow("ci.yml", []byte(head+"      - run: "+run+"\n"))
		require.NoError(t, err, run)
		node := w.Jobs[0].Steps[0].Run
		assert.Equal(t, w.File.PosOf(strings.Index(w.File.Text, "MARK")), node.PosAt(strings.Index(node.Value, "MARK")), run)
	}
}

func TestABadJobIsLocatedAndTheOthersAreRead(t *testing.T) {
	for job, want := range map[string]string{
		"{runs-on: x}":                            "needs `steps` or `uses`",
		"{steps: [{name: empty}]}":                "needs `run` or `uses`",
		"{steps: [uses: checkout]}":               "must be owner/repo@ref",
		"{steps: [run: 'echo ${{ a b }}']}":       "is not valid",
		"{steps: [run: 'echo ${{ a']}":            "never closed",
		"{needs: missing, steps: [run: make]}":    "not a job of this workflow",
		"{if: 'a ==', steps: [run: make]}":        "is not valid",
		"{steps: [{run: [make]}, {run: 'make'}]}": "must be text",
	} {
		w, err := pipeline.ReadWorkflow("ci.yml", []byte(head+"      - run: make\n  b: "+job+"\n"))
		require.NoError(t, err)
		assert.Nil(t, w.Job("a").Err)
		require.NotNil(t, w.Job("b").Err, job)
		assert.Contains(t, w.Job("b").Err.Reason, want)
		assert.Equal(t, 7, w.Job("b").Err.Line)
	}
}

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	bomb := []byte("a0: &a0 [x, x]\n")
	for i := 1; i < 40; i++ {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for want, text := range map[string]string{
		"1 MiB":          head + strings.Repeat("#", pipeline.MaxFileBytes),
		"64 levels":      "a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100),
		"aliases":        string(bomb),
		"its own anchor": "a: &a [*a]",
		"file is empty":  "\n",
		"not valid YAML": "on: [push\n",
		"be a mapping":   "- a",
	} {
		_, err := pipeline.ReadWorkflow("ci.yml", []byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestSplitIgnoresBracesInStrings(t *testing.T) {
	segments, err := pipeline.Split("a ${{ format('}}{0}', b) }} c")
	require.NoError(t, err)
	require.Len(t, segments, 3)
	assert.Equal(t, "format('}}{0}', b)", segments[1].Text)
	assert.Equal(t, " c", segments[2].Text)
}

func TestLoadReadsOnlyWhatThePlatformsWould(t *testing.T) {
	action := "runs: {using: composite, steps: []}"
	repo := load(map[string]string{
		".github/workflows/ci.yaml": head + "      - run: make\n", ".github/workflows/off.yml": "# on: push\n",
		".github/workflows/old/ci.yml": "[", "tools/setup/action.yml": action, "roles/action.yml": "- task",
		"testdata/action.yml": "[", "node_modules/x/action.yml": action,
	})
	assert.Equal(t, []string{".github/workflows/ci.yaml", "tools/setup/action.yml"}, repo.Read)
	assert.Empty(t, repo.Errors)
}

func TestGitLabJobsBecomeTheSameModel(t *testing.T) {
	repo := load(map[string]string{
		".gitlab-ci.yml": `include: [{local: /ci/*.yml, inputs: {tool: pytest}}]
default: {image: python:3.13, after_script: [echo bye]}
build: {stage: build, script: make, inherit: {default: false}}
test:
  extends: .base
  variables: {B: {value: two}}
  timeout: 1h 30m
  parallel: {matrix: [{OS: [a, b], ARCH: [x, y]}]}
  script: [!reference [.base, script], [echo nested]]
`,
		"ci/base.yml": "spec: {inputs: {tool: }}\n---\n.base:\n  variables: {A: one}\n  before_script: [cd app]\n  script:\n    - $[[ inputs.tool ]] -q\n",
	})
	require.Empty(t, repo.Errors)
	build, test := repo.Workflows[0].Job("build"), repo.Workflows[0].Job("test")
	assert.Nil(t, build.Container)
	assert.Equal(t, "python:3.13", test.Container.Image.Text())
	assert.Equal(t, []string{"build"}, test.Needs)
	assert.Equal(t, map[string]any{"A": "one", "B": "two"}, test.Env.Any())
	assert.Equal(t, "90", test.TimeoutMinutes.Text())
	assert.Len(t, test.Strategy.Matrix.Get("include").Items(), 4)
	script := test.Steps[0].Run
	assert.Equal(t, "cd app\npytest -q\necho nested\n", script.Value)
	assert.Equal(t, "ci/base.yml", script.PosOfLine(2).File.Path)
	assert.Equal(t, 7, script.PosOfLine(2).Line)
	assert.Equal(t, "always()", test.Steps[1].If.Text())
}

func TestGitLabMistakesAreLocated(t *testing.T) {
	for text, want := range map[string]string{
		"include: gone.yml":                     "does not exist",
		"a: {extends: a, script: x}":            "circle",
		"a: {extends: [a, a, a, a], script: x}": "circle",
		"a: {script: !reference [a, script]}":   "circle",
		"a: {script: [echo a: b]}":              "must be text",
		"a: {stage: test}":                      "needs `script`",
	} {
		repo := load(map[string]string{".gitlab-ci.yml": "ok: {script: make}\n" + text})
		require.NotEmpty(t, repo.Errors, text)
		assert.Contains(t, fmt.Sprint(repo.Errors), want)
		assert.Equal(t, 2, repo.Errors[0].Line)
		assert.NotNil(t, repo.Workflows[0].Job("ok"))
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(head + "      - &a {run: \"echo \\t ${{ a.b }}\"}\n      - *a\n")
	f.Add("include: .gitlab-ci.yml\n.a: {script: [x]}\nb: {extends: .a, script: !reference [.a, script]}")
	f.Fuzz(func(t *testing.T, text string) {
		repo := load(map[string]string{".github/workflows/ci.yml": text, ".gitlab-ci.yml": text, "action.yml": text})
		require.NotContains(t, fmt.Sprint(repo.Errors), "a bug in Pipeproof")
		for _, w := range repo.Workflows {
			w.Root.Walk(func(n *pipeline.Node) { require.Positive(t, n.PosAt(len(n.Value)/2).Line) })
		}
	})
}
