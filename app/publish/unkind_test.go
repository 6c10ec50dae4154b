package publish

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// answersSince lists the statuses of the requests about a repository, after some exchanges.
func (f fixture) answersSince(earlier int) (statuses []int) {
	for _, exchange := range f.hub.Exchanges()[earlier:] {
		if exchange.Request.PathValue("repo") != "" {
			statuses = append(statuses, exchange.Status)
		}
	}
	return statuses
}

// whileTokensAreYoung has GitHub refuse every token until it has refused one request, and returns that refusal.
func (f fixture) whileTokensAreYoung(work func() error) int {
	earlier := len(f.hub.Exchanges())
	f.hub.SetUnkindness(fakehub.Unkindness{TokenLag: time.Hour})
	done := make(chan error, 1)
	go func() { done <- work() }()
	require.Eventually(f.t, func() bool { return len(f.answersSince(earlier)) > 0 }, time.Minute, time.Millisecond)
	f.hub.SetUnkindness(fakehub.Unkindness{})
	require.NoError(f.t, <-done)
	return f.answersSince(earlier)[0]
}

func TestAWriteWaitsForItsTokenHoweverThatIsRefused(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{Private: true})
	f.app.Waits = 0.25
	var refusals []int
	for _, name := range []string{"first", "second", "third"} {
		run := &CheckRun{Name: name, ExternalID: name, Commit: f.head, Conclusion: task.Success, Title: "Done", Summary: "Done."}
		refusals = append(refusals, f.whileTokensAreYoung(func() error { return f.Checks(t.Context(), f.repo, []*CheckRun{run}) }))
	}
	assert.ElementsMatch(t, []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, refusals)
	assert.Len(t, f.remote.Activity().CheckRuns, 3)
	assert.Len(t, f.remote.Activity().Tokens, 3, "another token would be younger still")
}

func TestAFetchWaitsForItsToken(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{Private: true})
	f.app.Waits = 0.25
	refusal := f.whileTokensAreYoung(func() error {
		_, err := f.reader.Fetch(t.Context(), f.repo, f.head)
		return err
	})
	assert.Equal(t, http.StatusUnauthorized, refusal)
	assert.Len(t, f.remote.Activity().Tokens, 1)
}

func TestAYoungTokensTrue404IsNotWaitedOut(t *testing.T) {
	f := newFixture(t, fakehub.RepoOptions{Private: true})
	for _, want := range [][]int{{http.StatusNotFound, http.StatusOK, http.StatusNotFound}, {http.StatusNotFound}} {
		earlier := len(f.hub.Exchanges())
		_, err := f.reader.Pull(t.Context(), f.repo, 99)
		require.ErrorIs(t, err, forge.ErrNotFound)
		assert.Equal(t, want, f.answersSince(earlier), "one look at the repository shows that the token works")
	}
}

func TestACompletedCheckShowsItsNewConclusionWhetherOrNotGitHubChangesIt(t *testing.T) {
	for name, c := range map[string]struct {
		resist func(fixture)
		runs   int
	}{
		"changed": {func(fixture) {}, 1},
		"ignored": {func(f fixture) { f.hub.SetUnkindness(fakehub.Unkindness{FrozenChecks: true}) }, 2},
		"refused": {func(f fixture) {
			f.hub.Inject(fakehub.Fault{Route: "PATCH" + repoRoute + "/check-runs/{check_run_id}", Status: http.StatusUnprocessableEntity, Times: 1})
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, fakehub.RepoOptions{})
			run := &CheckRun{Name: "Pipeproof / repair", ExternalID: "key", Commit: f.head, Conclusion: task.Neutral, Title: "A fix waits", Summary: "Press the button."}
			require.NoError(t, f.Checks(t.Context(), f.repo, []*CheckRun{run}))
			c.resist(f)
			run.Conclusion = task.Success
			// The second try has not heard of the first's outcome, as after a crash.
			for _, try := range []CheckRun{*run, *run} {
				require.NoError(t, f.Checks(t.Context(), f.repo, []*CheckRun{&try}))
			}

			var conclusions []string
			for _, shown := range f.remote.Activity().CheckRuns {
				assert.Equal(t, run.Name, shown.Name)
				conclusions = append(conclusions, shown.Conclusion)
			}
			assert.Equal(t, "success", conclusions[len(conclusions)-1])
			assert.Len(t, conclusions, c.runs)
		})
	}
}
