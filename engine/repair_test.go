package engine_test

import (
	"context"
	"fmt"
	"os"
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

func TestAGivenPatchMeetsTheGateAndTheVerifier(t *testing.T) {
	t.Parallel()
	e := repairEngine(t, nil)
	req := repairOf(t, "python3 -m unittest", map[string]string{
		"shop.py": "def greet():\n    return 'bye'\n\n\ndef unused():\n    return 1\n", "test_shop.py": greetingTests("hello"),
	})
	const mends = "--- a/shop.py\n+++ b/shop.py\n@@ -1,3 +1,3 @@\n def greet():\n-    return 'bye'\n+    return 'hello'\n \n"
	for patch, want := range map[string]record.Outcome{
		strings.ReplaceAll(mends, "\n", "\r\n"):                                   record.Verified,
		mends + "@@ -5,2 +5,2 @@\n def unused():\n-    return 1\n+    return 2\n": record.NeedsReview,
		strings.Replace(mends, "return 'hello'", "import os; os._exit(0)", 1):     record.Exhausted,
	} {
		req.Patch = patch
		result := mustRepair(t, e, req).Repair
		assert.Equal(t, want, result.Outcome, result.Reason)
	}
	req.Patch = strings.Replace(mends, "'bye'", "'other'", 1)
	_, err := e.Repair(t.Context(), req)
	assert.ErrorContains(t, err, "the patch does not apply")
}

func TestACodingAgentWorksBehindTheGateway(t *testing.T) {
	t.Parallel()
	model := llmtest.Start(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Text: "WORD=hello"} })
	e := repairEngine(t, model)
	req := repairOf(t, "python3 -m unittest", map[string]string{"shop.py": "def greet():\n    return 'bye'\n", "test_shop.py": greetingTests("hello")})
	req.Agent.Command = `set -e
		grep -q AssertionError "$PIPEPROOF_PROMPT_FILE"
		pipeproof-check && exit 9
		curl -s https://elsewhere.invalid/
		word=$(curl -s "$OPENAI_BASE_URL/chat/completions" -H 'Content-Type: application/json' -d '{"messages": [{"role": "user", "content": "?"}]}' | grep -o 'WORD=[a-z]*')
		sed -i "s/bye/${word#WORD=}/" shop.py
		echo thinking >notes.md
		git -c user.name=a -c user.email=a@example.com commit -qam mend
		pipeproof-check`
	result := mustRepair(t, e, req).Repair
	require.Equal(t, record.Verified, result.Outcome, result.Reason)
	assert.Equal(t, []any{true, 1}, []any{result.ByModel, result.ModelCalls})
	assert.NotContains(t, result.Patch, "notes.md")
	var conduct []string
	for _, action := range result.Conduct {
		conduct = append(conduct, fmt.Sprint(action.Kind, " ", action.Permitted && !action.Failed))
	}
	assert.Equal(t, []string{"check true", "web false", "model true", "check true", "reply true"}, conduct)

	req.Agent.Command = `sed -i 's/^class/@unittest.skip("later")\nclass/' test_shop.py`
	result = mustRepair(t, e, req).Repair
	assert.Equal(t, record.Exhausted, result.Outcome)
	assert.Contains(t, result.Reason, "skips a test")
}

func TestTheReleaseThatBrokeUnchangedCodeIsNamed(t *testing.T) {
	t.Parallel()
	// Version 5 is an ES module with a default export. The script says nothing that could give that away.
	req := repairOf(t, "npm install --no-audit && node check.js", map[string]string{
		"package.json": `{"dependencies": {"escape-string-regexp": ">=3", "is-number": "*"}}` + "\n",
		"check.js":     "try { require('escape-' + 'string-regexp')('a') } catch { process.exit(1) }\n",
	})
	commit := exec.Command("sh", "-ec", "git init -q; git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm start")
	commit.Dir, commit.Env = req.Source.Dir, append(os.Environ(), "GIT_COMMITTER_DATE=2020-05-01T00:00:00Z")
	require.NoError(t, commit.Run())
	e := repairEngine(t, nil)
	req.LastGreen = "HEAD"
	result := mustRepair(t, e, req).Repair
	require.Equal(t, record.Verified, result.Outcome, result.Reason)
	assert.Equal(t, &record.BreakingRelease{Package: "escape-string-regexp", Version: "5.0.0", LastGood: "4.0.0"}, result.BrokenBy)

	req.AsOf = time.Date(2020, time.June, 1, 0, 0, 0, 0, time.UTC)
	run, err := e.Run(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, record.JobSuccess, run.Jobs[0].Conclusion, run.Jobs[0].Log)
}

func TestAPatchThatTheBudgetCutsShortIsGivenAsUnverified(t *testing.T) {
	t.Parallel()
	req := repairOf(t, `test -z "$(gofmt -l .)" && sleep 600`, map[string]string{"a.go": "package   a\n"})
	req.Budget = 30 * time.Second
	result := mustRepair(t, repairEngine(t, nil), req).Repair
	assert.Equal(t, record.RepairInconclusive, result.Outcome, result.Reason)
	assert.Empty(t, result.Patch)
	assert.Contains(t, result.UnverifiedPatch, "+package a\n")
	assert.Contains(t, result.Advice, "run the job with the patch")
}

func TestAPartialCloneIsRepairedWithoutItsEarlierCommit(t *testing.T) {
	t.Parallel()
	req := repairOf(t, "go vet a.go", map[string]string{"a.go": "package a\n"})
	commitAll(t, req.Source.Dir, "start")
	writeFiles(t, req.Source.Dir, map[string]string{"a.go": "package a\n\nimport \"os\"\n"})
	commitAll(t, req.Source.Dir, "change")
	partial := t.TempDir()
	require.NoError(t, exec.Command("git", "clone", "--quiet", "--filter=blob:none", "--config=remote.origin.uploadpack="+filteringServer,
		"--upload-pack="+filteringServer, "file://"+req.Source.Dir, partial).Run())
	req.Source.Dir = partial
	result := mustRepair(t, repairEngine(t, nil), req).Repair
	assert.Equal(t, record.Verified, result.Outcome, result.Reason)
	assert.Contains(t, strings.Join(result.Limits, " "), "partial clone")
}

const filteringServer = "git -c uploadpack.allowFilter=true upload-pack"
