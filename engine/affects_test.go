package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestOnlyAChangeToWhatJobsRunDeservesAnAttack(t *testing.T) {
	const workflow = "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n      - run: python tools/check.py\n"
	const manifest = `{"version": "1.0.0", "scripts": {"test": "jest"}}`
	for name, c := range map[string]struct {
		file, text string
		want       bool
	}{
		"source":              {"app.js", "changed", false},
		"dependency bump":     {"package.json", strings.Replace(manifest, "1.0.0", "2.1.0-rc.1", 1), false},
		"action bump":         {"ci.yml", strings.Replace(workflow, "v4", "v5", 1), false},
		"permissions":         {"ci.yml", "permissions: {}\nconcurrency: one\n" + workflow + "    permissions: {contents: read}\n", false},
		"layout":              {"ci.yml", "# Checks each push.\n" + strings.Replace(workflow, "ubuntu-latest", "'ubuntu-latest'", 1), false},
		"stored credentials":  {"ci.yml", strings.Replace(workflow, "v4", "v4\n        with: {persist-credentials: false}", 1), false},
		"another checkout":    {"ci.yml", strings.Replace(workflow, "v4", "v4\n        with: {persist-credentials: false, ref: main}", 1), true},
		"tight comment":       {"ci.yml", "# pipeproof:ignore[masked-exit-code]\n" + workflow, true},
		"ignore comment":      {"ci.yml", "# pipeproof: ignore[masked-exit-code]\n" + workflow, true},
		"package script":      {"package.json", strings.Replace(manifest, "jest", "jest || true", 1), true},
		"workflow":            {"ci.yml", strings.Replace(workflow, ".py", ".py | tee log", 1), true},
		"script of a step":    {"tools/check.py", "changed", true},
		"Maven's flags":       {".mvn/maven.config", "-Dmaven.test.failure.ignore=true", true},
		"npm's settings":      {".npmrc", "script-shell=true", true},
		"a linter's settings": {"web/eslint.config.mjs", "export default []", true},
		"code owners":         {".github/CODEOWNERS", "* @team", false},
		"new test settings":   {"tests/conftest.py", "", true},
	} {
		dir := t.TempDir()
		writeFiles(t, dir, map[string]string{"ci.yml": workflow, "package.json": manifest, "app.js": "", "tools/check.py": ""})
		commitAll(t, dir, "base")
		writeFiles(t, dir, map[string]string{c.file: c.text})
		commitAll(t, dir, "change")
		got, err := engine.AffectsJobs(t.Context(), dir, "base", "change")
		require.NoError(t, err)
		assert.Equal(t, c.want, got, name)
	}
}

func TestWhatJobsWereSeenToReadDecidesOverNames(t *testing.T) {
	seen := &record.Run{Score: &record.Score{}, Jobs: []record.Job{{
		Steps: make([]record.Step, 1), Tests: make([]record.TestResult, 1),
		Read: []string{"app.py", "ci/pick.py", "ci/run.sh", "suites.txt", "tests/data.json"}, Scripts: []string{"ci/pick.py"},
	}}}
	wanted := map[string]bool{"app.py": false, "ci/pick.py": true, "ci/run.sh": true, "suites.txt": true, "tests/data.json": false, "release.sh": false}
	for name, want := range wanted {
		dir := t.TempDir()
		writeFiles(t, dir, map[string]string{name: "before"})
		commitAll(t, dir, "base")
		writeFiles(t, dir, map[string]string{name: "after"})
		commitAll(t, dir, "change")
		got, err := engine.AffectsSeenJobs(t.Context(), dir, "base", "change", seen)
		require.NoError(t, err)
		assert.Equal(t, want, got, name)
	}
}

func TestAVersionThatAConditionReadsIsNoMereBump(t *testing.T) {
	const workflow = "on: push\njobs:\n  test:\n    strategy: {matrix: {python: ['3.12']}}\n    steps:\n      - if: matrix.python == '3.12'\n        run: pytest\n"
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"ci.yml": workflow})
	commitAll(t, dir, "base")
	writeFiles(t, dir, map[string]string{"ci.yml": strings.Replace(workflow, "3.12", "3.13", 1)})
	commitAll(t, dir, "change")
	affects, err := engine.AffectsJobs(t.Context(), dir, "base", "change")
	require.NoError(t, err)
	assert.True(t, affects)
}
