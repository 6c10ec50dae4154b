package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/tern/v2/migrate"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// Migrations run in the order of their numbers, and are never edited once released.
//
//go:embed migrations/*.sql
var migrations embed.FS

const (
	// versionTable is where tern keeps the number of the last migration.
	versionTable  = "pipeproof_version"
	migrationLock = 0x7069706570726f6f // "pipeproo"
)

// migrateUp runs River's migrations and the App's, one server at a time. Every lock is taken and
// released within one transaction, so none is left on a connection that a pooler lends to others.
func migrateUp(ctx context.Context, pool *pgxpool.Pool) error {
	lent, err := pool.Acquire(ctx)
	if err != nil {
		return err
	}
	// After a failure the connection is closed and not rolled back. A failed transaction cannot
	// release tern's own lock, and a pooler discards a connection that is left in a transaction.
	conn := lent.Hijack()
	defer conn.Close(context.WithoutCancel(ctx))
	tx, err := conn.Begin(ctx)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
		return err
	}
	own, err := loadMigrations(ctx, conn)
	if err != nil {
		return err
	}
	if err := migrateRiver(ctx, pool); err != nil {
		return err
	}
	if err := own.Migrate(ctx); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

// loadMigrations refuses a database that is newer than this program.
func loadMigrations(ctx context.Context, conn *pgx.Conn) (*migrate.Migrator, error) {
	migrator, err := migrate.NewMigratorEx(ctx, conn, versionTable, &migrate.MigratorOptions{DisableTx: true})
	if err != nil {
		return nil, err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	if err := migrator.LoadMigrations(files); err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, adoptFirstRelease); err != nil {
		return nil, err
	}
	version, err := migrator.GetCurrentVersion(ctx)
	if err != nil {
		return nil, err
	}
	if known := len(migrator.Migrations); int(version) > known {
		return nil, fmt.Errorf("a newer Pipeproof has migrated it to version %d, and this one knows only %d", version, known)
	}
	return migrator, nil
}

// adoptFirstRelease gives tern the version of a database from the first release, which
// has a row in pipeproof_migrations for each migration that it ran.
const adoptFirstRelease = `
	DO $$ BEGIN
		IF to_regclass('pipeproof_migrations') IS NOT NULL THEN
			UPDATE ` + versionTable + ` SET version = (SELECT count(*) FROM pipeproof_migrations) WHERE version = 0;
		END IF;
	END $$`

func migrateRiver(ctx context.Context, pool *pgxpool.Pool) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}
