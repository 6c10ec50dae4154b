package apptest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/app/store"
)

const migratedTemplate = "migrated"

var postgres *localpg.Server

// Main runs a package's tests beside one temporary Postgres.
func Main(m *testing.M) {
	// The App reads its models from these, and a developer's own must not count.
	for name, value := range map[string]string{"PIPEPROOF_MODEL": "", "PIPEPROOF_MODEL_URL": "", "PIPEPROOF_MODELS": os.DevNull} {
		_ = os.Setenv(name, value) // the names are valid
	}
	if err := startPostgres(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	if err := postgres.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func startPostgres(ctx context.Context) (err error) {
	if postgres, err = localpg.OpenTemporary(ctx); err != nil {
		return err
	}
	if err := administer(ctx, "CREATE DATABASE "+migratedTemplate); err != nil {
		return err
	}
	migrated, err := store.Open(ctx, postgres.URL(migratedTemplate))
	if err == nil {
		migrated.Close()
	}
	return err
}

func administer(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, postgres.URL("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

// EmptyDatabase returns the URL of a new database without tables.
func EmptyDatabase(t *testing.T) string { return newDatabase(t, "template0") }

// Database returns the URL of a new, migrated database.
func Database(t *testing.T) string { return newDatabase(t, migratedTemplate) }

func newDatabase(t *testing.T, template string) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	require.NoError(t, administer(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template))
	t.Cleanup(func() { require.NoError(t, administer(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")) })
	return postgres.URL(name)
}

// Column returns the first column of a query's rows.
func Column[T any](t *testing.T, databaseURL, sql string, args ...any) []T {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), databaseURL)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	rows, err := conn.Query(t.Context(), sql, args...)
	require.NoError(t, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(t, err)
	return values
}

// CutOff ends every connection to a database and lets no new one in.
func CutOff(t *testing.T, databaseURL string) {
	t.Helper()
	name := Column[string](t, databaseURL, "SELECT current_database()")[0]
	require.NoError(t, administer(t.Context(), "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false"))
	require.NoError(t, administer(t.Context(), "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '"+name+"'"))
}

// RestoredDatabase returns the URL of a new database that holds a dump, and has not been migrated since.
func RestoredDatabase(t *testing.T, dumpFile string) string {
	t.Helper()
	dump, err := os.ReadFile(dumpFile)
	require.NoError(t, err)
	url := EmptyDatabase(t)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), string(dump))
	require.NoError(t, err)
	return url
}
