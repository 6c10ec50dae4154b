package publish

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

const repoRoute = " /repos/{owner}/{repo}"

// fixture is a publisher, and a repository whose pull request 1 changes the file a.
type fixture struct {
	*Publisher
	t      *testing.T
	hub    *hubtest.Hub
	remote *fakehub.Repo
	repo   task.Repo
	head   string
	reader *forge.Forge
}

func newFixture(t *testing.T, options fakehub.RepoOptions) fixture {
	t.Parallel()
	f := fixture{t: t, hub: hubtest.Start(t, map[string]string{
		"checks": "write", "contents": "write", "pull_requests": "write", "security_events": "write", "metadata": "read",
	})}
	sink := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(sink.Close)
	f.hub.SetWebhookURL(sink.URL)
	options.Owner, options.Name = "acme", "shop"
	var err error
	f.remote, err = f.hub.CreateRepo(t.Context(), options)
	require.NoError(t, err)
	f.commit("main", "one\n")
	f.head = f.commit("change", "two\n")
	_, err = f.remote.OpenPull(t.Context(), fakehub.Pull{Head: "change"})
	require.NoError(t, err)
	identity, err := ghapp.New(config.GitHub{WebURL: f.hub.URL, APIURL: f.hub.URL, AppID: fakehub.AppID, PrivateKey: f.hub.PrivateKey()})
	require.NoError(t, err)
	f.Publisher, f.reader = New(identity), forge.New(identity, config.Server{Host: config.Host{CacheDir: t.TempDir()}})
	f.repo = task.Repo{ID: f.remote.ID, InstallationID: f.remote.InstallationID(), Owner: "acme", Name: "shop"}
	// Whatever a test does, no write token may outlive its reply or reach another repository.
	t.Cleanup(func() {
		for _, token := range f.remote.Activity().Tokens {
			assert.Equal(t, []string{"acme/shop"}, token.Repositories)
			assert.Equal(t, token.Access == "write", token.Revoked)
		}
	})
	return f
}

func (f fixture) commit(branch, content string) string {
	commit, err := f.remote.Commit(f.t.Context(), branch, fakehub.Files{"a": content})
	require.NoError(f.t, err)
	return commit
}

// loseAnswer has GitHub carry out the next request to a route, and then fail it.
func (f fixture) loseAnswer(method, path string) {
	f.hub.Inject(fakehub.Fault{Route: method + repoRoute + path, Status: http.StatusBadGateway, Times: 1, AfterWrite: true})
}

const fixOfA = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-two\n+three\n"

func (f fixture) fix(patch string) Fix {
	mirror, err := f.reader.Fetch(f.t.Context(), f.repo, f.head)
	require.NoError(f.t, err)
	change, err := mirror.Apply(f.t.Context(), f.head, []byte(patch))
	require.NoError(f.t, err)
	return Fix{Base: "change", Change: change, Title: "Fix a", Body: "It passed."}
}

func TestACheckIsNotDoubledAndGetsEachAnnotationOnce(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	run := &CheckRun{Name: "audit", ExternalID: "key", Commit: f.head, Conclusion: task.Failure, Title: "Title", Summary: "Summary", Button: task.HardenButton}
	for line := range 120 {
		run.Annotations = append(run.Annotations, record.Finding{Rule: "rule", Severity: record.High, File: "a", Line: line + 1})
	}
	f.loseAnswer("POST", "/check-runs")
	require.Error(t, f.Checks(t.Context(), f.repo, []*CheckRun{run}))
	assert.Equal(t, "in_progress", f.remote.Activity().CheckRuns[0].Status, "it concludes only with its last annotations")
	run.MayExist = true
	require.NoError(t, f.Checks(t.Context(), f.repo, []*CheckRun{run}))

	got := f.remote.Activity()
	require.Len(t, got.CheckRuns, 1)
	assert.Equal(t, "failure", got.CheckRuns[0].Conclusion)
	assert.Len(t, got.CheckRuns[0].Actions, 1)
	require.Len(t, got.CheckRuns[0].Annotations, 120)
	assert.Equal(t, 120, got.CheckRuns[0].Annotations[119].StartLine)
	delete(got.Tokens[0].Permissions, "metadata")
	assert.Equal(t, map[string]string{"checks": "write"}, got.Tokens[0].Permissions)
}

func TestACheckConcludesWhenItsAnnotationsAreRefused(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	f.hub.Inject(fakehub.Fault{Route: "POST" + repoRoute + "/check-runs", Status: http.StatusUnprocessableEntity, Times: 1})
	run := &CheckRun{Name: "audit", Commit: f.head, Conclusion: task.Failure, Title: "Title", Summary: "Summary", Annotations: []record.Finding{{Rule: "rule"}}}
	require.NoError(t, f.Checks(t.Context(), f.repo, []*CheckRun{run}))
	assert.Equal(t, "failure", f.remote.Activity().CheckRuns[0].Conclusion)
}

func TestThereIsOneCommentWhateverHappensToIt(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	assertOnly := func(body string) {
		t.Helper()
		comments := f.remote.Activity().Comments
		require.Len(t, comments, 1)
		assert.Equal(t, commentMarker+body, comments[0].Body)
	}
	f.remote.AddComment(1, "stranger", commentMarker+"a copy")
	require.NoError(t, f.EditComment(t.Context(), f.repo, 1, "no news"))
	assert.Empty(t, f.remote.Activity().Comments)

	f.loseAnswer("POST", "/issues/{issue_number}/comments")
	_, err := f.Comment(t.Context(), f.repo, 1, 0, "first")
	require.Error(t, err)
	id, err := f.Comment(t.Context(), f.repo, 1, 0, "second")
	require.NoError(t, err)
	assertOnly("second")

	f.remote.DeleteComment(id)
	_, err = f.Comment(t.Context(), f.repo, 1, id, "third")
	require.NoError(t, err)
	assertOnly("third")
}

func TestASuggestionIsMadeOnce(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	findings := []record.Finding{{Rule: "rule", File: "a", Line: 1, Message: "Wrong.", Fingerprint: "one", Fix: &record.Fix{Line: 1, EndLine: 1, Text: "2"}}}
	for range 2 {
		require.NoError(t, f.Suggest(t.Context(), f.repo, 1, f.head, findings))
	}
	assert.Len(t, f.remote.Activity().ReviewComments, 1)
}

func TestAFixBecomesOneDraft(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	fix := f.fix(fixOfA)
	for _, path := range []string{"/git/refs", "/pulls"} {
		f.loseAnswer("POST", path)
		_, err := f.OpenFix(t.Context(), f.repo, fix)
		require.Error(t, err)
	}
	opened, err := f.OpenFix(t.Context(), f.repo, fix)
	require.NoError(t, err)
	assert.Equal(t, Opened{Number: 2, Head: f.remote.Head(t.Context(), fix.branch()), Draft: true}, opened)
	pulls := f.remote.Activity().PullRequests
	require.Len(t, pulls, 1)
	assert.Equal(t, "change", pulls[0].Base)
	assert.Contains(t, pulls[0].Patch, "-two\n+three\n")
}

func TestAFixIsAnOrdinaryPullRequestWhereThereAreNoDrafts(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{NoDrafts: true})
	opened, err := f.OpenFix(t.Context(), f.repo, f.fix(fixOfA))
	require.NoError(t, err)
	assert.Equal(t, 2, opened.Number)
	assert.False(t, opened.Draft)
}

func TestOnlyTheVerifiedTreeIsPushed(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	altered := f.fix(fixOfA)
	altered.Change.Files[0].Content = []byte("something else\n")
	_, err := f.OpenFix(t.Context(), f.repo, altered)
	require.ErrorContains(t, err, "not the one that was verified")
	assert.Empty(t, f.remote.Head(t.Context(), altered.branch()))

	fix := f.fix(fixOfA)
	theirs := f.commit(fix.branch(), "theirs\n")
	_, err = f.OpenFix(t.Context(), f.repo, fix)
	require.ErrorContains(t, err, "exists with other content")
	assert.Equal(t, theirs, f.remote.Head(t.Context(), fix.branch()))
	assert.Empty(t, f.remote.Activity().PullRequests)
}

func TestAFixOfAWorkflowNeedsThatPermission(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	const name = ".github/workflows/ci.yml"
	_, err := f.OpenFix(t.Context(), f.repo, f.fix("diff --git a/"+name+" b/"+name+"\nnew file mode 100644\n--- /dev/null\n+++ b/"+name+"\n@@ -0,0 +1 @@\n+on: push\n"))
	assert.Equal(t, forge.MissingPermissions{"workflows: write"}, err)
}

func TestAFixIsClosedUnlessSomeoneHasAddedToIt(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{})
	untouched, touched := f.fix(fixOfA), f.fix(strings.Replace(fixOfA, "three", "four", 1))
	for _, fix := range []Fix{untouched, touched} {
		_, err := f.OpenFix(t.Context(), f.repo, fix)
		require.NoError(t, err)
	}
	f.commit(touched.branch(), "five\n")
	require.NoError(t, f.remote.SyncPull(t.Context(), 3))

	closed, err := f.CloseFix(t.Context(), f.repo, 2, "Not needed.")
	require.NoError(t, err)
	assert.True(t, closed)
	assert.Empty(t, f.remote.Head(t.Context(), untouched.branch()))
	closed, err = f.CloseFix(t.Context(), f.repo, 3, "Not needed.")
	require.NoError(t, err)
	assert.False(t, closed)
	assert.NotEmpty(t, f.remote.Head(t.Context(), touched.branch()))
}

func TestSARIFWithoutCodeScanningIsRefusedForGood(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{NoCodeScanning: true})
	document, err := report.SARIF(record.New(record.KindAudit))
	require.NoError(t, err)
	_, refusal := f.SARIF(t.Context(), f.repo, "refs/heads/change", f.head, document)
	assert.ErrorIs(t, refusal, ErrNoCodeScanning)
}
