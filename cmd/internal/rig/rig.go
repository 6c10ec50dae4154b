// Package rig runs Pipeproof's real processes on loopback, beside a real Postgres
// and the local GitHub, for the soak test and the benchmarks.
package rig

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// Rig is a database, a GitHub, and the processes that use them.
type Rig struct {
	Dir string
	Hub *fakehub.Hub
	// Socket is the folder of Postgres's socket, by a path that other processes can use.
	Socket, DatabaseURL string

	binary    string
	postgres  *localpg.Server
	folder    *os.File
	processes []*Process
}

// Start sets up in an empty folder. The hub's Dir and Permissions are filled in.
func Start(ctx context.Context, dir, binary string, hub fakehub.Options) (r *Rig, err error) {
	r = &Rig{Dir: dir, binary: binary}
	hub.Dir, hub.Permissions = filepath.Join(dir, "hub"), app.Permissions()
	if r.Hub, err = fakehub.Start(hub); err != nil {
		return nil, err
	}
	if r.postgres, err = localpg.Open(ctx, filepath.Join(dir, "postgres")); err != nil {
		return nil, errors.Join(err, r.Hub.Close())
	}
	address, _ := url.Parse(r.postgres.URL("postgres")) // it was made from a URL
	query := address.Query()
	if r.folder, err = os.Open(query.Get("host")); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.Socket = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), r.folder.Fd())
	query.Set("host", r.Socket)
	r.DatabaseURL = "postgres:///postgres?" + query.Encode()
	return r, nil
}

// Close kills the processes that are left, and stops the rest.
func (r *Rig) Close() error {
	for _, process := range r.processes {
		process.Kill()
	}
	return errors.Join(r.Hub.Close(), r.postgres.Close(), r.folder.Close())
}

// CrashPostgres ends Postgres with no checkpoint, and starts it again.
func (r *Rig) CrashPostgres(ctx context.Context) error {
	data, err := os.ReadFile(filepath.Join(r.Socket, "data", "postmaster.pid"))
	if err != nil {
		return err
	}
	first, _, _ := strings.Cut(string(data), "\n")
	pid, err := strconv.Atoi(first)
	if err != nil {
		return err
	}
	if err := errors.Join(syscall.Kill(pid, syscall.SIGQUIT), r.postgres.Close()); err != nil {
		return err
	}
	restarted, err := localpg.Open(ctx, filepath.Join(r.Dir, "postgres"))
	if err == nil {
		r.postgres = restarted
	}
	return err
}

// Column returns the first column of a statement's rows, as text.
func (r *Rig) Column(ctx context.Context, sql string, args ...any) ([]string, error) {
	conn, err := pgx.Connect(ctx, r.DatabaseURL)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	rows, err := conn.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// Unfinished describes the tasks and jobs that are still under way.
func (r *Rig) Unfinished(ctx context.Context) ([]string, error) {
	return r.Column(ctx, `
		SELECT 'task ' || id FROM tasks WHERE pending_since IS NOT NULL
		UNION ALL SELECT concat_ws(' ', kind, state, args) FROM river_job WHERE finalized_at IS NULL AND args ?| '{task_id,repository}'`)
}

// AppEnv is what a server or a worker needs, and an executor must not have.
func (r *Rig) AppEnv() []string {
	return []string{
		"DATABASE_URL=" + r.DatabaseURL, "GITHUB_WEB_URL=" + r.Hub.URL, "GITHUB_V3_API_URL=" + r.Hub.URL,
		fmt.Sprint("GITHUB_APP_INTEGRATION_ID=", fakehub.AppID), "GITHUB_APP_PRIVATE_KEY=" + r.Hub.PrivateKey(),
		"GITHUB_APP_WEBHOOK_SECRET=" + r.Hub.WebhookSecret, "PIPEPROOF_SECRET_KEY=" + r.Hub.WebhookSecret + r.Hub.WebhookSecret,
	}
}
