package store_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/args"
)

// If this fails after an upgrade of River, check each statement in river.go against
// River's new migrations, and then change what is expected here.
func TestRiversSchemaIsTheOneThatOurSQLWasWrittenFor(t *testing.T) {
	_, url := open(t)
	assert.Equal(t, []int{8}, apptest.Column[int](t, url, `SELECT max(version) FROM river_migration`))
	assert.Subset(t, apptest.Column[string](t, url, `SELECT table_name || '.' || column_name || ' ' || udt_name FROM information_schema.columns`), []string{
		"river_job.id int8", "river_job.args jsonb", "river_job.attempt int2", "river_job.attempted_at timestamptz", "river_job.finalized_at timestamptz",
		"river_job.kind text", "river_job.metadata jsonb", "river_job.priority int2", "river_job.queue text", "river_job.scheduled_at timestamptz",
		"river_job.state river_job_state", "river_leader.expires_at timestamptz", "river_queue.name text",
	})
	assert.ElementsMatch(t, []string{"available", "cancelled", "completed", "discarded", "pending", "retryable", "running", "scheduled"},
		apptest.Column[string](t, url, `SELECT unnest(enum_range(NULL::river_job_state))::text`))
}

func TestOnlyOneFileNamesRiversTables(t *testing.T) {
	var naming []string
	for _, root := range []string{"..", "../../handlers", "../../jobs"} {
		require.NoError(t, filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
			isTestCode := strings.HasSuffix(name, "_test.go") || strings.Contains(name, "apptest")
			if err != nil || isTestCode || filepath.Ext(name) != ".go" {
				return err
			}
			source, err := os.ReadFile(name)
			if regexp.MustCompile(`\briver_(job|queue|leader)\b`).Match(source) {
				naming = append(naming, name)
			}
			return err
		}))
	}
	assert.Equal(t, []string{"../store/river.go"}, naming)
}

func riverOn(t *testing.T, s *store.Store) *river.Client[pgx.Tx] {
	client, err := river.NewClient(riverpgxv5.New(s.Pool()), &river.Config{})
	require.NoError(t, err)
	return client
}

// Rescue reads a mark that River leaves in the metadata of a running job that was cancelled.
func TestALostJobIsRescuedUnlessItWasCancelled(t *testing.T) {
	s, url := open(t)
	client := riverOn(t, s)
	jobs, err := client.InsertMany(t.Context(), []river.InsertManyParams{{Args: args.Admit{}}, {Args: args.Admit{}}})
	require.NoError(t, err)
	apptest.Column[int](t, url, `UPDATE river_job SET state = 'running', attempt = 1, attempted_at = now()`)
	_, err = client.JobCancel(t.Context(), jobs[1].Job.ID)
	require.NoError(t, err)

	_, err = s.Rescue(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"available", "discarded"}, apptest.Column[string](t, url, `SELECT state::text FROM river_job ORDER BY id`))
}

func TestAnUninstallDeletesOnlyItsOwnJobs(t *testing.T) {
	s, url := open(t)
	other := task.Repo{ID: 2, InstallationID: 8, Owner: "other", Name: "tool"}
	_, err := riverOn(t, s).InsertMany(t.Context(), []river.InsertManyParams{
		{Args: args.Admit{ForTask: args.For(addTask(t, s))}},
		{Args: args.FirstAudit{Repo: shop}},
		{Args: args.Command{Repo: shop}},
		{Args: args.FirstAudit{Repo: other}},
	})
	require.NoError(t, err)

	require.NoError(t, s.DeleteInstallation(t.Context(), shop.InstallationID))
	left := apptest.Column[string](t, url, `SELECT args::text FROM river_job`)
	require.Len(t, left, 1)
	assert.JSONEq(t, `{"repository": {"ID": 2, "InstallationID": 8, "Owner": "other", "Name": "tool", "Private": false, "DefaultBranch": ""}}`, left[0],
		"as the first release stored it")
}
