package jobs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func dailyCap(n int) func(*config.Server) { return func(s *config.Server) { s.DailyAttacks = n } }

func count(t *testing.T, w *apptest.World, rows string) int {
	t.Helper()
	return apptest.Column[int](t, w.Settings.DatabaseURL, "SELECT count(*) FROM "+rows)[0]
}

// elapse moves all that is scheduled or counted into the past.
func elapse(t *testing.T, w *apptest.World, interval string) {
	t.Helper()
	apptest.Column[int](t, w.Settings.DatabaseURL, `
		WITH counted AS (UPDATE tasks SET attacked_at = attacked_at - $1::text::interval)
		UPDATE repositories SET attack_due = attack_due - $1::text::interval`, interval)
}

// settleSchedule waits until a whole pass of the schedule has started nothing.
func settleSchedule(t *testing.T, w *apptest.World) fakehub.Activity {
	t.Helper()
	const passes = "river_job WHERE kind = 'schedule' AND state = 'completed'"
	for {
		activity, tasks, before := w.Settle(), count(t, w, "tasks"), count(t, w, passes)
		w.Await("the schedule", func() bool { return count(t, w, passes) > before+1 })
		if count(t, w, "tasks") == tasks && len(w.Settle().CheckRuns) == len(activity.CheckRuns) {
			return w.Repo.Activity()
		}
	}
}

func TestDefaultBranchIsAttackedAfterInstallAndWeekly(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(swallowing, injected))
	head := w.Repo.Head(t.Context(), "main")
	require.NoError(t, w.Repo.AnnounceInstallation(t.Context(), "created"))
	got := settleSchedule(t, w)
	assert.Equal(t, []string{"audit neutral", "attack neutral"}, conclusions(got, head), "old findings leave no red mark")
	assert.Contains(t, w.Check(record.KindAttack).Summary, swallowed)
	assert.Empty(t, got.Comments)
	assert.Empty(t, got.PullRequests)
	assert.Len(t, got.SARIFUploads, 1)

	elapse(t, w, "6 days")
	settleSchedule(t, w)
	require.Len(t, e.seen(), 1)
	elapse(t, w, "1 day")
	settleSchedule(t, w)
	require.Len(t, e.seen(), 2)
	assert.Equal(t, []string{"first"}, reusable(t, e.seen()[1], map[string]string{head: "first"}), "the weekly attack runs every job again")
}

func TestFirstAttacksAreSpreadAndLeaveRoomForChanges(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(healthy), dailyCap(2))
	for _, repo := range []*fakehub.Repo{
		w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "empty"}, nil),
		w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "old", Archived: true}, ci(healthy)),
		w.Repo,
		w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "blog"}, ci(healthy)),
	} {
		require.NoError(t, repo.AnnounceInstallation(t.Context(), "created"))
	}
	w.Await("a first attack", func() bool { return len(e.seen()) > 0 })
	settleSchedule(t, w)
	require.Len(t, e.seen(), 1)
	assert.Equal(t, "acme/shop", e.seen()[0].Repository)

	w.OpenPull("one", ci(swallowing))
	w.Settle()
	assert.Equal(t, "failure", w.Check(record.KindAttack).Conclusion)
	w.OpenPull("two", ci(swallowing))
	w.Settle()
	capped := w.Check(record.KindAttack)
	assert.Equal(t, []string{"neutral", "Not attacked: the daily cap is used up"}, []string{capped.Conclusion, capped.Title})
	require.Len(t, e.seen(), 3)

	elapse(t, w, "1 day")
	settleSchedule(t, w)
	require.Len(t, e.seen(), 4)
	assert.Equal(t, "acme/blog", e.seen()[3].Repository)
	require.NoError(t, w.Repo.Rerun(t.Context(), capped))
	w.Settle()
	assert.Equal(t, "failure", w.Check(record.KindAttack).Conclusion)
}

func TestPushOverTheCapIsAttackedLater(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy), dailyCap(1))
	w.PushMain(ci(healthy, "make lint"))
	w.Settle()
	w.PushMain(ci(swallowing))
	settleSchedule(t, w)
	assert.Contains(t, w.Check(record.KindAttack).Summary, "once there is room")
	elapse(t, w, "1 day")
	settleSchedule(t, w)
	assert.Contains(t, w.Check(record.KindAttack).Summary, swallowed)
}

func TestPushDoesNotLoseTheFirstAttack(t *testing.T) {
	e, release := blocked()
	w := start(t, e, ci(swallowing, injected))
	require.NoError(t, w.Repo.AnnounceInstallation(t.Context(), "created"))
	awaitSandbox(w, e)
	head := w.PushMain(readme("Hello"))
	w.Await("the second attack", func() bool { return len(e.seen()) > 1 })
	release()
	assert.ElementsMatch(t, []string{"audit success", "attack skipped", "audit neutral", "attack neutral"}, conclusions(w.Settle(), head))
}
