package app_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

var installSize = flag.Int("install.repositories", 20, "how many repositories the App is installed on, at least 20")

const actionsEach = 10

// hourlyLimit is what GitHub allows an installation on that many repositories.
func hourlyLimit(repositories int) int {
	if repositories <= 20 {
		return 5000
	}
	return min(5000+50*repositories, 12_500)
}

// idleEngine runs nothing, and finds nothing.
type idleEngine struct{}

func (idleEngine) Execute(_ context.Context, request engine.Request) (*record.Run, error) {
	return record.New(request.Kind).Finish(), nil
}

// usingActions returns a workflow with ten of the published actions, from the given one on.
func usingActions(first, published int) fakehub.Files {
	var text strings.Builder
	text.WriteString("on: [push, pull_request]\npermissions: {contents: read}\njobs:\n  test:\n    runs-on: ubuntu-latest\n    timeout-minutes: 5\n    steps:\n")
	for i := range actionsEach {
		fmt.Fprintf(&text, "      - uses: tools/action-%d@v1.0.0\n", (first+i)%published)
	}
	return fakehub.Files{".github/workflows/ci.yml": text.String()}
}

// copyOf adds a repository with another's history, which is much quicker than a commit.
func copyOf(t *testing.T, w *apptest.World, original *fakehub.Repo, name string) *fakehub.Repo {
	t.Helper()
	repo := w.CreateRepo(fakehub.RepoOptions{Owner: original.Owner, Name: name, Private: original.Private, NotInstalled: original.NotInstalled}, nil)
	require.NoError(t, os.RemoveAll(repo.Git().Dir))
	require.NoError(t, os.CopyFS(repo.Git().Dir, os.DirFS(original.Git().Dir)))
	return repo
}

func publishActions(t *testing.T, w *apptest.World, count int) {
	t.Helper()
	first := w.CreateRepo(fakehub.RepoOptions{Owner: "tools", Name: "action-0", NotInstalled: true},
		fakehub.Files{"action.yml": "name: Tool\ndescription: A tool\nruns: {using: node24, main: index.js}\n"})
	_, err := first.Git().Line(t.Context(), "update-ref", "refs/tags/v1.0.0", "main")
	require.NoError(t, err)
	for i := 1; i < count; i++ {
		copyOf(t, w, first, fmt.Sprint("action-", i))
	}
}

// createServices adds the repositories service-1 and so on, which share the published actions evenly.
func createServices(t *testing.T, w *apptest.World, count, published int) (services []*fakehub.Repo) {
	t.Helper()
	variants := max(1, published-actionsEach)
	for i := range count {
		name := fmt.Sprint("service-", i+1)
		if i >= variants {
			services = append(services, copyOf(t, w, services[i%variants], name))
			continue
		}
		services = append(services, w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: name, Private: true}, usingActions(i, published)))
	}
	return services
}

// holdingServices puts a proxy before GitHub's API. It calls hold before a service is first read, which is how its first audit begins.
func holdingServices(t *testing.T, hold func(service int)) func(*config.Server) {
	return func(s *config.Server) {
		hub, err := url.Parse(s.GitHub.APIURL)
		require.NoError(t, err)
		next := httputil.NewSingleHostReverseProxy(hub)
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if service, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/repos/acme/service-")); err == nil {
				hold(service)
			}
			next.ServeHTTP(w, r)
		}))
		t.Cleanup(proxy.Close)
		s.GitHub.APIURL = proxy.URL
	}
}

func TestALargeInstallationStaysWithinTheRateLimitAndLetsAPullRequestGoFirst(t *testing.T) {
	t.Parallel()
	size, published := *installSize, actionsEach+*installSize/10
	// A few first audits could all end before the pull request is heard of. So half of them wait
	// until its audit is in the queue, and the last waits for its check. In a large run, none has to.
	queued, checked := make(chan struct{}), make(chan struct{})
	markQueued, markChecked := sync.OnceFunc(func() { close(queued) }), sync.OnceFunc(func() { close(checked) })
	defer markQueued()
	defer markChecked()
	w := apptest.Start(t, idleEngine{}, usingActions(0, published), func(s *config.Server) {
		s.Offline, s.Pace, s.LogLevel = false, 0, "info"
	}, holdingServices(t, func(service int) {
		if service == size-1 {
			<-checked
		} else if service > size/2 {
			<-queued
		}
	}))
	w.Hub.SetUnkindness(fakehub.Unkindness{RateLimit: hourlyLimit(size)})
	publishActions(t, w, published)
	repos := append(createServices(t, w, size-1, published), w.Repo)
	w.Commit("change", fakehub.Files{"README.md": "Hello"})
	db, err := store.Connect(t.Context(), w.Settings.DatabaseURL)
	require.NoError(t, err)
	defer db.Close()
	countJobs := func(condition string) (count int) {
		require.NoError(t, db.Pool().QueryRow(t.Context(), "SELECT count(*) FROM river_job WHERE "+condition).Scan(&count))
		return count
	}
	// One that waits for the next hour's requests is scheduled.
	firstAuditsLeft := func() int { return countJobs(`kind = 'survey' AND finalized_at IS NULL AND state <> 'scheduled'`) }
	const pullAudit = `queue = 'audit' AND args->>'task_id' IN (SELECT id::text FROM tasks WHERE event = 'pull_request')`

	installed := time.Now()
	require.NoError(t, w.Hub.Install(t.Context(), "acme"))
	w.Await("the first audits to begin", func() bool { return firstAuditsLeft() < size })
	opened := time.Now()
	_, err = w.Repo.OpenPull(t.Context(), fakehub.Pull{Head: "change"})
	require.NoError(t, err)
	w.Await("the pull request's audit to be queued", func() bool { return countJobs(pullAudit) > 0 })
	markQueued()
	w.Await("the pull request's audit", func() bool {
		for _, run := range w.Repo.Activity().CheckRuns {
			if run.Name == "Pipeproof / audit" && run.Commit == w.Repo.Head(t.Context(), "change") {
				return run.Conclusion == "success"
			}
		}
		return false
	})
	waited, leftThen := time.Since(opened), firstAuditsLeft()
	markChecked()
	for left := leftThen; left > 0; left = firstAuditsLeft() {
		w.Await("another first audit", func() bool { return firstAuditsLeft() < left })
	}
	w.Settle()
	used := w.Hub.Requests("acme")
	t.Logf("%d repositories, with %d of %d actions each, used %d of %d requests in %.0f s", size, actionsEach, published, used, hourlyLimit(size), time.Since(installed).Seconds())
	t.Logf("The pull request waited %.1f s for its audit, and %d first audits were left by then", waited.Seconds(), leftThen)

	assert.Positive(t, leftThen)
	assert.Positive(t, countJobs(`kind = 'survey' AND attempted_at > (SELECT min(attempted_at) FROM river_job WHERE `+pullAudit+`)`),
		"the pull request overtook first audits that were queued before it")
	// The limit is far away for a few repositories, so the cost of each is held to what 1,000 could afford.
	// Each of the four audits that run at once may look an action up before another has cached it.
	const forEachRepository, forEachAction, forThePullRequest = 6, 4 * 6, 60
	assert.LessOrEqual(t, used, min(hourlyLimit(size)-1, forEachRepository*size+forEachAction*published+forThePullRequest))
	for _, repo := range repos {
		report, err := db.BranchReport(t.Context(), repo.ID)
		require.NoError(t, err)
		require.NotNil(t, report, repo.Name)
		require.NotEmpty(t, report.AuditRun, "%s: %s", repo.Name, report.Note)
		run, err := db.Run(t.Context(), report.AuditRun)
		require.NoError(t, err)
		require.Empty(t, run.NotRun, repo.Name)
	}
}

func TestFirstAuditsLeaveTheLastOfTheRateLimitToPullRequests(t *testing.T) {
	t.Parallel()
	const limit = 150
	files := fakehub.Files{"README.md": "Hello"}
	w := apptest.Start(t, idleEngine{}, files)
	w.Hub.SetUnkindness(fakehub.Unkindness{RateLimit: limit})
	w.Repo.Grant("a token of the installation", map[string]string{"metadata": "read"})
	for w.Hub.Requests("acme") < 2*limit/3 {
		status, _ := get(t, w.Hub.URL+"/repos/acme/shop", "Authorization", "Bearer a token of the installation")
		require.Equal(t, http.StatusOK, status)
	}
	w.OpenPull("first", fakehub.Files{"README.md": "Hello again"})
	w.Settle()

	late := w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "late"}, files)
	require.NoError(t, late.AnnounceInstallation(t.Context(), "created"))
	w.Await("the first audit to be put off or done", func() bool {
		return len(apptest.Column[int](t, w.Settings.DatabaseURL, `SELECT 1 FROM river_job WHERE kind = 'survey' AND state IN ('scheduled', 'completed')`)) > 0
	})
	assert.Equal(t, []string{"scheduled"}, apptest.Column[string](t, w.Settings.DatabaseURL, `SELECT state::text FROM river_job WHERE kind = 'survey'`))

	w.OpenPull("second", fakehub.Files{"README.md": "Hello once more"})
	w.Settle()
	audit := w.Check(record.KindAudit)
	assert.Equal(t, []string{w.Repo.Head(t.Context(), "second"), "No pipeline to audit"}, []string{audit.Commit, audit.Title})
}
