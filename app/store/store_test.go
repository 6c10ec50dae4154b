package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestMain(m *testing.M) { apptest.Main(m) }

var shop = task.Repo{ID: 1, InstallationID: 7, Owner: "acme", Name: "shop", DefaultBranch: "main"}

func open(t *testing.T) (*store.Store, string) {
	t.Helper()
	url := apptest.Database(t)
	s, err := store.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	require.NoError(t, s.SaveRepo(t.Context(), shop))
	return s, url
}

func addTask(t *testing.T, s *store.Store) *task.Task {
	t.Helper()
	added := &task.Task{Kind: task.Audit, Repo: shop, Event: task.Push, Commit: "abc", Subject: task.Subject{Branch: "main"}}
	id, err := s.AddTask(t.Context(), added)
	require.NoError(t, err)
	added.ID = id
	return added
}

func TestServersMayMigrateAtOnce(t *testing.T) {
	url := apptest.EmptyDatabase(t)
	var servers errgroup.Group
	for range 4 {
		servers.Go(func() error {
			s, err := store.Open(t.Context(), url)
			if err != nil {
				return err
			}
			defer s.Close()
			_, err = s.Orphans(t.Context()) // needs the App's tables and River's
			return err
		})
	}
	require.NoError(t, servers.Wait())
}

func TestMigratingThroughAPoolerLeavesNoLock(t *testing.T) {
	t.Parallel()
	url := apptest.EmptyDatabase(t)
	pooler := apptest.StartPooler(t, url)
	for _, start := range []string{"the first start", "one with nothing to migrate"} {
		s, err := store.Open(t.Context(), pooler.URL)
		require.NoError(t, err, start)
		s.Close()
		require.NotEmpty(t, apptest.Column[int](t, url, `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle'`),
			"the pooler keeps its sessions")
		require.Empty(t, apptest.Column[int](t, url, `
			SELECT pid FROM pg_locks JOIN pg_database ON oid = database WHERE locktype = 'advisory' AND datname = current_database()`), start)
	}
}

func TestSchemaOfANewerReleaseIsRefused(t *testing.T) {
	_, url := open(t)
	apptest.Column[int](t, url, `UPDATE pipeproof_version SET version = version + 1`)
	_, err := store.Open(t.Context(), url)
	assert.ErrorContains(t, err, "a newer Pipeproof")
}

func TestMalformedURLIsNotQuoted(t *testing.T) {
	_, err := store.Open(t.Context(), "postgres://app:hunter2/2@[")
	require.ErrorContains(t, err, "DATABASE_URL")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestRenamedRepositoryKeepsItsTasksAndDefaultBranch(t *testing.T) {
	s, _ := open(t)
	added := addTask(t, s)
	require.NoError(t, s.SaveRepo(t.Context(), task.Repo{ID: 1, InstallationID: 8, Owner: "other", Name: "store", Private: true}))
	require.NoError(t, s.DeleteRepos(t.Context(), shop.InstallationID, []int64{shop.ID}), "a late removal from the old installation")

	added, err := s.Task(t.Context(), added.ID)
	require.NoError(t, err)
	assert.Equal(t, task.Repo{ID: 1, InstallationID: 8, Owner: "other", Name: "store", Private: true, DefaultBranch: "main"}, added.Repo)
}

func TestFirstResultOfACheckStands(t *testing.T) {
	s, _ := open(t)
	added := addTask(t, s)
	for i, conclusion := range []task.Conclusion{task.Cancelled, task.Success} {
		first, err := s.Conclude(t.Context(), added, record.KindAudit, task.Result{Conclusion: conclusion})
		require.NoError(t, err)
		assert.Equal(t, i == 0, first)
	}
	checks, err := s.Checks(t.Context(), added)
	require.NoError(t, err)
	assert.Equal(t, task.Cancelled, checks.Result(record.KindAudit).Conclusion)
	assert.Nil(t, checks.Result(record.KindAttack))
}

func TestGivingUpSparesUnfinishedWork(t *testing.T) {
	s, url := open(t)
	unfinished, finished := addTask(t, s), addTask(t, s)
	for _, check := range finished.Kind.Traits().Checks {
		_, err := s.Conclude(t.Context(), finished, check.Kind, task.Result{})
		require.NoError(t, err)
	}
	require.NoError(t, s.GiveUp(t.Context(), 0))
	assert.Equal(t, []int64{unfinished.ID}, apptest.Column[int64](t, url, `SELECT id FROM tasks WHERE pending_since IS NOT NULL`))
}

func TestOnlyOldDeliveriesAreForgotten(t *testing.T) {
	s, url := open(t)
	apptest.Column[int](t, url, `INSERT INTO deliveries VALUES ('old', '', '', now() - interval '9 days'), ('recent', '', '', now() - interval '7 days')`)
	require.NoError(t, s.ForgetOldDeliveries(t.Context()))
	assert.Equal(t, []string{"recent"}, apptest.Column[string](t, url, `SELECT guid FROM deliveries`))
}

func TestRunsAreKeptWholeAndPaged(t *testing.T) {
	s, _ := open(t)
	for i := range 3 {
		run := record.New(record.KindRun)
		run.ID, run.Jobs = fmt.Sprint("run", i), []record.Job{{Log: "a\x00b"}}
		require.NoError(t, s.SaveRun(t.Context(), &task.Task{Repo: shop}, run, ""))
	}
	run, err := s.Run(t.Context(), "run1")
	require.NoError(t, err)
	assert.Equal(t, "a\x00b", run.Jobs[0].Log)

	page, err := dashboard.New(s).Runs(t.Context(), store.Scope{All: true}, dashboard.RunFilter{Before: "run2", Limit: 1})
	require.NoError(t, err)
	require.Len(t, page, 1)
	assert.Equal(t, []string{"run1", "acme/shop"}, []string{page[0].ID, page[0].Repository})
}

// The first release refuses a database where this table has more than five rows.
func TestTheFirstReleaseSeesANewDatabaseAsNewer(t *testing.T) {
	_, url := open(t)
	assert.Len(t, apptest.Column[string](t, url, `SELECT name FROM pipeproof_migrations`), 6)
}

func TestAFailedMigrationChangesNothingAndHoldsNoLock(t *testing.T) {
	url := apptest.EmptyDatabase(t)
	apptest.Column[int](t, url, `CREATE TABLE heartbeats ()`) // the fourth migration makes it
	_, err := store.Open(t.Context(), url)
	require.ErrorContains(t, err, "0004_fleet.sql")
	assert.Empty(t, apptest.Column[string](t, url, `SELECT tablename::text FROM pg_tables WHERE tablename IN ('tasks', 'pipeproof_version')`))

	apptest.Column[int](t, url, `DROP TABLE heartbeats`)
	s, err := store.Open(t.Context(), url)
	require.NoError(t, err)
	s.Close()
}

func TestATaskOfNoKindIsRefused(t *testing.T) {
	s, _ := open(t)
	_, err := s.AddTask(t.Context(), &task.Task{Repo: shop, Event: task.Push})
	assert.ErrorContains(t, err, "not a kind of task")
}
