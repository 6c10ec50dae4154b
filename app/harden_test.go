package app_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const (
	testedWorkflow = `on: pull_request
permissions: {contents: read}
jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
      - run: ./lint.sh
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
      - run: ./test.sh
`
	threatModel = `{"detail": {"diagrams": [{"cells": [{"data": {"name": "CI pipeline", "threats": [
		{"title": "Failing tests are ignored and CI stays green"}, {"title": "A laptop is stolen"}]}}]}]}}`
)

func TestRealAttackIsValidatedAndHardened(t *testing.T) {
	sandboxes, err := engine.New(engine.Options{Host: config.Host{CacheDir: t.TempDir(), EgressAllow: []string{"registries"}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, sandboxes.Close()) })
	const ciFile, script = ".github/workflows/ci.yml", "#!/bin/sh\necho ok\n"
	w := apptest.Start(t, sandboxes, fakehub.Files{
		ciFile: testedWorkflow, "test.sh": script, "lint.sh": script, "model.json": threatModel, config.RepoFile: "threat_model: model.json\n",
	})
	permissions := app.Permissions()
	permissions["workflows"] = "write"
	w.Hub.SetPermissions(permissions)

	w.OpenPull("change", fakehub.Files{ciFile: strings.Replace(testedWorkflow, "./test.sh", "./test.sh | tee test.log", 1)})
	w.Settle()
	attack := w.Check(record.KindAttack)
	require.Equal(t, "failure", attack.Conclusion, attack.Summary)
	assert.Contains(t, attack.Summary, "2 threats: 1 fail, 0 pass, 1 untested.")
	assert.Contains(t, apptest.Column[string](t, w.Settings.DatabaseURL, `SELECT record::text FROM runs WHERE kind = 'attack' ORDER BY seq DESC`)[0],
		"lint: unchanged since run", "the head takes the base's results")

	require.NoError(t, w.Repo.Click(t.Context(), attack, attack.Actions[0].Identifier, fakehub.Maintainer))
	got := w.Settle()
	require.Len(t, got.PullRequests, 1, w.Check(record.KindHarden).Summary)
	assert.Regexp(t, `\+.*(shell: bash|pipefail)`, got.PullRequests[0].Patch)
}
