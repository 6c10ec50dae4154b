// Package store keeps the App's state in Postgres: deliveries, installations,
// the tasks that events ask for, their checks, and run records.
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

// Unstorable reports whether Postgres refused a value, such as text with a NUL.
func Unstorable(err error) bool {
	const dataException = "22"
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(refusal.Code, dataException)
}

// Unreachable reports whether Postgres is down or restarting.
func Unreachable(err error) bool {
	const connectionException, operatorIntervention = "08", "57P"
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	said, ok := errors.AsType[*pgconn.PgError](err)
	_, broken := errors.AsType[*net.OpError](err)
	return refused || broken || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, errLockLost) ||
		ok && (strings.HasPrefix(said.Code, connectionException) || strings.HasPrefix(said.Code, operatorIntervention))
}

// Store is the database, or one transaction on it.
type Store struct {
	pool *pgxpool.Pool
	db   interface {
		Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
		Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
		QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	}
}

// Open connects to Postgres and brings its schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	s, err := Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, s.pool); err != nil {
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

// Pool returns the connections, for River to share.
func (s *Store) Pool() *pgxpool.Pool { return s.pool }

// Transact runs work in a transaction. It gets the store bound to that
// transaction, and the transaction itself to enqueue jobs in.
func (s *Store) Transact(ctx context.Context, work func(*Store, pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return work(&Store{pool: s.pool, db: tx}, tx) })
}

// Exclusively runs work while no other job, on any server, is in the task's lane. The
// lock goes with its connection, so the work's context ends if that is lost.
func (s *Store) Exclusively(ctx context.Context, task *Task, work func(context.Context) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, $2))`, task.Lane(), task.Repo.ID); err != nil {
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

func (s *Store) exec(ctx context.Context, sql string, args ...any) error {
	_, err := s.db.Exec(ctx, sql, args...)
	return err
}

// changed runs a statement and reports whether it touched a row.
func (s *Store) changed(ctx context.Context, sql string, args ...any) (bool, error) {
	tag, err := s.db.Exec(ctx, sql, args...)
	return tag.RowsAffected() > 0, err
}

func collect[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := s.db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}
