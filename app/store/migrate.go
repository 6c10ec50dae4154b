package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// Migrations run in the order of their names, and are never edited once released.
//
//go:embed migrations/*.sql
var migrations embed.FS

const (
	migrationLock     = 0x7069706570726f6f // "pipeproo"
	migrationLockPoll = 50 * time.Millisecond
)

// migrate runs River's migrations and the App's, one server at a time.
func migrate(ctx context.Context, pool *pgxpool.Pool) error {
	lent, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	// The lock ends with the connection.
	conn := lent.Hijack()
	defer conn.Close(context.WithoutCancel(ctx))
	if err := lockMigrations(ctx, conn); err != nil {
		return err
	}
	river, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := river.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return migrateOwn(ctx, tx) })
}

// lockMigrations polls, since a blocked statement would keep a snapshot open,
// and building an index concurrently waits for those.
func lockMigrations(ctx context.Context, conn *pgx.Conn) error {
	for {
		var locked bool
		if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, int64(migrationLock)).Scan(&locked); locked || err != nil {
			return err
		}
		time.Sleep(migrationLockPoll)
	}
}

func migrateOwn(ctx context.Context, tx pgx.Tx) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `CREATE TABLE IF NOT EXISTS pipeproof_migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`); err != nil {
		return err
	}
	var applied int
	if err := tx.QueryRow(ctx, `SELECT count(*) FROM pipeproof_migrations`).Scan(&applied); err != nil {
		return err
	}
	if applied > len(names) {
		return fmt.Errorf("a newer Pipeproof has migrated it to version %d, and this one knows only %d", applied, len(names))
	}
	for _, name := range names[applied:] {
		statements, err := migrations.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, string(statements)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if _, err := tx.Exec(ctx, `INSERT INTO pipeproof_migrations (name) VALUES ($1)`, name); err != nil {
			return err
		}
	}
	return nil
}
