package app_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestMain(m *testing.M) { apptest.Main(m) }

func get(t *testing.T, url string, header ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
		request.Host = request.Header.Get("Host")
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestEmbeddedManifestIsTheTopOne(t *testing.T) {
	top, err := os.ReadFile("../app.yml")
	require.NoError(t, err)
	embedded, err := os.ReadFile("app.yml")
	require.NoError(t, err)
	assert.Equal(t, string(top), string(embedded), "copy app.yml to app/app.yml")
}

func TestWhoSeesRuns(t *testing.T) {
	t.Parallel()
	const token = "the operator's own token"
	files := fakehub.Files{"README.md": "Hello"}
	w := apptest.Start(t, nil, files, func(s *config.Server) { s.OperatorToken = token })
	w.PushMain(files)
	w.Repo = w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "open"}, files)
	w.PushMain(files)
	w.Settle()

	for name, c := range map[string]struct {
		header          []string
		public, private bool
	}{
		"the operator":    {[]string{"Authorization", "Bearer " + token}, true, true},
		"a local caller":  {nil, true, false},
		"a wrong token":   {header: []string{"Authorization", "Bearer guess"}},
		"through a proxy": {header: []string{"X-Forwarded-For", "127.0.0.1"}},
		"by another name": {header: []string{"Host", "pipeproof.example.com"}},
	} {
		status, body := get(t, w.App.URL+"/runs", c.header...)
		assert.Equal(t, c.public, status == http.StatusOK, name)
		assert.Equal(t, c.public, strings.Contains(body, "acme/open"), name)
		assert.Equal(t, c.private, strings.Contains(body, "acme/shop"), name)
	}
}

func TestServerWithNoSettingsRunsOnAPrivatePostgres(t *testing.T) {
	t.Parallel()
	host := config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir()}
	server, err := app.Start(t.Context(), app.Options{Settings: config.Server{Host: host}, Addr: "127.0.0.1:0", Log: io.Discard})
	require.NoError(t, err)
	defer server.Close()
	pidFile := filepath.Join(host.DataDir, "postgres", "cluster", "data", "postmaster.pid")
	assert.FileExists(t, pidFile)

	status, _ := get(t, server.URL+"/healthz")
	assert.Equal(t, http.StatusOK, status)
	_, body := get(t, server.URL+"/runs?before=%00%ff")
	assert.JSONEq(t, `{"runs": []}`, body)
	status, _ = get(t, server.URL+"/runs", "Authorization", "Bearer ")
	assert.Equal(t, http.StatusUnauthorized, status, "no token is set, so none is right")

	require.NoError(t, server.Close())
	assert.NoFileExists(t, pidFile)
}

func TestHealthFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	w := apptest.Start(t, nil, nil)
	apptest.CutOff(t, w.Settings.DatabaseURL)
	status, _ := get(t, w.App.URL+"/healthz")
	assert.Equal(t, http.StatusServiceUnavailable, status)
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for says, options := range map[string]app.Options{
		"GITHUB_APP_PRIVATE_KEY": {Addr: "127.0.0.1:0", Settings: config.Server{GitHub: config.GitHub{AppID: 1, PrivateKey: "not a key"}}},
		"missing port":           {Addr: "8080"},
	} {
		options.Log = io.Discard
		_, err := app.Start(t.Context(), options)
		assert.ErrorIs(t, err, app.ErrSettings)
		assert.ErrorContains(t, err, says)
	}
}
