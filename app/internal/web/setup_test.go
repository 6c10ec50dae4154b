package web_test

import (
	"html"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

// bareSettings have an empty database, and know no GitHub.
func bareSettings(t *testing.T) config.Server {
	return config.Server{Host: config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir()}, DatabaseURL: apptest.EmptyDatabase(t), Offline: true}
}

func startApp(t *testing.T, settings config.Server, engine executor.Engine) *app.App {
	settings.Pace = 50 * time.Millisecond
	server, err := app.Start(t.Context(), app.Options{Settings: settings, Addr: "127.0.0.1:0", Engine: engine, Log: io.Discard})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

func await(t *testing.T, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(25 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting")
	}
}

func TestSetupGuardsItselfAndTellsOfLostWebhooks(t *testing.T) {
	t.Parallel()
	hub, settings := hubtest.Start(t, nil), bareSettings(t)
	server, twin := startApp(t, settings, nil), startApp(t, settings, nil)
	installer, stranger := newClient(t, server.URL), newClient(t, server.URL)
	assert.Equal(t, http.StatusForbidden, stranger.get("/setup").status)
	assert.Equal(t, http.StatusForbidden, stranger.get("/setup?token=guess").status)
	assert.Equal(t, "/setup", installer.get(server.SetupLink).header.Get("Location"))
	assert.Equal(t, http.StatusForbidden, stranger.get(server.SetupLink).status, "the link works once")
	assert.Equal(t, http.StatusSeeOther, installer.get("/").status, "the link opens nothing else")

	for says, fields := range map[string][]string{
		"cannot send webhooks": {"github", "https://github.example.test"},
		"no path":              {"url", "https://ci.example.test/pipeproof"},
		"acme-corp":            {"organisation", "Acme Corp"},
		"34 characters":        {"name", ""},
	} {
		got := installer.post("/setup/register", append([]string{"name", "Pipeproof", "url", server.URL, "github", hub.URL}, fields...)...)
		assert.Equal(t, http.StatusBadRequest, got.status, says)
		assert.Contains(t, match(t, `role="alert">(.*)</p>`, got.body), says)
	}

	// The public address leads to a proxy that is not ready.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() { _ = http.Serve(listener, http.NotFoundHandler()) }() // it ends with the listener
	handoff := installer.post("/setup/register", "name", "Pipeproof", "url", "http://"+listener.Addr().String(), "github", hub.URL).body
	action := match(t, `action="(http[^"]+)"`, handoff)
	installer.send(http.MethodPost, action, form("manifest", html.UnescapeString(match(t, `name="manifest" value="([^"]+)"`, handoff))))
	callback := installer.send(http.MethodPost, action, "choice=yes").header.Get("Location")
	owner, permissions := hub.Registered()
	assert.Equal(t, fakehub.Maintainer, owner)
	assert.Equal(t, app.Permissions(), permissions)

	second := newClient(t, server.URL)
	second.get(twin.SetupLink)
	assert.Equal(t, http.StatusForbidden, second.get(callback).status, "another browser's answer")
	assert.Equal(t, hub.URL+"/apps/pipeproof/installations/new", installer.get(callback).header.Get("Location"))
	assert.Equal(t, http.StatusConflict, installer.post("/setup/register").status)
	stored := apptest.Column[string](t, settings.DatabaseURL, `SELECT encode(sealed, 'escape') FROM secrets`)[0]
	for _, secret := range []string{"PRIVATE KEY", hub.WebhookSecret, hub.ClientSecret} {
		assert.NotContains(t, stored, secret)
	}
	assert.Contains(t, installer.get("/setup").body, "it reports: Not Found (404)")

	// The other server learns the secret from the database.
	hub.SetWebhookURL(twin.URL + app.WebhookRoute)
	await(t, func() bool { return contains(newClient(t, twin.URL).get("/login"), "Sign in with GitHub") })
	installer.post("/setup/redeliver")
	await(t, func() bool {
		page := installer.get("/setup")
		return contains(page, "Webhooks arrive") && !contains(page, "could not deliver")
	})
	assert.NotEmpty(t, startApp(t, settings, nil).SetupLink, "until there is an operator, a restart gives a new link")
}

func contains(got answer, text string) bool { return strings.Contains(got.body, text) }
