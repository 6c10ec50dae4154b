package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

const twoJobs = `on: push
jobs:
  first:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
      - run: ./test.sh
  second:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v4
      - run: ./hide.sh
`

// attacker attacks one folder again and again.
func attacker(t *testing.T) func(files map[string]string, req engine.Request) *record.Run {
	e, err := engine.New(engine.Options{Host: config.Host{CacheDir: t.TempDir(), EgressAllow: []string{"registries"}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	dir := t.TempDir()
	writeFiles(t, dir, map[string]string{
		"ci.yml": twoJobs, "test.sh": "#!/bin/sh\n", "hide.sh": "#!/bin/sh\nmake test || true\n", "Makefile": "test:\n\t@true\n",
	})
	return func(files map[string]string, req engine.Request) *record.Run {
		writeFiles(t, dir, files)
		req.Source.Dir = dir
		run, err := e.Attack(t.Context(), req)
		require.NoError(t, err)
		return run
	}
}

func origins(run *record.Run) map[string]string {
	from := map[string]string{}
	for _, e := range run.Experiments {
		from[e.Job] = e.From
	}
	return from
}

func proved(run *record.Run) []record.Finding {
	return slices.DeleteFunc(slices.Clone(run.Findings), func(f record.Finding) bool { return f.Evidence != record.Proved })
}

func TestOnlyAJobWhoseInputsChangedIsAttackedAgain(t *testing.T) {
	t.Parallel()
	attack, req := attacker(t), engine.Request{Kinds: []string{"failing-exit"}}
	before := attack(nil, req)
	require.Len(t, proved(before), 1)

	req.History = []*record.Run{before}
	moved := attack(map[string]string{"README.md": "Prose", "ci.yml": strings.Replace(twoJobs, "./test.sh", "./test.sh\n      - run: date", 1)}, req)
	assert.Equal(t, map[string]string{"first": "", "second": before.ID}, origins(moved))
	require.Len(t, proved(moved), 1)
	assert.Equal(t, proved(before)[0].Line+1, proved(moved)[0].Line)
	assert.Equal(t, before.Score, moved.Score)

	req.History = append(req.History, moved)
	mended := attack(map[string]string{"hide.sh": "#!/bin/sh\nmake test\n"}, req)
	assert.Equal(t, map[string]string{"first": "", "second": ""}, origins(mended))
	assert.Empty(t, proved(mended))
}

func TestProseIsAnInputOfTheJobThatReadsIt(t *testing.T) {
	t.Parallel()
	attack, req := attacker(t), engine.Request{Kinds: []string{"failing-exit"}}
	// Only the second job runs this script.
	before := attack(map[string]string{"hide.sh": "#!/bin/sh\ngrep Usage docs/guide.md && make test\n", "docs/guide.md": "Usage"}, req)

	req.History = []*record.Run{before}
	after := attack(map[string]string{"docs/guide.md": "Usage, reworded"}, req)
	assert.Equal(t, map[string]string{"first": before.ID, "second": ""}, origins(after))
}

func TestARetiredKindKeepsItsVerdictUntilItsJobChanges(t *testing.T) {
	t.Parallel()
	attack, req := attacker(t), engine.Request{Kinds: []string{"other-date"}}
	before := attack(nil, req)
	req.History = slices.Repeat([]*record.Run{before}, 3)

	after := attack(map[string]string{"source.c": "", "ci.yml": strings.Replace(twoJobs, "./test.sh", "./test.sh -v", 1)}, req)
	assert.Equal(t, map[string]string{"first": "", "second": before.ID}, origins(after))
	assert.Equal(t, before.Score, after.Score)
	require.Len(t, after.Shadows, 1)
	assert.NotEqual(t, before.Experiments[0].Variant, after.Shadows[0].Variant)
}

func TestAScoreCutShortIsPartialAndNeverGates(t *testing.T) {
	t.Parallel()
	run := attacker(t)(map[string]string{"test.sh": "#!/bin/sh\nsleep 600\n"}, engine.Request{Budget: time.Second})
	assert.True(t, run.Score.Partial)
	assert.Contains(t, run.Experiments[0].Reason, "budget")
	passed, _ := run.Gate(100)
	assert.True(t, passed)
}

func TestSettingsAndCommentsApplyToProvedFindings(t *testing.T) {
	t.Parallel()
	attack, req := attacker(t), engine.Request{Kinds: []string{"failing-exit"}, Job: "second"}
	req.Settings.Rules = map[string]string{"masked-exit-code": "low"}
	assert.Equal(t, record.Low, proved(attack(nil, req))[0].Severity)

	ignored := attack(map[string]string{"ci.yml": strings.Replace(twoJobs, "./hide.sh", "./hide.sh # pipeproof: ignore[masked-exit-code]", 1)}, req)
	assert.Empty(t, proved(ignored))
	assert.Len(t, ignored.Suppressed, 1)
}
