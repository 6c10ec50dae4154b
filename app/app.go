// Package app wires the GitHub App together: Postgres, River, the engine and the
// HTTP server. It is the binary's own and promises no stable API.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/internal/web"
	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs"
)

const (
	defaultPace = 2 * time.Second
	// Running jobs get this many paces to finish before they are cancelled, to
	// run again after the next start.
	drainPaces   = 10
	closeTimeout = time.Minute
	pruneEvery   = time.Hour
	// What an operator changed on another server is read within this many paces.
	vaultPaces = 5
)

// ErrSettings marks a failure to start that the operator's settings caused.
var ErrSettings = errors.New("wrong settings")

// Options say how to run the App.
type Options struct {
	Settings config.Server
	// Addr is the host and port to listen on.
	Addr   string
	Engine jobs.Engine
	// Models returns the server's own models, which the dashboard's go before. Nil means none.
	Models func(context.Context) (config.Models, error)
	// Log gets lines of JSON, with secrets hidden.
	Log io.Writer
	// WorkOnly takes jobs, and serves nothing but health and metrics.
	WorkOnly bool
}

// App is a running server.
type App struct {
	// URL is where it listens.
	URL string
	// SetupLink opens the set-up page once. It is empty when set-up is over, or was never needed.
	SetupLink string

	settings config.Server
	log      zerolog.Logger
	store    *store.Store
	vault    *vault.Vault
	metrics  *metrics.Set
	stopping atomic.Bool
	failed   chan error
	// closers run last to first.
	closers []func(context.Context) error
	close   func() error
}

// Start migrates the database, then works and serves until [App.Close].
func Start(ctx context.Context, options Options) (*App, error) {
	a, redactor := newApp(options.Settings, options.Log)
	if err := a.start(ctx, options, redactor); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func newApp(settings config.Server, log io.Writer) (*App, *record.Redactor) {
	redactor := record.NewRedactor(settings.Secrets()...)
	settings.Pace = cmp.Or(settings.Pace, defaultPace)
	a := &App{settings: settings, log: newLogger(log, settings.LogLevel, redactor), metrics: metrics.NewSet(), failed: make(chan error, 1)}
	a.close = sync.OnceValue(a.closeAll)
	return a, redactor
}

func (a *App) listen(addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	} else if err != nil {
		return nil, err
	}
	a.URL = "http://" + listener.Addr().String()
	a.onClose(func(context.Context) error { _ = listener.Close(); return nil }) // the server has usually closed it
	return listener, nil
}

func (a *App) start(ctx context.Context, options Options, redactor *record.Redactor) error {
	identity, err := ghapp.New(a.settings.GitHub)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrSettings, err)
	}
	a.onClose(func(context.Context) error { identity.HTTP.CloseIdleConnections(); return nil })
	// A port in use should be reported before a database is started for nothing.
	listener, err := a.listen(options.Addr)
	if err != nil {
		return err
	}
	if err := a.openStore(ctx); err != nil {
		return err
	}
	if a.vault, err = vault.Open(ctx, a.store, a.settings, identity, redactor); errors.Is(err, vault.ErrWrongKey) {
		return fmt.Errorf("%w: %w", ErrSettings, err)
	} else if err != nil {
		return err
	}
	reader, sandboxes := forge.New(identity, a.settings), options.Engine
	if a.settings.ExecutorURL != "" {
		sandboxes = executor.Client{URL: a.settings.ExecutorURL, Token: a.settings.ExecutorToken, Lend: reader.Lend}
	}
	tuned := tunedEngine{sandboxes, a.vault, options.Models}
	workers := &jobs.Workers{
		Store: a.store, Forge: reader, Publisher: publish.New(identity), Engine: tuned, Models: tuned.models,
		Redactor: redactor, Log: a.log, Metrics: a.metrics, SandboxJobs: max(1, a.settings.SandboxJobs), Pace: a.settings.Pace,
		DailyAttacks: cmp.Or(a.settings.DailyAttacks, config.DefaultDailyAttacks), DashboardURL: a.vault.URL,
		RetentionDays: cmp.Or(a.settings.RetentionDays, config.DefaultRetentionDays),
	}
	queue, err := a.startWorkers(ctx, workers)
	if err != nil {
		return err
	}
	// Neither is a River job, since each machine has its own mirrors and its own copy of the vault.
	a.every(pruneEvery, "Old mirrors could not be deleted", func(ctx context.Context) error { return workers.Forge.Prune(ctx, a.store.HasRepo) })
	a.every(vaultPaces*workers.Pace, "The stored settings could not be read", a.vault.Refresh)
	if options.WorkOnly {
		a.serve(listener, a.operatorRoutes())
		return nil
	}
	if err := a.offerSetup(ctx, identity); err != nil {
		return err
	}
	a.serve(listener, a.routes(web.Options{
		Settings: a.settings, Store: a.store, Queue: queue, GitHub: identity, Publisher: workers.Publisher, Vault: a.vault, Redactor: redactor,
		Manifest: manifest, WebhookRoute: WebhookRoute, Models: tuned.models, ListRuns: a.listRuns,
	}))
	return nil
}

func (a *App) openStore(ctx context.Context) (err error) {
	url := a.settings.DatabaseURL
	if url == "" {
		private, err := localpg.Open(ctx, filepath.Join(a.settings.Host.DataDir, "postgres"))
		if err != nil {
			return err
		}
		a.onClose(func(context.Context) error { return private.Close() })
		url = private.URL("postgres")
	}
	if a.store, err = store.Open(ctx, url); err != nil {
		return err
	}
	a.onClose(func(context.Context) error { a.store.Close(); return nil })
	return nil
}

func (a *App) startWorkers(ctx context.Context, workers *jobs.Workers) (jobs.Queue, error) {
	settings := workers.Config()
	settings.Logger, settings.SoftStopTimeout = riverLogger(a.log), drainPaces*workers.Pace
	client, err := river.NewClient(riverpgxv5.New(a.store.Pool()), settings)
	if err != nil {
		return jobs.Queue{}, err
	}
	// This starts first, so that it goes on while the jobs drain.
	every, beat := workers.Heartbeat()
	a.every(every, "The heartbeat could not be stored", beat)
	if err := client.Start(context.WithoutCancel(ctx)); err != nil {
		return jobs.Queue{}, fmt.Errorf("start the job queue: %w", err)
	}
	a.onClose(client.Stop)
	return jobs.Queue{Store: a.store, River: client}, nil
}

// every repeats a chore until the App is closed.
func (a *App) every(interval time.Duration, failure string, chore func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				if err := chore(ctx); err != nil && ctx.Err() == nil {
					a.log.Warn().Err(err).Msg(failure)
				}
			}
		}
	})
	a.onClose(func(context.Context) error { cancel(); running.Wait(); return nil })
}

func (a *App) serve(listener net.Listener, routes http.Handler) {
	server := &http.Server{
		Handler:           routes,
		BaseContext:       func(net.Listener) context.Context { return a.log.WithContext(context.Background()) },
		ErrorLog:          serverLogger(a.log),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		IdleTimeout:       2 * time.Minute,
	}
	go func() { a.failed <- server.Serve(listener) }()
	a.onClose(server.Shutdown)
	a.log.Info().Msg("Listening on " + a.URL)
}

// Wait returns when ctx ends, or with an error if the HTTP server fails first.
func (a *App) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		a.log.Info().Msg("Stopping")
		return nil
	case err := <-a.failed:
		return err
	}
}

// WaitIdle returns once every accepted event has been worked on and published.
func (a *App) WaitIdle(ctx context.Context) error {
	const poll = 25 * time.Millisecond
	for {
		if pending, err := a.store.Pending(ctx); err != nil || pending == 0 {
			return err
		}
		time.Sleep(poll)
	}
}

// Close stops taking webhooks, lets jobs finish, and then stops the database.
func (a *App) Close() error { return a.close() }

func (a *App) onClose(closer func(context.Context) error) { a.closers = append(a.closers, closer) }

func (a *App) closeAll() (err error) {
	a.stopping.Store(true)
	for _, closer := range slices.Backward(a.closers) {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		err = errors.Join(err, closer(ctx))
		cancel()
	}
	return err
}
