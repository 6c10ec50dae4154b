package jobs_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func query(t *testing.T, w *apptest.World, sql string) []string {
	return apptest.Column[string](t, w.Settings.DatabaseURL, sql)
}

// announce sends an event that the local GitHub has no method for.
func announce(t *testing.T, w *apptest.World, event, action string) {
	payload, err := json.Marshal(map[string]any{
		"action": action, "installation": map[string]any{"id": w.Repo.InstallationID()},
		"repository": map[string]any{"id": w.Repo.ID, "name": "store", "owner": map[string]any{"login": "acme"}, "private": true},
	})
	require.NoError(t, err)
	require.NoError(t, w.Hub.Deliver(t.Context(), event, rand.Text(), payload))
}

func TestWebhooksMissedWhileDownAreAskedForAgain(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	w.Hub.SetWebhookURL(w.App.URL + "/nowhere")
	head := w.Commit("docs", readme("Hello"))
	_, err := w.Repo.OpenPull(t.Context(), fakehub.Pull{Head: "docs"})
	require.Error(t, err)
	// More than a page of later deliveries, none of which is worth sending again.
	w.Hub.SetWebhookURL(w.App.URL + "/api/github/hook")
	for range 120 {
		require.Error(t, w.Hub.Deliver(t.Context(), "push", rand.Text(), []byte("[]")))
	}
	w.Await("the checks", func() bool { return w.Check(record.KindAudit).Commit == head })
	assert.Equal(t, []string{"audit success", "attack skipped", "tests skipped"}, conclusions(w.Settle(), head))
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(w.Hub.Deliveries()))), 121)
	assert.Less(t, len(w.Hub.Deliveries()), 200)
}

func TestAWebhookSecretIsRotatedWithNoOutage(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy), func(s *config.Server) {
		s.GitHub.WebhookSecret, s.OtherWebhookSecrets = "the next secret", []string{s.GitHub.WebhookSecret}
	})
	w.OpenPull("before", readme("Hello"))
	w.Hub.WebhookSecret = "the next secret"
	w.OpenPull("after", readme("Hello"))
	assert.Len(t, w.Settle().CheckRuns, 6)
}

func TestAnOutageUsesUpNoTriesUntilPatienceEnds(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	route := "GET" + repoRoute + "/branches/{branch}"
	w.Hub.Inject(fakehub.Fault{Route: route, Status: http.StatusBadGateway, Times: 8})
	number := w.OpenPull("docs", readme("Hello"))
	assert.Equal(t, []string{"audit success", "attack skipped", "tests skipped"}, conclusions(w.Settle(), w.Repo.Head(t.Context(), "docs")))

	w.Hub.Inject(fakehub.Fault{Route: route, Status: http.StatusBadGateway, Times: 1 << 30})
	head := w.UpdatePull(number, "docs", readme("Hello again"))
	w.Await("the audit to fail", func() bool {
		query(t, w, `UPDATE river_job SET created_at = now() - interval '2 hours', metadata = metadata || '{"snoozes": 99}' WHERE kind = 'audit' RETURNING kind`)
		return w.Check(record.KindAudit).Conclusion == "failure"
	})
	got := w.Settle()
	assert.Equal(t, []string{"audit failure", "attack neutral"}, conclusions(got, head))
	assert.Contains(t, w.Check(record.KindAudit).Summary, "502")
	assert.Len(t, got.SARIFUploads, 1, "an empty upload would close every alert")
}

func TestAnOverdueCheckIsConcluded(t *testing.T) {
	e, _ := blocked()
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	awaitSandbox(w, e)
	query(t, w, `UPDATE tasks SET pending_since = now() - interval '7 hours' RETURNING event`)
	w.Settle()
	assert.Contains(t, w.Check(record.KindAttack).Summary, "no result after 6 hours")
}

func TestABusyInstallationStarvesNoOther(t *testing.T) {
	e, release := blocked()
	w := start(t, e, ci(healthy), func(s *config.Server) { s.SandboxJobs = 1 })
	for i := range 4 {
		w.OpenPull(fmt.Sprint("change-", i), ci(healthy, fmt.Sprint("echo ", i)))
	}
	waiting := func() []string {
		return query(t, w, `SELECT priority::text FROM river_job WHERE kind = 'attack' AND state = 'available' ORDER BY id`)
	}
	w.Await("the busy installation's backlog", func() bool { return len(e.seen()) > 0 && len(waiting()) == 3 })
	w.Repo = w.CreateRepo(fakehub.RepoOptions{Owner: "quiet", Name: "tool"}, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	w.Await("the jobs to be ranked", func() bool { return slices.Equal(waiting(), []string{"2", "2", "2", "1"}) })
	release()
	w.Settle()
	order := slices.IndexFunc(e.seen(), func(r engine.Request) bool { return r.Repository == "quiet/tool" })
	assert.Equal(t, 2, order, "it waits only for the base and the head of the attack that was running")
}

func TestOldRecordsExpireButNotWhatIsStillNeeded(t *testing.T) {
	w := start(t, fixing(nil), ci(healthy))
	w.PushMain(readme("Hello"))
	failPull(t, w)
	w.Settle()
	query(t, w, `WITH aged AS (UPDATE tasks SET created_at = created_at - interval '200 days')
		UPDATE runs SET started_at = started_at - interval '200 days' RETURNING id`)
	w.Await("the sweep", func() bool {
		return slices.Equal(query(t, w, `SELECT event FROM tasks ORDER BY id`), []string{"push", "workflow_run"})
	})
	assert.Equal(t, []string{"audit", "repair"}, query(t, w, `SELECT kind FROM runs ORDER BY kind`), "the branch's report, and the open fix")
}

func TestALateEventBringsNothingBackAfterAnUninstall(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	number := w.OpenPull("docs", readme("Hello"))
	w.Settle()
	require.NoError(t, w.Repo.AnnounceInstallation(t.Context(), "deleted"))
	w.UpdatePull(number, "docs", readme("Hello again"))
	assert.Empty(t, query(t, w, `SELECT account FROM installations UNION ALL SELECT kind FROM river_job WHERE args ? 'task_id' AND state <> 'running' AND kind = 'audit'`))
}

func TestARepositoryIsRenamedArchivedAndDeleted(t *testing.T) {
	e, _ := blocked()
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	awaitSandbox(w, e)
	announce(t, w, "repository", "archived")
	w.Settle()
	assert.Contains(t, w.Check(record.KindAttack).Summary, "was archived")
	announce(t, w, "repository", "renamed")
	assert.Equal(t, []string{"store"}, query(t, w, `SELECT name FROM repositories`))
	announce(t, w, "repository", "deleted")
	assert.Empty(t, query(t, w, `SELECT id FROM runs`))
}

func TestUnusualChangesEndCleanly(t *testing.T) {
	git := func(t *testing.T, w *apptest.World, input string, args ...string) string {
		repo := hostgit.Repo{Dir: w.Repo.Git().Dir, Env: []string{"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@b", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@b"}}
		out, err := repo.Output(context.Background(), strings.NewReader(input), args...)
		require.NoError(t, err)
		return strings.TrimSpace(string(out))
	}
	// withEntries makes the branch one commit that adds tree entries to main.
	withEntries := func(t *testing.T, w *apptest.World, entries string, parents ...string) {
		tree := git(t, w, git(t, w, "", "ls-tree", "main")+"\n"+entries, "mktree", "--missing")
		git(t, w, "", "update-ref", "refs/heads/change", git(t, w, "", append([]string{"commit-tree", "-m", "Change", tree}, parents...)...))
	}
	for name, c := range map[string]struct {
		change func(*testing.T, *apptest.World)
		audit  string
	}{
		"3,000 files": {func(t *testing.T, w *apptest.World) {
			var entries strings.Builder
			for i, blob := 0, git(t, w, "text", "hash-object", "-w", "--stdin"); i < 3000; i++ {
				fmt.Fprintf(&entries, "100644 blob %s\tpage-%d.md\n", blob, i)
			}
			withEntries(t, w, entries.String(), "-p", "main")
		}, "No new findings"},
		"a submodule": {func(t *testing.T, w *apptest.World) {
			withEntries(t, w, "160000 commit "+strings.Repeat("1", 40)+"\tvendored\n", "-p", "main")
		}, "No new findings"},
		"a force push of unrelated history": {func(t *testing.T, w *apptest.World) { withEntries(t, w, "") }, "No new findings"},
		"a history over the cap": {func(_ *testing.T, w *apptest.World) {
			// Git keeps a fetch of under 100 objects loose.
			files := fakehub.Files{}
			for i := range 110 {
				noise := make([]byte, 16<<10)
				_, _ = rand.Read(noise)
				files[fmt.Sprint(i)] = string(noise)
			}
			w.Commit("change", files)
		}, "The audit could not run"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, &scripted{}, ci(healthy), func(s *config.Server) { s.MaxRepositoryMiB = 1 })
			number := w.OpenPull("change", readme("Hello"))
			w.Settle()
			c.change(t, w)
			require.NoError(t, w.Repo.SyncPull(t.Context(), number))
			// Only an audit that has read the change knows whether its tests need a check.
			checks := slices.DeleteFunc(conclusions(w.Settle(), w.Repo.Head(t.Context(), "change")), func(check string) bool { return check == "tests skipped" })
			assert.Len(t, checks, 2)
			assert.Equal(t, c.audit, w.Check(record.KindAudit).Title, w.Check(record.KindAudit).Summary)
		})
	}
}

func TestAFailureOnADeletedBranchIsLeftAlone(t *testing.T) {
	e, release := blocked()
	e.repair = fixing(nil).repair
	w := start(t, e, withSettings("fixes: {branches: [gone]}"))
	w.Commit("gone", readme(untidy))
	fail(t, w, fakehub.WorkflowRun{Branch: "gone"})
	w.Await("the repair", func() bool { return len(e.seen()) > 0 })
	_, err := w.Repo.Git().Line(t.Context(), "update-ref", "-d", "refs/heads/gone")
	require.NoError(t, err)
	release()
	assert.Empty(t, w.Settle().PullRequests)
	assert.Equal(t, "neutral", w.Check(record.KindRepair).Conclusion)
}
