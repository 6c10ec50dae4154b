package jobs_test

import (
	"fmt"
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

var passing = []fakehub.Job{{Name: "test", Conclusion: "success"}}

func withSettings(text string) fakehub.Files { return with(ci(healthy), config.RepoFile, text) }

// fixStates lists each fix as "state ci", oldest first.
func fixStates(t *testing.T, w *apptest.World) []string {
	w.Settle()
	return apptest.Column[string](t, w.Settings.DatabaseURL, `SELECT trim(state || ' ' || ci) FROM fixes ORDER BY task_id`)
}

func lastRepair(e *scripted) (last engine.Request) {
	for _, request := range e.seen() {
		if request.Kind == record.KindRepair {
			last = request
		}
	}
	return last
}

func TestSettingsChooseWhatGetsAFix(t *testing.T) {
	for name, c := range map[string]struct {
		settings, branch string
		pull             *fakehub.Pull
		title            string
	}{
		"the default branch":  {branch: "main", title: "A verified fix is in #1"},
		"another branch":      {branch: "release/1", title: "Diagnosed"},
		"a chosen branch":     {settings: "{branches: [release/*]}", branch: "release/1", title: "A verified fix is in #1"},
		"a draft":             {branch: "change", pull: &fakehub.Pull{Head: "change", Draft: true}, title: "Diagnosed"},
		"diagnosis only":      {settings: "{mode: diagnosis}", branch: "main", title: "Diagnosed"},
		"approval":            {settings: "{mode: approval}", branch: "main", title: "A verified fix waits for approval"},
		"a workflow left out": {settings: "{workflows: [lint.yml]}", branch: "main", title: "Not a workflow to repair"},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, fixing(nil), withSettings("fixes: "+c.settings))
			w.Commit(c.branch, readme(untidy))
			run := fakehub.WorkflowRun{Branch: c.branch}
			if c.pull != nil {
				run.Pull = open(t, w, *c.pull)
			}
			fail(t, w, run)
			w.Settle()
			assert.Equal(t, c.title, w.Check(record.KindRepair).Title)
		})
	}
}

func TestADiagnosedBranchGetsItsFixOnceItHasAPullRequest(t *testing.T) {
	w := start(t, fixing(nil), ci(healthy))
	w.Commit("change", readme(untidy))
	fail(t, w, fakehub.WorkflowRun{Branch: "change"})
	assert.Empty(t, w.Settle().PullRequests)
	fail(t, w, fakehub.WorkflowRun{Pull: open(t, w, fakehub.Pull{Head: "change"})})
	assert.Len(t, w.Settle().PullRequests, 1)
}

func TestAFixIsClosedWhenItsBranchMovesOnAndFixesAreCapped(t *testing.T) {
	e := fixing(nil)
	w := start(t, e, withSettings("fixes: {per_day: 2}"))
	number := w.OpenPull("change", readme(untidy))
	for push := range 2 {
		fail(t, w, fakehub.WorkflowRun{Pull: number})
		w.Settle()
		require.Len(t, fixBranches(t, w), 1)
		w.UpdatePull(number, "change", fakehub.Files{"more.txt": fmt.Sprint(push)})
	}
	assert.Equal(t, []string{"closed", "closed"}, fixStates(t, w))
	assert.Empty(t, fixBranches(t, w))
	assert.Len(t, lastRepair(e).History, 1, "the first fix is in the cache")

	w.Restart()
	fail(t, w, fakehub.WorkflowRun{Pull: number})
	assert.Len(t, w.Settle().PullRequests, 2)
	assert.Contains(t, w.Check(record.KindRepair).Summary, "fixes.per_day")

	require.NoError(t, w.Repo.Say(t.Context(), number, "stranger", "/pipeproof fix"))
	require.NoError(t, w.Repo.Say(t.Context(), number, fakehub.Maintainer, "> /pipeproof fix\nWhat does this do?"))
	assert.Len(t, w.Settle().PullRequests, 2)
	require.NoError(t, w.Repo.Say(t.Context(), number, fakehub.Maintainer, "/pipeproof fix"))
	assert.Len(t, w.Settle().PullRequests, 3)

	w.Commit("main", readme(untidy))
	fail(t, w, fakehub.WorkflowRun{Branch: "main"})
	w.Settle()
	assert.Empty(t, lastRepair(e).History, "the default branch reads nothing that a pull request wrote")
}

func TestAFixIsClosedWhenTheWorkflowPassesWithoutIt(t *testing.T) {
	w := start(t, fixing(nil), ci(healthy))
	failPull(t, w)
	w.Settle()
	fail(t, w, fakehub.WorkflowRun{Pull: 1, Path: ".github/workflows/other.yml", Jobs: passing})
	fail(t, w, fakehub.WorkflowRun{Branch: "change", Jobs: passing})
	fail(t, w, fakehub.WorkflowRun{Pull: 2, Jobs: passing})
	assert.Equal(t, []string{"opened passed"}, fixStates(t, w), "only the fix itself has passed")

	fail(t, w, fakehub.WorkflowRun{Pull: 1, Jobs: passing})
	assert.Equal(t, []string{"closed passed"}, fixStates(t, w))
	assert.Contains(t, w.Check(record.KindRepair).Summary, "has passed without it")
}

func TestAPersonsCommitOnAFixIsLeftAlone(t *testing.T) {
	w := start(t, fixing(nil), ci(healthy))
	failPull(t, w)
	draft := w.Settle().PullRequests[0]
	theirs := w.UpdatePull(draft.Number, draft.Head, fakehub.Files{"note.txt": "mine\n"})
	w.UpdatePull(1, "change", fakehub.Files{"more.txt": "a\n"})
	assert.Equal(t, []string{"opened"}, fixStates(t, w))

	fail(t, w, fakehub.WorkflowRun{Pull: 1})
	assert.Equal(t, []string{"opened", "refused"}, fixStates(t, w))
	assert.Equal(t, theirs, w.Repo.Head(t.Context(), draft.Head))
}

func TestAFlakeOffersARerun(t *testing.T) {
	w := start(t, fixing(func(r *record.Repair) { r.Outcome, r.Patch = record.Flaky, "" }), ci(healthy))
	failPull(t, w)
	w.Settle()
	button := w.Check(record.KindRepair).Actions[0].Identifier
	click(t, w, record.KindRepair, button, "stranger")
	assert.Zero(t, w.Repo.Reruns())
	click(t, w, record.KindRepair, button, fakehub.Maintainer)
	assert.Equal(t, 1, w.Repo.Reruns())
}

func TestARepairWorksOnTheMergeThatCITested(t *testing.T) {
	e := fixing(nil)
	w := start(t, e, ci(healthy))
	number := w.OpenPull("change", readme(untidy))
	head := w.Repo.Head(t.Context(), "change")
	tested, tip := w.Commit("main", fakehub.Files{"a": "1"}), w.Commit("main", fakehub.Files{"a": "2"})
	for i, c := range [][2]string{{tested, tested}, {head, tip}, {strings.Repeat("0", 40), tip}} {
		jobs := append([]fakehub.Job{{Name: "lint", Conclusion: "failure", Log: "HEAD is now at 1234567 Merge " + head + " into " + c[0] + "\n"}}, passing...)
		fail(t, w, fakehub.WorkflowRun{Pull: number, Path: fmt.Sprint(".github/workflows/", i, ".yml"), Jobs: jobs})
		w.Settle()
		assert.Equal(t, c[1], lastRepair(e).Trigger.BaseCommit)
		assert.Equal(t, []string{"test"}, lastRepair(e).GreenJobs)
	}
}
