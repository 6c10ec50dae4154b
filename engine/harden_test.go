package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// shellProject is a repository whose checks are shell scripts, so that its jobs take no time.
func shellProject(t *testing.T, workflow string) (*engine.Engine, engine.Request) {
	e, err := engine.New(engine.Options{Host: config.Host{CacheDir: t.TempDir(), EgressAllow: []string{"registries"}, Backend: "bwrap"}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{"ci.yml": workflow, "test.sh": "#!/bin/sh\nexit 0\n", "lint.sh": "#!/bin/sh\nexit 1\n"})
	return e, engine.Request{Source: engine.Source{Dir: dir}}
}

func hardened(t *testing.T, e *engine.Engine, req engine.Request) (result *record.Hardening, workflow string) {
	req.Kind = record.KindHarden
	run, err := e.Execute(t.Context(), req)
	require.NoError(t, err)
	require.NotEmpty(t, run.Hardening.Patch, "%+v", run.Hardening.LeftOut)
	for _, fix := range run.Hardening.Fixes {
		assert.Equal(t, record.Broke, fix.Before[0].Verdict)
		assert.Equal(t, record.Held, fix.After[0].Verdict)
	}
	require.NoError(t, engine.ApplyPatch(t.Context(), req.Source.Dir, run.Hardening.Patch))
	data, err := os.ReadFile(filepath.Join(req.Source.Dir, ".github/workflows/ci.yml"))
	require.NoError(t, err)
	return run.Hardening, string(data)
}

// sides splits a listing whose first column is that of a diff.
func sides(listing string) (before, after string) {
	for line := range strings.Lines(listing) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	return before, after
}

func TestHardenVerifiesItsFixesTogether(t *testing.T) {
	before, after := sides(strings.ReplaceAll(` on: [push, issues]
 jobs:
   test:
     runs-on: ubuntu-latest # any will do
+    timeout-minutes: 30
     steps:
       - uses: actions/checkout@v4
-      - run: ./test.sh || true
+      - run: ./test.sh
       - uses: actions/upload-artifact@v4
         with: {name: script, path: test.sh}
   use:
     runs-on: ubuntu-latest
+    needs: test
     timeout-minutes: 5
     steps:
       - uses: actions/download-artifact@v4
         with: {name: script}
       - run: test -f test.sh
   gate:
     needs: test
     runs-on: ubuntu-latest
+    if: always()
     timeout-minutes: 5
     steps:
+      - name: Fail unless the needed jobs succeeded
+        if: needs.test.result != 'success'
+        run: exit 1
-      - run: echo '${{ github.event.issue.title }}'
+      - env:
+          ISSUE_TITLE: ${{ github.event.issue.title }}
+        run: echo "${ISSUE_TITLE}"
`, "\n", "\r\n"))
	e, req := shellProject(t, before)
	req.Kinds, req.Settings.RequiredChecks = []string{"failing-exit", "hung-step", "job-order", "failed-job", "injection"}, []string{"gate"}
	result, workflow := hardened(t, e, req)
	assert.Empty(t, result.LeftOut)
	assert.Equal(t, after, workflow)
}

func TestHardenMendsAPipeWhoseReaderStopsEarly(t *testing.T) {
	before, after := sides(` on: push
 jobs:
   test:
     runs-on: ubuntu-latest
     steps:
       - uses: actions/checkout@v4
       - run: |
           yes | head -n 1
-          ./test.sh 2>&1 |
-            head -n 1
+          (set -o pipefail; ./test.sh 2>&1 |
+            { head -n 1 && cat >/dev/null; })
`)
	e, req := shellProject(t, before)
	writeFiles(t, req.Source.Dir, map[string]string{"test.sh": "#!/bin/sh\nseq 100000\n"})
	req.Kinds = []string{"failing-exit"}
	_, workflow := hardened(t, e, req)
	assert.Equal(t, after, workflow)
}

func TestHardenLeavesOutAFixThatTurnsTheJobRed(t *testing.T) {
	before, after := sides(` on: push
 jobs:
   test:
     runs-on: ubuntu-latest
+    timeout-minutes: 30
     steps:
       - uses: actions/checkout@v4
       - run: ./lint.sh || true
`)
	e, req := shellProject(t, before)
	req.Kinds = []string{"failing-exit", "hung-step"}
	result, workflow := hardened(t, e, req)
	assert.Equal(t, after, workflow)
	require.Len(t, result.LeftOut, 1)
	assert.Contains(t, result.LeftOut[0].Reason, "the job test is no longer green")
}

func TestValidateRunsOnlyWhatAThreatNeeds(t *testing.T) {
	e, req := shellProject(t, "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps: [uses: actions/checkout@v4, run: ./test.sh]\n")
	writeFiles(t, req.Source.Dir, map[string]string{"model.json": `{"detail": {"diagrams": [{"cells": [{"data": {"threats": [
		{"title": "A failing test is ignored by CI"}, {"title": "A CI job hangs"}, {"title": "SQL injection", "type": "Tampering"}]}}]}]}}`})
	req.Kind, req.Settings.ThreatModel = record.KindValidate, "./model.json"
	run, err := e.Execute(t.Context(), req)
	require.NoError(t, err)
	require.Len(t, run.Threats, 3)
	for i, want := range []record.ThreatVerdict{record.ThreatPass, record.ThreatFail, record.ThreatUntested} {
		assert.Equal(t, want, run.Threats[i].Verdict, "%+v", run.Threats[i])
	}
	assert.Len(t, run.Experiments, 2)
	require.Len(t, run.Findings, 1)
	assert.Equal(t, []string{run.Findings[0].Fingerprint}, run.Threats[1].Findings)

	req.Settings.ThreatModel = "../gone.json"
	_, err = e.Execute(t.Context(), req)
	require.ErrorIs(t, err, engine.ErrBadThreatModel)
}
