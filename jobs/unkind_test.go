package jobs_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// newestOf returns the newest check run of a kind, whether its name is plain or not.
func newestOf(w *apptest.World, kind record.Kind) (newest fakehub.CheckRun) {
	for _, run := range w.Repo.Activity().CheckRuns {
		if strings.HasPrefix(run.Name, task.CheckName(kind)) {
			newest = run
		}
	}
	return newest
}

func TestRepairsOfOneCommitDoNotHideEachOther(t *testing.T) {
	w := start(t, &scripted{repair: func(engine.Request) record.Repair { return record.Repair{Outcome: record.Diagnosed} }}, ci(healthy))
	for _, workflow := range []string{"test.yml", "lint.yml"} {
		fail(t, w, fakehub.WorkflowRun{Branch: "main", Path: ".github/workflows/" + workflow})
	}
	both := w.Settle().CheckRuns
	require.Len(t, both, 2)
	for _, run := range both {
		require.NoError(t, w.Repo.Rerun(t.Context(), run))
		w.Settle()
	}

	named := apptest.Column[string](t, w.Settings.DatabaseURL, `SELECT key::text FROM tasks WHERE subject#>>'{failure,workflow}' LIKE '%/test.yml'`)
	require.Len(t, named, 2, "the first failure, and its rerun")
	runs := w.Settle().CheckRuns
	require.Len(t, runs, 4)
	for _, run := range runs {
		if run.ExternalID == named[0] || run.ExternalID == named[1] {
			assert.Equal(t, "Pipeproof / repair", run.Name)
		} else {
			assert.Equal(t, "Pipeproof / repair (lint.yml)", run.Name)
		}
	}
}

func TestAFileThatCannotBeReadFailsNoSARIFAndKeepsItsAlerts(t *testing.T) {
	const otherFile = ".github/workflows/other.yml"
	w := start(t, &scripted{}, ci(healthy))
	alertsAfter := func(other string) string {
		w.PushMain(with(ci(injected), otherFile, other))
		uploads := w.Settle().SARIFUploads
		require.NotEmpty(t, uploads)
		newest := uploads[len(uploads)-1]
		require.Equal(t, w.Repo.Head(t.Context(), "main"), newest.Commit)
		assert.False(t, newest.Failed)
		var log struct {
			Runs []struct{ Results json.RawMessage }
		}
		require.NoError(t, json.Unmarshal(newest.Document, &log))
		assert.Contains(t, string(log.Runs[0].Results), ciFile)
		return string(log.Runs[0].Results)
	}
	assert.Contains(t, alertsAfter(ci(injected)[ciFile]), otherFile)
	assert.Contains(t, alertsAfter("jobs: [\n"), otherFile)
	assert.Contains(t, alertsAfter("jobs: [[\n"), otherFile)
	assert.NotContains(t, alertsAfter(ci(healthy)[ciFile]), otherFile)
}

func TestALogThatWasNeverWrittenDoesNotStopTheRepair(t *testing.T) {
	e := fixing(nil)
	w := start(t, e, with(ci(healthy), "README.md", untidy))
	fail(t, w, fakehub.WorkflowRun{Branch: "main", Jobs: []fakehub.Job{{Name: "test", Conclusion: "failure", LogIsLost: true}}})
	assert.Len(t, w.Settle().PullRequests, 1)
	assert.Empty(t, lastRepair(e).Log)
}

// announceSelection says that the owner has chosen other repositories. With isListed, the event names the world's.
func announceSelection(t *testing.T, w *apptest.World, action string, isListed bool) {
	t.Helper()
	listed := []any{}
	if isListed {
		listed = append(listed, map[string]any{"id": w.Repo.ID, "name": w.Repo.Name, "private": true})
	}
	payload, err := json.Marshal(map[string]any{
		"action": action, "repository_selection": "selected", "repositories_" + action: listed,
		"installation": map[string]any{"id": w.Repo.InstallationID(), "account": map[string]any{"login": w.Repo.Owner}},
	})
	require.NoError(t, err)
	require.NoError(t, w.Hub.Deliver(t.Context(), "installation_repositories", rand.Text(), payload))
}

// confirmedRepos lists the stored repositories, once GitHub has been asked about those in doubt.
func confirmedRepos(t *testing.T, w *apptest.World) []string {
	t.Helper()
	w.Await("GitHub's word", func() bool {
		return len(query(t, w, `SELECT kind FROM river_job WHERE kind = 'confirm' AND finalized_at IS NULL`)) == 0
	})
	return query(t, w, `SELECT name FROM repositories ORDER BY name`)
}

func TestALateEventDoesNotBringARemovedRepositoryBack(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	w.Repo.Withdraw()
	announceSelection(t, w, "removed", true)

	w.PushMain(readme("Hello"))
	assert.Empty(t, query(t, w, `SELECT kind FROM tasks UNION ALL SELECT name FROM repositories`))
	assert.Empty(t, confirmedRepos(t, w))

	announceSelection(t, w, "added", true)
	assert.Empty(t, confirmedRepos(t, w), "the event that added it was late too")
	assert.Empty(t, w.Repo.Activity().CheckRuns)
}

func TestALateRemovalDoesNotShutARepositoryOut(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	announceSelection(t, w, "removed", true)
	w.PushMain(readme("Hello"))
	assert.Equal(t, []string{"shop"}, confirmedRepos(t, w))

	w.OpenPull("docs", readme("Hello again"))
	assert.Contains(t, conclusions(w.Settle(), w.Repo.Head(t.Context(), "docs")), "audit success")
}

func TestRepositoriesThatASelectionLeavesOutUnnamedAreRemoved(t *testing.T) {
	w := start(t, &scripted{}, nil)
	w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "kept", Private: true}, nil)
	require.NoError(t, w.Hub.Install(t.Context(), "acme"))
	require.Equal(t, []string{"kept", "shop"}, confirmedRepos(t, w))
	w.Repo.Withdraw()
	announceSelection(t, w, "removed", false)
	assert.Equal(t, []string{"kept"}, confirmedRepos(t, w))
}

func TestRunsAtTheSameTimeShareTheDaysAllowance(t *testing.T) {
	const daily, runs = 1000, 4
	models := filepath.Join(t.TempDir(), "models.yml")
	require.NoError(t, os.WriteFile(models, fmt.Appendf(nil, "daily: {tokens: %d}", daily), 0o600))
	t.Setenv("PIPEPROOF_MODELS", models)
	e, release := blocked()
	e.repair = func(engine.Request) record.Repair { return record.Repair{Outcome: record.Diagnosed} }
	w := apptest.Start(t, e, ci(healthy), func(s *config.Server) { s.SandboxJobs = runs })
	for i := range runs {
		branch := fmt.Sprint("change-", i)
		fail(t, w, fakehub.WorkflowRun{Pull: w.OpenPull(branch, readme(branch))})
	}
	w.Await("all of the repairs to run", func() bool { return len(e.seen()) == runs })

	granted := 0
	for _, request := range e.seen() {
		assert.Equal(t, request.Allowance.Tokens == 0, request.NoModel, "an allowance of nothing would mean no cap")
		granted += request.Allowance.Tokens
	}
	assert.Equal(t, daily, granted)
	release()
	w.Settle()
	assert.Empty(t, query(t, w, `SELECT task_id::text FROM reservations`))
}
