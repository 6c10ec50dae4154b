package store_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record/recordtest"
)

// TestEachReleasesDatabaseOpensWhole migrates a dump from each release, and reads all of it back.
func TestEachReleasesDatabaseOpensWhole(t *testing.T) {
	dumps, err := filepath.Glob("testdata/release-*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, dumps)
	for _, name := range dumps {
		t.Run(filepath.Base(name), func(t *testing.T) {
			ctx, url := t.Context(), apptest.EmptyDatabase(t)
			dump, err := os.ReadFile(name)
			require.NoError(t, err)
			conn, err := pgx.Connect(ctx, url)
			require.NoError(t, err)
			_, err = conn.Exec(ctx, string(dump))
			require.NoError(t, err)
			require.NoError(t, conn.Close(ctx))
			records := apptest.Column[string](t, url, `SELECT record::text FROM runs ORDER BY seq`)
			tasks := apptest.Column[int64](t, url, `SELECT id FROM tasks`)
			fixes := apptest.Column[int64](t, url, `SELECT task_id FROM fixes`)
			require.NotEmpty(t, fixes)

			opened, err := store.Open(ctx, url)
			require.NoError(t, err)
			defer opened.Close()
			for _, stored := range records {
				var fields map[string]any
				require.NoError(t, json.Unmarshal([]byte(stored), &fields))
				run, err := opened.Run(ctx, fields["run_id"].(string))
				require.NoError(t, err)
				recordtest.Keeps(t, []byte(stored), run)
			}
			for _, id := range tasks {
				task, err := opened.Task(ctx, id)
				require.NoError(t, err)
				checks, err := opened.Checks(ctx, task)
				require.NoError(t, err)
				assert.NotNil(t, checks[0].Result)
				fix, err := opened.Fix(ctx, task)
				require.NoError(t, err)
				assert.Equal(t, slices.Contains(fixes, id), fix != nil)
			}
		})
	}
}
