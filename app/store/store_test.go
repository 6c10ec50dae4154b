package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestMain(m *testing.M) { apptest.Main(m) }

var shop = forge.Repo{ID: 1, InstallationID: 7, Owner: "acme", Name: "shop", DefaultBranch: "main"}

func open(t *testing.T) (*store.Store, string) {
	t.Helper()
	url := apptest.Database(t)
	s, err := store.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	require.NoError(t, s.SaveRepo(t.Context(), shop))
	return s, url
}

func addTask(t *testing.T, s *store.Store) *store.Task {
	t.Helper()
	task := &store.Task{Repo: shop, Event: store.Push, Commit: "abc", Subject: store.Subject{Branch: "main"}}
	ids, err := s.AddTasks(t.Context(), task)
	require.NoError(t, err)
	task.ID = ids[0]
	return task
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

func TestSchemaOfANewerReleaseIsRefused(t *testing.T) {
	_, url := open(t)
	apptest.Column[int](t, url, `INSERT INTO pipeproof_migrations (name) VALUES ('from the future')`)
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
	task := addTask(t, s)
	require.NoError(t, s.SaveRepo(t.Context(), forge.Repo{ID: 1, InstallationID: 8, Owner: "other", Name: "store", Private: true}))
	require.NoError(t, s.DeleteRepo(t.Context(), shop), "a late removal from the old installation")

	task, err := s.Task(t.Context(), task.ID)
	require.NoError(t, err)
	assert.Equal(t, forge.Repo{ID: 1, InstallationID: 8, Owner: "other", Name: "store", Private: true, DefaultBranch: "main"}, task.Repo)
}

func TestFirstResultOfACheckStands(t *testing.T) {
	s, _ := open(t)
	task := addTask(t, s)
	for i, conclusion := range []store.Conclusion{store.Cancelled, store.Success} {
		first, err := s.Conclude(t.Context(), task, record.KindAudit, store.Result{Conclusion: conclusion})
		require.NoError(t, err)
		assert.Equal(t, i == 0, first)
	}
	checks, err := s.Checks(t.Context(), task)
	require.NoError(t, err)
	assert.Equal(t, store.Cancelled, checks.Result(record.KindAudit).Conclusion)
	assert.Nil(t, checks.Result(record.KindAttack))
}

func TestGivingUpSparesUnfinishedWork(t *testing.T) {
	s, url := open(t)
	unfinished, finished := addTask(t, s), addTask(t, s)
	for _, kind := range finished.Kinds() {
		_, err := s.Conclude(t.Context(), finished, kind, store.Result{})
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
		require.NoError(t, s.SaveRun(t.Context(), &store.Task{Repo: shop}, run, ""))
	}
	run, err := s.Run(t.Context(), "run1")
	require.NoError(t, err)
	assert.Equal(t, "a\x00b", run.Jobs[0].Log)

	page, err := s.Runs(t.Context(), store.Scope{All: true}, store.RunFilter{Before: "run2", Limit: 1})
	require.NoError(t, err)
	require.Len(t, page, 1)
	assert.Equal(t, []string{"run1", "acme/shop"}, []string{page[0].ID, page[0].Repository})
}
