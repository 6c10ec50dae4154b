package app_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// A job that prints what it can see of itself, and then fails on formatting.
const curiousWorkflow = `on: pull_request
permissions: {contents: read}
jobs:
  format:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
      - run: |
          env
          echo "${{ github.token }} ${{ secrets.GITHUB_TOKEN }}"
          git config --list
          cat /proc/self/environ /proc/self/cmdline | tr '\0' '\n'
      - run: test -z "$(gofmt -l .)"
`

// witness is the real engine. It keeps everything that goes in and out before
// the App can redact it, and lets no work start while a write token is alive.
type witness struct {
	*engine.Engine
	world *apptest.World

	mu   sync.Mutex
	seen strings.Builder
}

func (e *witness) Execute(ctx context.Context, request engine.Request) (*record.Run, error) {
	e.world.Await("every write token to be revoked", func() bool { return len(liveWriteTokens(e.world)) == 0 })
	run, err := e.Engine.Execute(ctx, request)
	// A repair's record does not keep the job's whole output.
	request.Kind = record.KindRun
	logged, _ := e.Engine.Execute(ctx, request)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.seen.Write(request.Log)
	_ = json.NewEncoder(&e.seen).Encode([]any{request, run, logged})
	return run, err
}

func liveWriteTokens(w *apptest.World) []fakehub.Token {
	return slices.DeleteFunc(w.Repo.Activity().Tokens, func(token fakehub.Token) bool { return token.Access == "read" || token.Revoked })
}

func TestTokensAndKeysStayWhereTheyBelong(t *testing.T) {
	cache := t.TempDir()
	sandboxes, err := engine.New(engine.Options{Host: config.Host{CacheDir: cache, EgressAllow: []string{"registries"}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, sandboxes.Close()) })
	e := &witness{Engine: sandboxes}
	w := apptest.Start(t, e, fakehub.Files{"go.mod": "module example.com/ids\n\ngo 1.22\n"})
	e.world = w
	t.Setenv("GITHUB_APP_PRIVATE_KEY", w.Hub.PrivateKey())
	t.Setenv("GITHUB_APP_WEBHOOK_SECRET", w.Hub.WebhookSecret)
	t.Setenv("DATABASE_URL", w.Settings.DatabaseURL)

	number := w.OpenPull("change", fakehub.Files{".github/workflows/ci.yml": curiousWorkflow, "ids.go": "package ids\nvar  Next=1\n"})
	// A real job's log can hold a token that GitHub failed to mask.
	leaked := w.Settle().Tokens[0].Secret
	log := "##[group]Run test -z \"$(gofmt -l .)\"\ntest -z \"$(gofmt -l .)\"\n##[endgroup]\n" + leaked + "\n##[error]Process completed with exit code 1.\n"
	require.NoError(t, w.Repo.FinishRun(t.Context(), fakehub.WorkflowRun{
		Path: ".github/workflows/ci.yml", Pull: number, Jobs: []fakehub.Job{{Name: "format", Conclusion: "failure", Log: log}},
	}))
	got := w.Settle()
	require.Len(t, got.PullRequests, 1, w.Check(record.KindRepair).Summary)

	t.Run("write tokens serve one reply each", func(t *testing.T) {
		assert.Empty(t, liveWriteTokens(w))
		for _, token := range got.Tokens {
			assert.Equal(t, []string{"acme/shop"}, token.Repositories)
			assertUsedForOneReply(t, w, token)
		}
	})

	t.Run("no secret is visible", func(t *testing.T) {
		secrets := []string{w.Hub.WebhookSecret, strings.Split(w.Hub.PrivateKey(), "\n")[5], w.Settings.DatabaseURL}
		for _, token := range got.Tokens {
			secrets = append(secrets, token.Secret, base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token.Secret)))
		}
		posted, err := json.Marshal(got)
		require.NoError(t, err)
		require.Contains(t, e.seen.String(), "GITHUB_WORKSPACE=", "the job printed its environment")
		require.Contains(t, w.Log(), "github_request", "the log is at its fullest")
		for place, text := range map[string]string{
			"the sandbox": e.seen.String(), "the log": w.Log(), "what was posted": string(posted),
			"the database": dump(t, w.Settings.DatabaseURL), "the disk": readAll(t, cache) + readAll(t, w.Settings.Host.CacheDir),
		} {
			for _, secret := range secrets {
				assert.False(t, strings.Contains(text, secret), "%s shows %.12s", place, secret)
			}
		}
	})
}

// assertUsedForOneReply fails for a write token that wrote nothing, or that has a
// permission it did not use, and for a read token that can read more than it must.
func assertUsedForOneReply(t *testing.T, w *apptest.World, token fakehub.Token) {
	t.Helper()
	granted := maps.Clone(token.Permissions)
	delete(granted, "metadata")
	if token.Access == "read" {
		assert.Contains(t, []map[string]string{{"contents": "read", "pull_requests": "read"}, {"contents": "read"}, {"actions": "read"}, {"security_events": "read"}}, granted)
		return
	}
	used := map[string]string{}
	for _, exchange := range w.Hub.Exchanges() {
		if exchange.Request.Header.Get("Authorization") != "Bearer "+token.Secret || exchange.Request.Method == http.MethodGet {
			continue
		}
		for part, permission := range map[string]string{
			"/check-runs": "checks", "/git/": "contents", "/pulls": "pull_requests", "/issues/": "pull_requests", "/sarifs": "security_events",
		} {
			if strings.Contains(exchange.Route, part) {
				used[permission] = "write"
			}
		}
	}
	assert.Equal(t, used, granted)
}

func dump(t *testing.T, database string) string {
	t.Helper()
	var rows []string
	for _, table := range apptest.Column[string](t, database, `SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'`) {
		rows = append(rows, apptest.Column[string](t, database, `SELECT t::text FROM `+table+` t`)...)
	}
	return strings.Join(rows, "\n")
}

func readAll(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			all.Write(content)
		}
		return nil
	}))
	return all.String()
}
