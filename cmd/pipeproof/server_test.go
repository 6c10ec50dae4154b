package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
)

func TestPublishedRunShowsInStatusAndTop(t *testing.T) {
	const operatorToken = "the operator's own token"
	host, repo := config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir()}, t.TempDir()
	for name, value := range map[string]string{
		"PIPEPROOF_DATA_DIR": host.DataDir, "PIPEPROOF_OPERATOR_TOKEN": operatorToken, "DATABASE_URL": "", "GH_TOKEN": "", "GITHUB_TOKEN": "", tokenVariable: "",
	} {
		t.Setenv(name, value)
	}
	workflows := filepath.Join(repo, ".github", "workflows")
	require.NoError(t, os.MkdirAll(workflows, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(workflows, "ci.yml"), []byte("on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: make\n"), 0o644))
	_, code := runAppCommand(t, statusCommand())
	assert.Equal(t, exitCannotRun, code, "no server has used the folder")

	server, err := app.Start(t.Context(), app.Options{Settings: config.Server{Host: host, OperatorToken: operatorToken}, Addr: "127.0.0.1:0", Log: io.Discard})
	require.NoError(t, err)
	defer server.Close()
	audit := func() int {
		_, code := runAppCommand(t, withPublishing([]*cobra.Command{auditCommand()})[0], repo, "--publish", server.URL)
		return code
	}
	assert.Equal(t, exitBadInput, audit(), "with no token")
	t.Setenv(tokenVariable, "ppt_unknown")
	assert.Equal(t, exitCannotRun, audit())
	t.Setenv(tokenVariable, newAPIToken(t))
	assert.Equal(t, exitPassed, audit())

	for _, args := range [][]string{{"--json"}, {"--json", "--url", server.URL}} {
		out, code := runAppCommand(t, statusCommand(), args...)
		require.Equal(t, exitPassed, code)
		var snapshot dashboard.Snapshot
		require.NoError(t, json.Unmarshal(out, &snapshot))
		require.Len(t, snapshot.Runs, 1)
		assert.Equal(t, []string{"acme/shop", store.FromCommandLine}, []string{snapshot.Runs[0].Repository, snapshot.Runs[0].Source})
	}
	out, _ := runAppCommand(t, topCommand())
	assert.Regexp(t, `(?s)Repositories +1, .*QUEUE.*\naudit +passed +\S+ +acme/shop`, string(out))
}

func newAPIToken(t *testing.T) string {
	private, err := openPrivateDatabase(t.Context())
	require.NoError(t, err)
	defer private.Close()
	db, err := store.Connect(t.Context(), private.URL("postgres"))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.SaveRepo(t.Context(), task.Repo{ID: 1, InstallationID: 1, Owner: "acme", Name: "shop"}))
	token, err := auth.New(db).NewAPIToken(t.Context(), 1, "test", "maintainer")
	require.NoError(t, err)
	return token
}
