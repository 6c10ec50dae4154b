package store_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record/recordtest"
)

// TestEachReleasesDatabaseOpensWhole migrates a dump from each release, and reads all of it back.
func TestEachReleasesDatabaseOpensWhole(t *testing.T) {
	dumps, err := filepath.Glob("testdata/release-*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, dumps)
	for _, name := range dumps {
		t.Run(filepath.Base(name), func(t *testing.T) {
			ctx, url := t.Context(), apptest.RestoredDatabase(t, name)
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
				stored, err := opened.Task(ctx, id)
				require.NoError(t, err)
				checks, err := opened.Checks(ctx, stored)
				require.NoError(t, err)
				assert.NotNil(t, checks[0].Result)
				assert.Equal(t, checks[0].Kind, stored.Kind.Traits().Checks[0].Kind)
				fix, err := opened.Fix(ctx, stored)
				require.NoError(t, err)
				assert.Equal(t, slices.Contains(fixes, id), fix != nil)
			}
		})
	}
}

func TestTasksOfTheFirstReleaseGetTheirKinds(t *testing.T) {
	const failure = `"failure": {"run_id": 1, "workflow": "ci.yml"}`
	cases := []struct {
		event, subject string
		want           task.Kind
	}{
		{"pull_request", `{"pull": 1}`, task.Audit},
		{"merge_group", `{}`, task.Audit},
		{"push", `{"scheduled": true}`, task.Audit},
		{"workflow_run", `{` + failure + `}`, task.Repair},
		{"workflow_run", `{` + failure + `, "command": {"by": "a"}}`, task.Repair},
		{"issue_comment", `{"command": {"by": "a"}}`, task.Repair},
		{"issue_comment", `{"command": {"by": "a", "task": "proof"}}`, task.Solve},
		{"harden", `{"hardening": {"attack": "run"}}`, task.Harden},
		{"siege", `{"pull": 1}`, task.Siege},
	}
	url := apptest.RestoredDatabase(t, "testdata/release-1.sql")
	addAsTheReleaseDoes := func() (ids []int64) {
		for _, c := range cases {
			ids = append(ids, apptest.Column[int64](t, url, `
				INSERT INTO tasks (repository_id, delivery, event, lane, commit_sha, subject) VALUES (1001, '', $1, 'pull/1', 'abc', $2) RETURNING id`,
				c.event, c.subject)...)
		}
		return ids
	}
	ids := addAsTheReleaseDoes()
	opened, err := store.Open(t.Context(), url)
	require.NoError(t, err)
	defer opened.Close()
	// A server of that release may still be running after the migration.
	for i, id := range append(ids, addAsTheReleaseDoes()...) {
		stored, err := opened.Task(t.Context(), id)
		require.NoError(t, err)
		c := cases[i%len(cases)]
		assert.Equal(t, c.want, stored.Kind, "%s %s", c.event, c.subject)
	}
	assert.Len(t, apptest.Column[string](t, url, `SELECT name FROM pipeproof_migrations`), 6, "so that release does not start again")
}
