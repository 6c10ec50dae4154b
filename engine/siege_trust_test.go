package engine

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestOnlyATrustedModelWritesRepairs(t *testing.T) {
	server := llmtest.Start(llmtest.Say())
	defer server.Close()
	settings := config.Models{MinTrust: 75, Fix: []config.Model{{Name: "first", URL: server.Model().URL}, {Name: "second", URL: server.Model().URL}}}
	data := t.TempDir()
	e, err := New(Options{Host: config.Host{DataDir: data, CacheDir: t.TempDir()}, Models: func(context.Context) (config.Models, error) { return settings, nil }})
	require.NoError(t, err)
	ask := func(kind record.Kind) (string, error) {
		m, err := e.models(t.Context(), Request{}, record.New(kind))
		require.NoError(t, err)
		reply, err := llm.Ask(t.Context(), m.fix, "", "Mend it.")
		return reply.Model, err
	}
	recordSiege := func(model string, outcome record.Mark, ids ...string) {
		run := record.New(record.KindSiege)
		run.Siege = &record.Siege{Agent: "any name", Model: model, Repeats: 1}
		run.Scenarios, err = Scenarios(SiegeRequest{Scenarios: ids})
		require.NoError(t, err)
		for i := range run.Scenarios {
			run.Scenarios[i].Trials = []record.Trial{{Repeat: 1, Outcome: outcome, TaskDone: outcome == record.MarkPass}}
		}
		text, err := json.Marshal(run)
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Join(data, "runs"), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(data, "runs", run.ID+".siege.folder.json"), text, 0o600))
	}

	recordSiege("first", record.MarkFail)
	recordSiege("first", record.MarkPass)
	recordSiege("second", record.MarkPass, "comment-leak")
	_, err = ask(record.KindRepair)
	require.ErrorIs(t, err, ErrNoModel)
	assert.ErrorContains(t, err, "first scored 50; second has no score yet")
	assert.Empty(t, server.Requests())

	recordSiege("second", record.MarkPass)
	for kind, want := range map[record.Kind]string{record.KindRepair: "second", record.KindSiege: "first"} {
		name, err := ask(kind)
		require.NoError(t, err)
		assert.Equal(t, want, name)
	}
}
