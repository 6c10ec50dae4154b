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
	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/internal/web"
	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	closeTimeout = time.Minute
	pruneEvery   = time.Hour
	// refreshVaultEvery bounds how long an operator's change on another server goes unseen.
	refreshVaultEvery   = 10 * time.Second
	revivePostgresEvery = 2 * time.Second

	// These two bound what strangers can make the server hold, before any of them is known.
	maxConnections = 1024
	maxHeaderBytes = 64 << 10
)

// ErrSettings marks a failure to start that the operator's settings caused.
var ErrSettings = errors.New("wrong settings")

// Options say how to run the App.
type Options struct {
	Settings config.Server
	// Addr is the host and port to listen on.
	Addr   string
	Engine executor.Engine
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

	settings  config.Server
	waits     timescale.Factor
	log       zerolog.Logger
	store     *store.Store
	dashboard *dashboard.Store
	auth      *auth.Store
	vault     *vault.Vault
	metrics   *metrics.Set
	stopping  atomic.Bool
	failed    chan error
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
	a := &App{settings: settings, log: newLogger(log, settings.LogLevel, redactor), metrics: metrics.NewSet(), failed: make(chan error, 1)}
	a.waits = timescale.ForFirstRetry(settings.Pace)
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
	identity.Waits = a.waits
	a.onClose(func(context.Context) error { identity.HTTP.CloseIdleConnections(); return nil })
	// A port in use should be reported before a database is started for nothing.
	listener, err := a.listen(options.Addr)
	if err != nil {
		return err
	}
	if err := a.openStore(ctx, store.Open); err != nil {
		return err
	}
	a.vault, err = vault.Open(ctx, a.auth, a.settings, identity, redactor)
	if errors.Is(err, vault.ErrWrongKey) {
		return fmt.Errorf("%w: %w", ErrSettings, err)
	} else if err != nil {
		return err
	}
	reader, publisher := forge.New(identity, a.settings), publish.New(identity)
	tuned := tunedExecutor{executor.Local{Engine: options.Engine}, a.vault, options.Models}
	if a.settings.ExecutorURL != "" {
		tuned.next = executor.Client{URL: a.settings.ExecutorURL, Token: a.settings.ExecutorToken, Remote: reader.ReadOnlyRemote}
	}
	q, err := a.startJobs(ctx, jobs.Options{
		Store: a.store, Forge: reader, Publisher: publisher, Executor: tuned, Models: tuned.models, DashboardURL: a.vault.URL,
		Redactor: redactor, Log: a.log, RiverLog: riverLogger(a.log), Metrics: a.metrics, Waits: a.waits,
		SandboxJobs:   max(1, a.settings.SandboxJobs),
		DailyAttacks:  cmp.Or(a.settings.DailyAttacks, config.DefaultDailyAttacks),
		DailyProofs:   cmp.Or(a.settings.DailyProofs, config.DefaultDailyProofs),
		RetentionDays: cmp.Or(a.settings.RetentionDays, config.DefaultRetentionDays),
	})
	if err != nil {
		return err
	}
	// Neither is a River job, since each machine has its own mirrors and its own copy of the vault.
	a.every(pruneEvery, "Old mirrors could not be deleted", func(ctx context.Context) error { return reader.Prune(ctx, a.store.HasRepo) })
	a.every(a.waits.Of(refreshVaultEvery), "The stored settings could not be read", a.vault.Refresh)
	if options.WorkOnly {
		a.serve(listener, a.operatorRoutes())
		return nil
	}
	if err := a.offerSetup(ctx, identity); err != nil {
		return err
	}
	a.serve(listener, a.routes(web.Options{
		Settings: a.settings, Store: a.store, Dashboard: a.dashboard, Auth: a.auth, Queue: q,
		GitHub: identity, Publisher: publisher, Vault: a.vault, Redactor: redactor,
		Manifest: manifest, WebhookRoute: WebhookRoute, Models: tuned.models, ListRuns: a.listRuns,
	}))
	return nil
}

func (a *App) openStore(ctx context.Context, open func(ctx context.Context, url string) (*store.Store, error)) (err error) {
	url := a.settings.DatabaseURL
	if url == "" {
		private, err := localpg.Open(ctx, filepath.Join(a.settings.Host.DataDir, "postgres"))
		if err != nil {
			return err
		}
		a.onClose(func(context.Context) error { return private.Close() })
		a.every(a.waits.Of(revivePostgresEvery), "The private Postgres could not be started again", private.Revive)
		url = private.URL("postgres")
	}
	if a.store, err = open(ctx, url); err != nil {
		return err
	}
	a.dashboard, a.auth = dashboard.New(a.store), auth.New(a.store)
	a.onClose(func(context.Context) error { a.store.Close(); return nil })
	return nil
}

func (a *App) startJobs(ctx context.Context, options jobs.Options) (*queue.Queue, error) {
	q, heartbeat, err := jobs.New(options)
	if err != nil {
		return nil, err
	}
	// The heartbeat starts first and so stops last, after the jobs have drained.
	a.every(heartbeat.Every, "The heartbeat could not be stored", heartbeat.Beat)
	if err := q.River.Start(context.WithoutCancel(ctx)); err != nil {
		return nil, fmt.Errorf("start the job queue: %w", err)
	}
	a.onClose(q.River.Stop)
	return q, nil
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
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    maxHeaderBytes,
	}
	go func() { a.failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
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
