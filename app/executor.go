package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/config"
)

// An executor is never told of an uninstall, so it keeps a repository's code only briefly.
const executorMirrorLife = 2 * time.Hour

// executorDrainTime is how long running orders get to finish at a stop.
const executorDrainTime = 20 * time.Second

// ExecutorOptions say how to run a sandbox host.
type ExecutorOptions struct {
	Settings config.Server
	Addr     string
	// CertFile and KeyFile, when set, are for TLS.
	CertFile, KeyFile string
	Engine            executor.Engine
	Log               io.Writer
}

// StartExecutor does other machines' sandbox work until [App.Close].
func StartExecutor(options ExecutorOptions) (*App, error) {
	settings := options.Settings
	a, _ := newApp(settings, options.Log)
	listener, err := a.listen(options.Addr)
	if err != nil {
		return nil, err
	}
	if options.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(options.CertFile, options.KeyFile)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%w: %w", ErrSettings, err), a.Close())
		}
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
		a.URL = "https://" + listener.Addr().String()
	}
	a.every(pruneEvery, "Old mirrors could not be deleted", func(context.Context) error {
		return forge.PruneMirrors(settings.Host.CacheDir, executorMirrorLife, func(int64) (bool, error) { return true, nil })
	})
	host, mux := &executor.Host{Engine: options.Engine, Token: settings.ExecutorToken, CacheDir: settings.Host.CacheDir, Slots: settings.SandboxJobs, Metrics: a.metrics}, a.operatorRoutes()
	host.Route(mux)
	// Work that outlasts the drain is cancelled, and its worker sends it again.
	draining, cancel := context.WithCancel(context.Background())
	a.serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, end := context.WithCancel(r.Context())
		defer end()
		defer context.AfterFunc(draining, end)()
		mux.ServeHTTP(w, r.WithContext(ctx))
	}))
	a.onClose(func(context.Context) error { time.AfterFunc(a.waits.Of(executorDrainTime), cancel); return nil })
	return a, nil
}
