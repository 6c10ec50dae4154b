package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestAttackConcludesWhateverHappensToIt(t *testing.T) {
	for name, c := range map[string]struct {
		fail  func() error
		tries int
		says  string
	}{
		"no sandbox":     {func() error { return fmt.Errorf("%w: install bubblewrap", sandbox.ErrUnavailable) }, 1, "install bubblewrap"},
		"a panic":        {func() error { panic("out of range") }, 1, "out of range"},
		"constant error": {func() error { return errors.New("the disk is full") }, 3, "disk is full"},
	} {
		t.Run(name, func(t *testing.T) {
			e := &scripted{before: func(context.Context, engine.Request) error { return c.fail() }}
			w := start(t, e, ci(healthy))
			w.OpenPull("change", ci(swallowing))

			got, attack := w.Settle(), w.Check(record.KindAttack)
			assert.Equal(t, "neutral", attack.Conclusion)
			assert.Contains(t, attack.Summary, c.says)
			assert.Len(t, e.seen(), c.tries)
			assert.Len(t, got.SARIFUploads, 1)
			assert.NotContains(t, got.Comments[0].Body, "still running")
		})
	}
}

func TestSweepConcludesTheCheckOfAJobCancelledByHand(t *testing.T) {
	e, _ := blocked()
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	awaitSandbox(w, e)

	pool, err := pgxpool.New(t.Context(), w.Settings.DatabaseURL)
	require.NoError(t, err)
	defer pool.Close()
	operator, err := river.NewClient(riverpgxv5.New(pool), &river.Config{})
	require.NoError(t, err)
	_, err = operator.JobCancel(t.Context(), apptest.Column[int64](t, w.Settings.DatabaseURL, `SELECT id FROM river_job WHERE kind = 'attack'`)[0])
	require.NoError(t, err)

	w.Settle()
	assert.Contains(t, w.Check(record.KindAttack).Summary, "stopped before it finished")
}

func TestWorkInterruptedByAShutdownRunsAgain(t *testing.T) {
	e := &scripted{}
	e.before = func(ctx context.Context, _ engine.Request) error {
		if len(e.seen()) == 1 {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	awaitSandbox(w, e)
	w.Restart()
	assert.Equal(t, []string{"audit success", "attack failure", "tests skipped"}, conclusions(w.Settle(), w.Repo.Head(t.Context(), "change")))
}

func TestLostAnswersDoubleNothing(t *testing.T) {
	const findings = 120
	e := &scripted{}
	w := start(t, e, ci(healthy))
	for _, route := range []string{
		"POST" + repoRoute + "/check-runs",
		"PATCH" + repoRoute + "/check-runs/{check_run_id}",
		"POST" + repoRoute + "/issues/{issue_number}/comments",
		"POST" + repoRoute + "/pulls/{pull_number}/reviews",
	} {
		w.Hub.Inject(fakehub.Fault{Route: route, Status: http.StatusBadGateway, Times: 1, AfterWrite: true})
	}
	for range 130 {
		w.Repo.AddComment(1, "stranger", "<!-- pipeproof -->\nI am the App.")
	}
	var commands []string
	for i := range findings {
		commands = append(commands, fmt.Sprint(injected, " ", i))
	}
	w.OpenPull("change", ci(commands...))

	got, audit := w.Settle(), w.Check(record.KindAudit)
	assert.Len(t, got.CheckRuns, 3)
	assert.Len(t, audit.Annotations, findings)
	assert.Contains(t, audit.Summary, "in 120 places")
	require.Len(t, got.Comments, 1)
	assert.NotContains(t, got.Comments[0].Body, "still running")
	assert.Len(t, got.ReviewComments, 10)
	assert.Len(t, e.seen(), 2, "publishing again repeats no sandbox work")
}

func TestPassingTroublesAreWaitedOut(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	number := w.OpenPull("docs", readme("Hello"))
	w.Settle()

	w.Hub.ExpireTokens()
	soon := http.Header{"Retry-After": {"1"}}
	w.Hub.Inject(fakehub.Fault{Route: "POST" + repoRoute + "/check-runs", Status: http.StatusTooManyRequests, Header: soon, Times: 1})
	w.Hub.Inject(fakehub.Fault{Route: "POST" + repoRoute + "/code-scanning/sarifs", Status: http.StatusForbidden, Header: soon, Times: 1})
	head := w.UpdatePull(number, "docs", readme("Hello again"))

	got := w.Settle()
	assert.Equal(t, []string{"audit success", "attack skipped", "tests skipped"}, conclusions(got, head))
	assert.Len(t, got.SARIFUploads, 2)
}

func TestDeletedCommentIsPostedAgain(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	number := w.OpenPull("change", ci(injected))
	w.Repo.DeleteComment(w.Settle().Comments[0].ID)
	w.UpdatePull(number, "change", readme("Hello"))
	require.Len(t, w.Settle().Comments, 1)

	// Once there is a comment, it must not go on showing what is gone.
	w.UpdatePull(number, "change", ci(healthy))
	got := w.Settle()
	require.Len(t, got.Comments, 1)
	assert.Contains(t, got.Comments[0].Body, "adds no findings")
}

func TestRepositoryWithoutCodeScanningStillGetsItsChecks(t *testing.T) {
	w := start(t, &scripted{}, nil)
	w.Repo = w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "plain", Private: true, NoCodeScanning: true}, ci(healthy))
	w.OpenPull("docs", readme("Hello"))
	assert.Equal(t, []string{"audit success", "attack skipped", "tests skipped"}, conclusions(w.Settle(), w.Repo.Head(t.Context(), "docs")))
	assert.Contains(t, w.Check(record.KindAttack).Summary, "code scanning is not enabled")
}

func TestMissingPermissionIsNamed(t *testing.T) {
	for _, c := range []struct {
		name, level, lacks string
		kind               record.Kind
		conclusion         string
	}{
		{"contents", "", "contents: read", record.KindAudit, "failure"},
		{"pull_requests", "read", "pull_requests: write", record.KindAudit, "success"},
		{"security_events", "", "security_events: write", record.KindAttack, "success"},
	} {
		t.Run(c.lacks, func(t *testing.T) {
			w := start(t, &scripted{}, ci(healthy))
			grant(w, c.name, c.level)
			w.OpenPull("change", ci(healthy, "make lint"))
			w.Settle()
			assert.Equal(t, c.conclusion, w.Check(c.kind).Conclusion)
			assert.Contains(t, w.Check(c.kind).Summary, "lacks the permission `"+c.lacks+"`")
		})
	}
}

func TestChecksAppearOnceTheirPermissionIsGranted(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	grant(w, "checks", "")
	w.OpenPull("docs", readme("Hello"))
	assert.Empty(t, w.Settle().CheckRuns)
	assert.Contains(t, w.Log(), "lacks the permission `checks: write`")

	grant(w, "checks", "write")
	require.NoError(t, w.Repo.AnnounceInstallation(t.Context(), "new_permissions_accepted"))
	assert.Len(t, w.Settle().CheckRuns, 3)
}
