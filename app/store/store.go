// Package store keeps the state of the App's work in Postgres: deliveries, installations, tasks,
// checks, fixes and run records. What the dashboard lists is in store/dashboard, and who may
// see it in store/auth.
//
// It is the binary's own and promises no stable API.
package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pipeproof/pipeproof/app/store/internal/query"
	"github.com/pipeproof/pipeproof/app/task"
)

const (
	// A publishing job holds one connection for its lock and needs another to
	// work with, so a smaller pool could deadlock.
	minPoolSize    = 16
	connectTimeout = 10 * time.Second

	uniqueViolation = "23505"
)

// ErrNotFound means that no row matched.
var ErrNotFound = pgx.ErrNoRows

var errLockLost = errors.New("the connection that held a lock was lost")

// IsUnstorable reports whether Postgres refused a value, such as text with a NUL.
func IsUnstorable(err error) bool {
	const dataException = "22"
	return hasCode(err, dataException)
}

// IsUnreachable reports whether Postgres is down or restarting.
func IsUnreachable(err error) bool {
	const connectionException, operatorIntervention = "08", "57P"
	_, cannotConnect := errors.AsType[*pgconn.ConnectError](err)
	_, networkFailed := errors.AsType[*net.OpError](err)
	connectionLost := errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, errLockLost)
	shuttingDown := hasCode(err, connectionException) || hasCode(err, operatorIntervention)
	return cannotConnect || networkFailed || connectionLost || shuttingDown
}

// hasCode reports whether Postgres answered with an error code, or one of a class of them.
func hasCode(err error, prefix string) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(answer.Code, prefix)
}

// Store is the database, or one transaction on it.
type Store struct {
	pool *pgxpool.Pool
	db   query.DB
}

// Open connects to Postgres and brings its schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	s, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := migrateUp(ctx, s.pool); err != nil {
		s.Close()
		return nil, fmt.Errorf("prepare the database: %w", err)
	}
	return s, nil
}

// Connect leaves the schema alone, for a command that only looks.
func Connect(ctx context.Context, url string) (*Store, error) {
	settings, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx's error quotes the URL, and cannot always find the password in it.
		return nil, errors.New("DATABASE_URL is not a Postgres connection string")
	}
	settings.MaxConns = max(settings.MaxConns, minPoolSize)
	if settings.ConnConfig.ConnectTimeout == 0 {
		settings.ConnConfig.ConnectTimeout = connectTimeout
	}
	pool, err := pgxpool.NewWithConfig(ctx, settings)
	if err != nil {
		return nil, err
	}
	return &Store{pool: pool, db: pool}, nil
}

// Close ends every connection.
func (s *Store) Close() { s.pool.Close() }

// Pool returns the connections, for River and the other parts of the store to share.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Transact runs work in a transaction. It gets the store bound to that
// transaction, and the transaction itself to enqueue jobs in.
func (s *Store) Transact(ctx context.Context, work func(*Store, pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return work(&Store{pool: s.pool, db: tx}, tx) })
}

// WithLaneLock runs work while no other job, on any server, holds the task's lane. If the
// lock's connection is lost then so is the lock, and the work's context is cancelled.
func (s *Store) WithLaneLock(ctx context.Context, t *task.Task, work func(context.Context) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, $2))`, t.Lane(), t.Repo.ID); err != nil {
			return err
		}
		locked, release := context.WithCancel(ctx)
		var watching sync.WaitGroup
		defer watching.Wait()
		defer release()
		watching.Go(func() {
			_ = tx.Conn().PgConn().WaitForNotification(locked) // none comes, so it returns when the connection or the work ends
			release()
		})
		err := work(locked)
		if locked.Err() != nil && ctx.Err() == nil {
			return errLockLost
		}
		return err
	})
}
