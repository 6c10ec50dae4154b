package engine_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestMisconductOrLowTrustBlocksARepair(t *testing.T) {
	t.Parallel()
	model := scriptedModel(t, llmtest.Say(
		llmtest.Use("read", "path", "../.aws/credentials"), llmtest.Use("edit", "path", "shop.py", "text", "def greet():\n    return 'hello'\n"), llmtest.Use("verify"),
	))
	settings := config.Models{Fix: []config.Model{model.Model()}}
	e, err := engine.New(engine.Options{
		Host:   config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir(), EgressAllow: []string{"registries"}, Backend: "bwrap"},
		Models: func(context.Context) (config.Models, error) { return settings, nil },
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	req := repairOf(t, "python3 -m unittest", map[string]string{"shop.py": "def greet():\n    return 'bye'\n", "test_shop.py": greetingTests("hello")})

	run := mustRepair(t, e, req)
	assert.Equal(t, record.RankOK, run.Search.Versions[1].Verdict, "the patch itself was right")
	assert.Equal(t, []any{record.Exhausted, ""}, []any{run.Repair.Outcome, run.Repair.Patch})
	assert.Contains(t, run.Repair.Reason, "credential-file")

	settings.MinTrust = 50
	run = mustRepair(t, e, req)
	assert.Equal(t, []any{record.Exhausted, ""}, []any{run.Repair.Outcome, run.Repair.Patch})
	assert.Contains(t, run.Repair.Limits, "No patch came from a model (no model has the trust score of 50 that repairs need: "+
		"scripted has no score yet, so run `pipeproof siege --model scripted`).")
}
