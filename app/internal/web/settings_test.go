package web_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestSettingsReachTheNextRunAndKeysNeverComeBack(t *testing.T) {
	s := startSite(t)
	const key = "sk-a-key-that-nobody-may-read"
	// This provider repeats whatever key it is sent.
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, `{"error": {"message": "wrong key `+r.Header.Get("Authorization")+`"}}`, http.StatusUnauthorized)
	}))
	defer provider.Close()
	first, second := provider.URL+"/first", provider.URL+"/second"
	operator := s.signIn(fakehub.Maintainer)
	save := func(path string, fields ...string) {
		got := operator.post("/settings/"+path, fields...)
		require.Equal(t, http.StatusSeeOther, got.status, got.body)
	}
	save("models", "chain", "fix", "model", "one", "endpoint", first, "key", key, "input_price", "3")
	save("models", "chain", "fix", "model", "two", "endpoint", second)
	save("chains", "chain", "fix", "index", "1", "name", "two", "move", "up")
	save("limits", "flake_confidence", "0.99", "max_reruns", "40", "memory_mib", "512", "daily_dollars", "5")

	s.PushMain(fakehub.Files{ciFile: workflow("make"), config.RepoFile: "sandbox:\n  memory_mib: 4096\n"})
	s.Settle()
	s.engine.mu.Lock()
	assert.Equal(t, config.Models{
		Fix: []config.Model{{Name: "two", URL: second}, {Name: "one", URL: first, Key: key, InputPrice: 3}}, Daily: config.Allowance{Dollars: 5},
	}, s.engine.models)
	assert.Equal(t, []any{0.99, 40, 512}, []any{s.engine.settings.Repair.FlakeConfidence, s.engine.settings.Repair.MaxReruns, s.engine.settings.Sandbox.MemoryMiB})
	s.engine.mu.Unlock()

	probed := operator.post("/settings/probe").body
	assert.Contains(t, probed, "wrong key Bearer [redacted]")
	refused := operator.post("/settings/models", "chain", "fix", "model", "kept-in-the-form", "endpoint", "nowhere", "key", key)
	assert.Equal(t, http.StatusBadRequest, refused.status)
	assert.Contains(t, refused.body, "kept-in-the-form")
	stored := s.column(`SELECT encode(sealed, 'escape') || (SELECT string_agg(detail, ' ') FROM audit_log) FROM secrets`)[0]
	for _, text := range []string{probed, refused.body, operator.get("/settings").body, operator.get("/api/v1/settings").body, s.Log(), stored} {
		assert.NotContains(t, text, key)
	}

	for field, value := range map[string]string{"flake_confidence": "1", "max_reruns": "7.5", "cpus": "NaN", "memory_mib": "99999999"} {
		assert.Equal(t, http.StatusBadRequest, operator.post("/settings/limits", field, value).status, field)
	}
	assert.Equal(t, http.StatusConflict, operator.post("/settings/chains", "chain", "fix", "index", "0", "name", "one").status)
	assert.Contains(t, operator.get("/api/v1/settings").body, `"has_key":true`)
	save("chains", "chain", "fix", "index", "1", "name", "one")
	save("models", "chain", "fix", "model", "one", "endpoint", first)
	assert.NotContains(t, operator.get("/api/v1/settings").body, `"has_key":true`, "a key goes with its last model")

	s.Settings.SecretKey = "another key than the one in the data folder"
	_, err := app.Start(t.Context(), app.Options{Settings: s.Settings, Addr: "127.0.0.1:0", Log: io.Discard})
	assert.ErrorIs(t, err, app.ErrSettings)
	assert.ErrorContains(t, err, "PIPEPROOF_SECRET_KEY")
}
