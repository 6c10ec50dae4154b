// Package apptest runs the whole App for a test, on real Postgres and River and
// against the local GitHub. It is the binary's own and promises no stable API.
package apptest

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

const (
	firstRetry = 20 * time.Millisecond
	// patience only bounds a test that would otherwise hang.
	patience = 8 * time.Minute
)

// World is an App, its GitHub and one private repository.
type World struct {
	App      *app.App
	Hub      *hubtest.Hub
	Repo     *fakehub.Repo
	Settings config.Server

	t      *testing.T
	engine executor.Engine
	log    syncBuffer
}

// Start runs an App until the test ends. The repository's main branch has the given files.
func Start(t *testing.T, engine executor.Engine, main fakehub.Files, adjust ...func(*config.Server)) *World {
	t.Helper()
	w := &World{t: t, engine: engine, Hub: hubtest.Start(t, app.Permissions())}
	w.Settings = config.Server{
		Host: config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir()}, DatabaseURL: Database(t),
		Offline: true, SandboxJobs: 2, LogLevel: "debug", Pace: firstRetry,
		GitHub: config.GitHub{
			WebURL: w.Hub.URL, APIURL: w.Hub.URL,
			AppID: fakehub.AppID, PrivateKey: w.Hub.PrivateKey(), WebhookSecret: w.Hub.WebhookSecret,
			ClientID: fakehub.ClientID, ClientSecret: w.Hub.ClientSecret,
		},
	}
	for _, change := range adjust {
		change(&w.Settings)
	}
	w.Repo = w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "shop", Private: true}, main)
	w.start()
	t.Cleanup(func() {
		require.NoError(t, w.App.Close())
		if t.Failed() {
			w.showTroubles()
		}
	})
	return w
}

func (w *World) start() {
	var err error
	w.App, err = app.Start(w.t.Context(), app.Options{
		Settings: w.Settings, Addr: "127.0.0.1:0", Engine: w.engine, Log: &w.log,
		Models: func(context.Context) (config.Models, error) { return config.ModelsFromEnv() },
	})
	require.NoError(w.t, err)
	w.Hub.SetWebhookURL(w.App.URL + app.WebhookRoute)
	w.Hub.SetCallbackURL(w.App.URL + app.SignInRoute)
}

func (w *World) showTroubles() {
	for line := range strings.Lines(w.Log()) {
		if strings.Contains(line, `"level":"warn"`) || strings.Contains(line, `"level":"error"`) {
			w.t.Log(line)
		}
	}
}

// Restart stops the App and starts another on the same database.
func (w *World) Restart() {
	require.NoError(w.t, w.App.Close())
	w.start()
}

// Log returns all that the App has logged.
func (w *World) Log() string { return w.log.String() }

// CreateRepo adds a repository with the given files on its main branch.
func (w *World) CreateRepo(options fakehub.RepoOptions, main fakehub.Files) *fakehub.Repo {
	repo, err := w.Hub.CreateRepo(w.t.Context(), options)
	require.NoError(w.t, err)
	if main != nil {
		_, err = repo.Commit(w.t.Context(), "main", main)
		require.NoError(w.t, err)
	}
	return repo
}

// Commit adds a commit to a branch, and tells nobody.
func (w *World) Commit(branch string, files fakehub.Files) string {
	commit, err := w.Repo.Commit(w.t.Context(), branch, files)
	require.NoError(w.t, err)
	return commit
}

// OpenPull opens a pull request with one commit and returns its number.
func (w *World) OpenPull(branch string, files fakehub.Files) int {
	w.Commit(branch, files)
	number, err := w.Repo.OpenPull(w.t.Context(), fakehub.Pull{Head: branch})
	require.NoError(w.t, err)
	return number
}

// UpdatePull pushes a commit to a pull request's branch and returns it.
func (w *World) UpdatePull(number int, branch string, files fakehub.Files) string {
	commit := w.Commit(branch, files)
	require.NoError(w.t, w.Repo.SyncPull(w.t.Context(), number))
	return commit
}

// PushMain pushes a commit to the default branch and returns it.
func (w *World) PushMain(files fakehub.Files) string {
	before := w.Repo.Head(w.t.Context(), "main")
	commit := w.Commit("main", files)
	require.NoError(w.t, w.Repo.AnnouncePush(w.t.Context(), "main", before, commit))
	return commit
}

// Settle waits until the App has nothing left to do, and returns what it posted.
// By then every check must have concluded.
func (w *World) Settle() fakehub.Activity {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	require.NoError(w.t, w.App.WaitIdle(ctx))
	w.Await("the queue to empty", func() bool {
		return len(Column[int64](w.t, w.Settings.DatabaseURL, `SELECT id FROM river_job WHERE finalized_at IS NULL AND args ?| '{task_id,command}'`)) == 0
	})
	activity := w.Repo.Activity()
	for _, run := range activity.CheckRuns {
		require.Equal(w.t, "completed", run.Status, run.Name)
	}
	return activity
}

// Await waits for something to become true.
func (w *World) Await(what string, happened func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(firstRetry) {
		require.True(w.t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// Check returns the newest check run of a kind, or the zero value.
func (w *World) Check(kind record.Kind) (newest fakehub.CheckRun) {
	for _, run := range w.Repo.Activity().CheckRuns {
		if run.Name == task.CheckName(kind) {
			newest = run
		}
	}
	return newest
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
