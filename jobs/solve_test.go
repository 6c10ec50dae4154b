package jobs_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const tidyTask = "tasks: {tidy: {path: README.md, editable: [README.md], verifiers: ['cmd:./check']}}\n"

// solved spends 600 tokens on the tidy patch.
func solved(ctx context.Context, request engine.Request) *record.Search {
	engine.ReportProgress(ctx, record.Event{Usage: &record.Usage{InputTokens: 600}})
	return &record.Search{
		Verdict: record.RankOK, Reason: "it passed twice", Verifier: request.Task.Verifiers[0], Patch: tidyPatch, Best: 1,
		Versions: []record.Version{{Summary: "it failed"}, {Number: 1, Summary: "it passed"}},
	}
}

func TestAMaintainersCommentSolvesATask(t *testing.T) {
	e := &scripted{}
	w := start(t, e, with(withSettings(tidyTask), "README.md", untidy))
	issue := w.Repo.AddIssue(fakehub.Issue{Title: "The README is untidy"})
	say := func(user, body string) fakehub.Activity {
		require.NoError(t, w.Repo.Say(t.Context(), issue, user, body))
		return w.Settle()
	}
	assert.Empty(t, say("stranger", "/pipeproof solve tidy").CheckRuns)
	say(fakehub.Maintainer, "/pipeproof fix")
	assert.Equal(t, "Nothing to fix", w.Check(record.KindRepair).Title)
	say(fakehub.Maintainer, "/pipeproof solve other")
	assert.Equal(t, "There is no such task", w.Check(record.KindSolve).Title)
	assert.Empty(t, e.seen())

	assert.Empty(t, say(fakehub.Maintainer, "/pipeproof solve tidy").PullRequests, "a model's patch waits for a click")
	solution := newestOf(w, record.KindSolve)
	assert.Equal(t, "Pipeproof / solve (tidy)", solution.Name, "the other task has the plain name")
	assert.Contains(t, solution.Summary, tidyPatch)
	require.NoError(t, w.Repo.Click(t.Context(), solution, "approve", fakehub.Maintainer))
	pulls := w.Settle().PullRequests
	require.Len(t, pulls, 1)
	assert.Equal(t, []any{true, "main", "Solve the task tidy"}, []any{pulls[0].Draft, pulls[0].Base, pulls[0].Title})
	assert.Contains(t, pulls[0].Body, "as asked in #1")
}

func TestAPullRequestCannotBringItsOwnTask(t *testing.T) {
	w := start(t, &scripted{}, withSettings(tidyTask+"fixes: {unattended: true}"))
	number := w.OpenPull("change", with(readme(untidy), config.RepoFile, "tasks: {own: {path: a, verifiers: ['cmd:true']}}"))
	require.NoError(t, w.Repo.Say(t.Context(), number, fakehub.Maintainer, "/pipeproof solve own"))
	assert.Empty(t, w.Settle().PullRequests)
	require.NoError(t, w.Repo.Say(t.Context(), number, fakehub.Maintainer, "/pipeproof solve tidy"))
	pulls := w.Settle().PullRequests
	require.Len(t, pulls, 1)
	assert.Equal(t, "change", pulls[0].Base)
}

func TestAnInstallationsSpendingIsCappedByTheDay(t *testing.T) {
	models := filepath.Join(t.TempDir(), "models.yml")
	require.NoError(t, os.WriteFile(models, []byte("daily: {tokens: 1000}"), 0o600))
	t.Setenv("PIPEPROOF_MODELS", models)
	e := fixing(nil)
	w := apptest.Start(t, e, with(withSettings(tidyTask), "README.md", untidy))
	issue := w.Repo.AddIssue(fakehub.Issue{Title: "The README is untidy"})
	for range 3 {
		require.NoError(t, w.Repo.Say(t.Context(), issue, fakehub.Maintainer, "/pipeproof solve tidy"))
		w.Settle()
	}
	require.Len(t, e.seen(), 2)
	assert.Equal(t, []int{500, 250}, []int{e.seen()[0].Allowance.Tokens, e.seen()[1].Allowance.Tokens}, "each leaves a share for others")
	assert.Contains(t, w.Check(record.KindSolve).Summary, "daily allowance")

	fail(t, w, fakehub.WorkflowRun{Branch: "main"})
	assert.Len(t, w.Settle().PullRequests, 1, "fixers need no model")
	assert.True(t, lastRepair(e).NoModel)
}
