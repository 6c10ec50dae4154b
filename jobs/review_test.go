package jobs_test

import (
	"context"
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
)

func TestChangeThatLeavesCIAloneIsQuiet(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(injected))
	w.OpenPull("docs", readme("Hello"))

	got := w.Settle()
	assert.Equal(t, []string{"audit success", "attack skipped", "tests skipped"}, conclusions(got, w.Repo.Head(t.Context(), "docs")))
	assert.Empty(t, got.Comments)
	assert.Empty(t, e.seen())
	require.Len(t, got.SARIFUploads, 1)
	assert.Equal(t, "refs/pull/1/head", got.SARIFUploads[0].Ref)
	assert.Contains(t, string(got.SARIFUploads[0].Document), "template-injection", "old findings stay in the SARIF")
}

func TestChecksAppearBeforeAnyWorkIsDone(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	// An audit begins by asking for its base branch, so this puts it off for an hour.
	const baseBranch = "GET" + repoRoute + "/branches/{branch}"
	w.Hub.Inject(fakehub.Fault{Route: baseBranch, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}, Times: 1 << 30})
	w.OpenPull("docs", readme("Hello"))
	w.Await("the audit to be put off", func() bool {
		return slices.ContainsFunc(w.Hub.Exchanges(), func(e fakehub.Exchange) bool { return e.Route == baseBranch })
	})
	w.Await("both checks", func() bool {
		return w.Check(record.KindAudit).Status == "in_progress" && w.Check(record.KindAttack).Name != ""
	})
	assert.Equal(t, "queued", w.Check(record.KindAttack).Status)
	assert.Len(t, w.Repo.Activity().CheckRuns, 2)
}

func TestAuditConcludesWhileTheAttackRuns(t *testing.T) {
	e, release := blocked()
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing, injected))
	awaitSandbox(w, e)

	w.Await("the attack's check", func() bool { return w.Check(record.KindAttack).Status == "in_progress" })
	audit, early := w.Check(record.KindAudit), w.Repo.Activity()
	assert.Equal(t, "failure", audit.Conclusion)
	assert.Contains(t, audit.Summary, "`vulnerable-dependency`: needs to ask GitHub, and Pipeproof is offline")
	require.NotEmpty(t, audit.Annotations)
	assert.Equal(t, []any{ciFile, 11, "failure"}, []any{audit.Annotations[0].Path, audit.Annotations[0].StartLine, audit.Annotations[0].Level})
	assert.Empty(t, early.SARIFUploads, "the SARIF waits for the attack")
	require.Len(t, early.Comments, 1)
	assert.Contains(t, early.Comments[0].Body, "still running")

	release()
	got, attack := w.Settle(), w.Check(record.KindAttack)
	assert.Equal(t, "failure", attack.Conclusion)
	assert.NotContains(t, attack.Summary, "template-injection")
	require.Len(t, got.Comments, 1)
	require.Len(t, got.SARIFUploads, 1)
	for _, text := range []string{got.Comments[0].Body, string(got.SARIFUploads[0].Document)} {
		assert.Contains(t, text, "template-injection")
		assert.Contains(t, text, "masked-exit-code")
	}
	assert.Contains(t, got.Comments[0].Body, swallowed)
	assert.Contains(t, got.Comments[0].Body, "from 100 (A)")
}

func TestBaseIsAttackedOnceAndInItsOwnCaches(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(swallowing))
	base := w.Repo.Head(t.Context(), "main")
	number := w.OpenPull("change", ci(swallowing, "make lint"))
	w.Settle()
	assert.Equal(t, "success", w.Check(record.KindAttack).Conclusion, "the base's fault is not new")

	w.UpdatePull(number, "change", ci(healthy))
	got := w.Settle()
	require.Len(t, got.Comments, 1)
	assert.Contains(t, got.Comments[0].Body, "### Fixed")

	var attacked []string
	for _, request := range e.seen() {
		_, lane, _ := strings.Cut(strings.TrimPrefix(request.CacheScope, "acme/"), "/")
		attacked = append(attacked, fmt.Sprint(request.Source.Commit == base, " ", lane, " ", request.Trigger.Branch))
	}
	assert.Equal(t, []string{"true branch/main main", "false pull/1 change", "false pull/1 change"}, attacked)
}

func TestInconclusiveAttackIsListedAndFixesNothing(t *testing.T) {
	w := start(t, &scripted{}, ci(swallowing))
	w.OpenPull("change", ci(alreadyRed))
	got, attack := w.Settle(), w.Check(record.KindAttack)
	assert.Equal(t, "neutral", attack.Conclusion)
	assert.Contains(t, attack.Summary, "The control run was red.")
	assert.NotContains(t, got.Comments[0].Body, "Fixed")
}

func TestFindingsAddedToTheBaseLaterAreNotCalledFixed(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	w.Commit("docs", readme("Hello"))
	w.Commit("main", ci(injected))
	w.OpenPull("docs", readme("Hello again"))
	assert.Empty(t, w.Settle().Comments)
}

func TestUnreadablePipelineNeverPasses(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	w.OpenPull("change", fakehub.Files{".github/workflows/broken.yml": "jobs: [\n"})
	w.Settle()
	audit := w.Check(record.KindAudit)
	assert.Equal(t, "failure", audit.Conclusion)
	assert.Contains(t, audit.Summary, "Could not be read")
	assert.Equal(t, ".github/workflows/broken.yml", audit.Annotations[0].Path)
}

func TestRepositoryWithoutAPipelineIsNotCalledClean(t *testing.T) {
	w := start(t, &scripted{}, readme("Hello"))
	w.OpenPull("docs", readme("Hello again"))
	assert.Equal(t, []string{"audit neutral", "attack skipped", "tests skipped"}, conclusions(w.Settle(), w.Repo.Head(t.Context(), "docs")))
}

func TestNewerPushCancelsOlderWork(t *testing.T) {
	stopped := make(chan struct{})
	e := &scripted{}
	e.before = func(ctx context.Context, _ engine.Request) error {
		if len(e.seen()) > 1 {
			return nil
		}
		<-ctx.Done()
		close(stopped)
		return ctx.Err()
	}
	w := start(t, e, ci(healthy))
	number := w.OpenPull("change", ci(swallowing))
	older := w.Repo.Head(t.Context(), "change")
	awaitSandbox(w, e)

	newer := w.UpdatePull(number, "change", ci(healthy, "make lint"))
	<-stopped
	got := w.Settle()
	assert.Equal(t, []string{"audit success", "attack cancelled", "tests skipped"}, conclusions(got, older))
	assert.Equal(t, []string{"audit success", "attack success", "tests skipped"}, conclusions(got, newer))
	require.Len(t, got.Comments, 1)
	assert.Contains(t, got.Comments[0].Body, newer[:7])
	require.Len(t, got.SARIFUploads, 1)
	assert.Equal(t, newer, got.SARIFUploads[0].Commit)
}

func TestLateEventForAReplacedCommitDoesNothing(t *testing.T) {
	e, release := blocked()
	w := start(t, e, ci(healthy))
	first := w.Repo.Head(t.Context(), "main")
	older := w.Commit("main", readme("Hello"))
	newer := w.PushMain(ci(healthy, "make lint"))
	awaitSandbox(w, e)

	require.NoError(t, w.Repo.AnnouncePush(t.Context(), "main", first, older))
	w.Await("the late event", func() bool {
		return len(apptest.Column[int64](t, w.Settings.DatabaseURL, `SELECT id FROM tasks WHERE superseded`)) > 0
	})
	release()
	got := w.Settle()
	assert.Empty(t, conclusions(got, older))
	assert.Equal(t, []string{"audit success", "attack success"}, conclusions(got, newer))
}

func TestClosingAPullRequestCancelsItsWork(t *testing.T) {
	e, _ := blocked()
	w := start(t, e, ci(healthy))
	number := w.OpenPull("change", ci(swallowing))
	awaitSandbox(w, e)
	require.NoError(t, w.Repo.ClosePull(t.Context(), number))
	w.Settle()
	assert.Equal(t, "cancelled", w.Check(record.KindAttack).Conclusion)
}

func TestPushesToTheDefaultBranch(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(healthy))
	bad := w.PushMain(ci(swallowing))
	w.Settle()
	quiet := w.PushMain(readme("Hello"))

	got := w.Settle()
	assert.Equal(t, []string{"audit success", "attack failure"}, conclusions(got, bad))
	assert.Equal(t, []string{"audit success", "attack skipped"}, conclusions(got, quiet))
	assert.Empty(t, got.Comments)
	require.Len(t, got.SARIFUploads, 2)
	assert.Equal(t, "refs/heads/main", got.SARIFUploads[1].Ref)
	assert.Contains(t, string(got.SARIFUploads[1].Document), "A failure is hidden.", "a proved alert must not close by itself")
}

func TestAlertsKeepOneCategoryAndOutliveAMissedAttack(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy), func(s *config.Server) { s.DailyAttacks = 1 })
	for _, files := range []fakehub.Files{readme("Not attacked"), ci(swallowing), ci(swallowing, healthy)} {
		w.PushMain(files)
		w.Settle()
	}

	uploads := w.Settle().SARIFUploads
	require.Equal(t, "neutral", w.Check(record.KindAttack).Conclusion, "the last push is over the cap")
	require.Len(t, uploads, 3)
	for _, upload := range uploads {
		assert.Contains(t, string(upload.Document), `"id":"pipeproof/attack/"`)
	}
	assert.Contains(t, string(uploads[2].Document), "A failure is hidden.")
}

func TestPushTakesOverTheChangesOfOneThatItCancelled(t *testing.T) {
	e, release := blocked()
	w := start(t, e, ci(healthy))
	w.PushMain(ci(swallowing))
	awaitSandbox(w, e)
	newer := w.PushMain(readme("Hello"))
	w.Await("the second attack", func() bool { return len(e.seen()) > 1 })
	release()
	assert.Equal(t, []string{"audit success", "attack failure"}, conclusions(w.Settle(), newer))
}

func TestPushWithoutAUsableBaseIsJudgedWhole(t *testing.T) {
	for name, before := range map[string]string{"new branch": "", "force push": strings.Repeat("a", 40)} {
		t.Run(name, func(t *testing.T) {
			w := start(t, &scripted{}, ci(injected))
			head := w.Repo.Head(t.Context(), "main")
			require.NoError(t, w.Repo.AnnouncePush(t.Context(), "main", before, head))
			assert.Equal(t, []string{"audit failure", "attack success"}, conclusions(w.Settle(), head))
			assert.Contains(t, w.Check(record.KindAudit).Summary, "template-injection")
		})
	}
}

func TestReruns(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	head := w.Repo.Head(t.Context(), "change")
	w.Settle()

	require.NoError(t, w.Repo.Rerun(t.Context(), w.Check(record.KindAttack)))
	assert.Len(t, conclusions(w.Settle(), head), 6)
	assert.Len(t, e.seen(), 4, "a re-run reuses nothing")

	require.NoError(t, w.Repo.RerunAll(t.Context(), head))
	got := w.Settle()
	assert.Len(t, conclusions(got, head), 9)
	assert.Len(t, got.Comments, 1)
	assert.Len(t, got.SARIFUploads, 1)
}

func TestMergeGroupWaitsForItsPullRequestsAttack(t *testing.T) {
	e, release := blocked()
	w := start(t, e, ci(healthy))
	number := w.OpenPull("change", ci(swallowing))
	awaitSandbox(w, e)
	group, err := w.Repo.QueuePull(t.Context(), number)
	require.NoError(t, err)
	w.Await("the group's audit", func() bool {
		audit := w.Check(record.KindAudit)
		return audit.Commit == group && audit.Conclusion != ""
	})

	release()
	assert.Equal(t, []string{"audit success", "attack failure", "tests skipped"}, conclusions(w.Settle(), group))
	assert.Equal(t, "Reused from 1 pull request", w.Check(record.KindAttack).Title)
	assert.Len(t, e.seen(), 2, "only the pull request and its base are attacked")
}

func TestMergeGroupIsAttackedWhenItsPullRequestWasNot(t *testing.T) {
	w := start(t, &scripted{before: func(_ context.Context, request engine.Request) error {
		if request.Trigger.Event == "pull_request" {
			return assert.AnError
		}
		return nil
	}}, ci(healthy))
	number := w.OpenPull("change", ci(swallowing))
	w.Settle()
	group, err := w.Repo.QueuePull(t.Context(), number)
	require.NoError(t, err)
	assert.Equal(t, []string{"audit success", "attack failure", "tests skipped"}, conclusions(w.Settle(), group))
}

func TestUninstallingStopsWorkAndDeletesItsData(t *testing.T) {
	e, _ := blocked()
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	awaitSandbox(w, e)
	require.NoError(t, w.Repo.AnnounceInstallation(t.Context(), "deleted"))

	w.Await("the attack to stop", func() bool {
		return len(apptest.Column[int64](t, w.Settings.DatabaseURL, `SELECT id FROM river_job WHERE kind = 'attack' AND state = 'cancelled'`)) == 1
	})
	for _, table := range []string{"repositories", "tasks", "checks", "runs", "replies"} {
		assert.Empty(t, apptest.Column[json.RawMessage](t, w.Settings.DatabaseURL, `SELECT to_json(t) FROM `+table+` t`), table)
	}
}

func TestFixesOnChangedLinesAreSuggestedOnce(t *testing.T) {
	const old, added = "go vet ./... | tee vet.log", "go test ./... | tee test.log"
	w := start(t, &scripted{}, ci(old))
	number := w.OpenPull("change", ci(old, added))
	got := w.Settle()
	require.Len(t, got.ReviewComments, 1)
	assert.Equal(t, []any{ciFile, 11}, []any{got.ReviewComments[0].Path, got.ReviewComments[0].Line})
	assert.Contains(t, got.ReviewComments[0].Body, "```suggestion\n      - shell: bash\n        run: "+added+"\n```")

	w.UpdatePull(number, "change", ci(old, "make lint", added))
	assert.Len(t, w.Settle().ReviewComments, 1, "the finding only moved")
}
