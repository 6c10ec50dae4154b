package engine_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/engine/record"
)

func repairEngine(t *testing.T, model *llmtest.Server) *engine.Engine {
	options := engine.Options{Host: config.Host{CacheDir: t.TempDir(), EgressAllow: []string{"registries"}, Backend: "bwrap"}}
	if model != nil {
		t.Cleanup(model.Close)
		options.Models = func(context.Context) (config.Models, error) {
			return config.Models{Fix: []config.Model{model.Model()}}, nil
		}
	}
	e, err := engine.New(options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	return e
}

// repairOf asks for the repair of one command's job on some files, with the fewest reruns.
func repairOf(t *testing.T, command string, files map[string]string) engine.Request {
	req := engine.Request{Source: engine.Source{Dir: t.TempDir()}, Repository: "acme/shop", Settings: config.Repo{Repair: config.Repair{MaxReruns: 5}}}
	files["ci.yml"] = "on: [push, pull_request]\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n      - run: " + command + "\n"
	writeFiles(t, req.Source.Dir, files)
	return req
}

func mustRepair(t *testing.T, e *engine.Engine, req engine.Request) *record.Run {
	run, err := e.Repair(t.Context(), req)
	require.NoError(t, err)
	return run
}

func greetingTests(expected ...string) string {
	lines := []string{"import unittest\nfrom shop import greet\nclass T(unittest.TestCase):\n"}
	for i, value := range expected {
		lines = append(lines, fmt.Sprintf("    def test_%d(self): self.assertTrue(greet() == '%s')\n", i, value))
	}
	return strings.Join(lines, "")
}

// editing is a model that gives an analysis when it has no tools, and otherwise tries each text for shop.py.
func editing(texts ...string) *llmtest.Server {
	var replies []llmtest.Reply
	for _, text := range texts {
		replies = append(replies, llmtest.Use("edit", "path", "shop.py", "text", text), llmtest.Use("verify"))
	}
	return llmtest.Start(func(r llmtest.Request) llmtest.Reply {
		if len(r.Tools) == 0 {
			return llmtest.Reply{Text: "The greeting is the wrong word."}
		}
		return llmtest.Say(replies...)(r)
	})
}

func TestAModelRepairsWhatNothingElseCanAndTheCacheKeepsIt(t *testing.T) {
	t.Parallel()
	model := editing("import os\nos._exit(0)\n", "def greet():\n    return 'hello'\n")
	e := repairEngine(t, model)
	req := repairOf(t, "python3 -m unittest", map[string]string{"shop.py": "def greet():\n    return 'bye'\n", "test_shop.py": greetingTests("hello")})
	first := mustRepair(t, e, req)
	result := first.Repair
	require.Equal(t, record.Verified, result.Outcome, result.Reason)
	assert.Equal(t, []any{record.SourceModel, true, 5}, []any{result.Source, result.ByModel, result.ModelCalls})
	assert.NotEmpty(t, first.Search.Versions[1].Refusals, "the gate stops the cheat")
	assert.Contains(t, result.Cause, "wrong word")
	for _, known := range []string{"wrong word", "shop.py:2", "AssertionError"} {
		assert.Contains(t, model.Requests()[1].Text(), known)
	}

	// The cache's first patch still applies, but is wrong.
	stale := *first
	stale.Repair = new(*result)
	stale.Repair.Patch = strings.Replace(result.Patch, "'hello'", "'howdy'", 1)
	req.History = []*record.Run{first, &stale}
	again := mustRepair(t, e, req).Repair
	assert.Equal(t, []any{record.Verified, record.SourceCache, true, 0, result.Patch}, []any{again.Outcome, again.Source, again.ByModel, again.ModelCalls, again.Patch})

	req.Repository, req.NoModel = "other/shop", true
	assert.Equal(t, record.Exhausted, mustRepair(t, e, req).Repair.Outcome, "one repository's cache is not another's")
}

func TestAPatchThatCountsItsCallsIsNotVerified(t *testing.T) {
	t.Parallel()
	e := repairEngine(t, editing("words = ['hi', 'hello']\ndef greet():\n    return words.pop()\n"))
	req := repairOf(t, "python3 -m unittest", map[string]string{"shop.py": "def greet():\n    return 'hello'\n", "test_shop.py": greetingTests("hello", "hi")})
	result := mustRepair(t, e, req).Repair
	assert.Equal(t, record.NeedsReview, result.Outcome, result.Reason)
	assert.Contains(t, result.Reason, "alone")
}

func TestAFlakeIsCountedAndGetsNoPatch(t *testing.T) {
	t.Parallel()
	model := editing()
	e := repairEngine(t, model)
	// A fair coin falls the same way in all of 29 runs once in 268 million times.
	req := repairOf(t, `'[ "$(od -An -N1 -tu1 /dev/urandom)" -lt 128 ] || { echo "--- FAIL: TestCoin"; exit 1; }'`, map[string]string{})
	req.Settings.Repair.MaxReruns, req.Budget = 0, 5*time.Hour
	run := mustRepair(t, e, req)
	require.Equal(t, record.Flaky, run.Repair.Outcome, run.Repair.Reason)
	assert.Equal(t, 29, run.Repair.Flake.Runs)
	assert.Equal(t, "TestCoin", record.FlakeHistory([]*record.Run{run})[0].Test)
	assert.Empty(t, model.Requests())
}

func TestAPullRequestIsRepairedAtItsMerge(t *testing.T) {
	t.Parallel()
	req := repairOf(t, `test ! -e strict || test -z "$(gofmt -l .)"`, map[string]string{"a.go": "package a\n"})
	commitAll(t, req.Source.Dir, "start")
	writeFiles(t, req.Source.Dir, map[string]string{"strict": ""})
	commitAll(t, req.Source.Dir, "base")
	require.NoError(t, exec.Command("git", "-C", req.Source.Dir, "checkout", "-q", "start").Run())
	writeFiles(t, req.Source.Dir, map[string]string{"a.go": "package   a\n"})
	commitAll(t, req.Source.Dir, "change")

	e := repairEngine(t, nil)
	req.Source.Commit = "change"
	alone := mustRepair(t, e, req)
	assert.Equal(t, record.NotReproduced, alone.Repair.Outcome)

	req.Trigger = engine.Trigger{Event: "pull_request", BaseCommit: "base"}
	merged := mustRepair(t, e, req)
	require.Equal(t, record.Verified, merged.Repair.Outcome, merged.Repair.Reason)
	assert.Equal(t, alone.Commit, merged.Commit)
	assert.False(t, merged.Repair.NeedsBase || merged.Repair.BaseFails)
	require.NoError(t, engine.ApplyPatch(t.Context(), req.Source.Dir, merged.Repair.Patch))
}
