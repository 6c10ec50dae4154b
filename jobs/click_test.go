package jobs_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const hardeningPatch = "diff --git a/" + ciFile + " b/" + ciFile + "\n--- a/" + ciFile + "\n+++ b/" + ciFile + "\n" +
	"@@ -9,2 +9,2 @@\n     steps:\n-      - run: " + swallowing + "\n+      - run: " + healthy + "\n"

// hardened mends the swallowing command, if the attack found it.
func hardened(request engine.Request) *record.Hardening {
	h := &record.Hardening{Attack: request.Attack.ID}
	for _, f := range request.Attack.Findings {
		if f.Proof != swallowed {
			h.LeftOut = append(h.LeftOut, record.LeftOut{Finding: f, Reason: "no edit is known"})
			continue
		}
		h.Patch = hardeningPatch
		h.Fixes = append(h.Fixes, record.VerifiedFix{Finding: f, Change: "ran the tests directly", After: []record.Experiment{{Reason: "the job went red"}}})
	}
	return h
}

// click presses a button on the newest check of a kind, and waits for what follows.
func click(t *testing.T, w *apptest.World, kind record.Kind, button, user string) fakehub.Activity {
	t.Helper()
	require.NoError(t, w.Repo.Click(t.Context(), w.Check(kind), button, user))
	return w.Settle()
}

// fromFork describes a pull request from a fork that has the branch "change".
func fromFork(t *testing.T, w *apptest.World, author string) fakehub.Pull {
	t.Helper()
	fork := w.CreateRepo(fakehub.RepoOptions{Owner: author, Name: "shop", NotInstalled: true}, nil)
	require.NoError(t, fork.Import(t.Context(), w.Repo.Git().Dir, w.Repo.Head(t.Context(), "change"), "main"))
	return fakehub.Pull{From: fork, Head: "main", Author: author}
}

func open(t *testing.T, w *apptest.World, pull fakehub.Pull) int {
	t.Helper()
	number, err := w.Repo.OpenPull(t.Context(), pull)
	require.NoError(t, err)
	return number
}

func TestOutsidersCodeWaitsForAMaintainer(t *testing.T) {
	e := fixing(nil)
	w := start(t, e, ci(healthy))
	w.Commit("change", with(ci(swallowing), "README.md", untidy))
	pull := fromFork(t, w, "stranger")
	number, first := open(t, w, pull), pull.From.Head(t.Context(), "main")
	fail(t, w, fakehub.WorkflowRun{Pull: number})
	assert.ElementsMatch(t, []string{"audit success", "attack action_required", "tests skipped", "repair neutral"}, conclusions(w.Settle(), first))
	waiting := w.Check(record.KindAttack)
	require.Len(t, waiting.Actions, 1)
	assert.Contains(t, waiting.Summary, waiting.Actions[0].Label)

	click(t, w, record.KindAttack, "run", "stranger")
	click(t, w, record.KindAttack, "harden", fakehub.Maintainer)
	require.NoError(t, w.Repo.RerunAll(t.Context(), first))
	w.Settle()
	assert.Empty(t, e.seen())

	for range 2 {
		require.NoError(t, w.Repo.Click(t.Context(), waiting, "run", fakehub.Maintainer))
	}
	w.Settle()
	assert.Equal(t, []string{"failure", "success"}, []string{w.Check(record.KindAttack).Conclusion, w.Check(record.KindRepair).Conclusion})
	assert.Len(t, e.seen(), 3, "the base, the head and the repair, once each")

	push := func(text string) {
		_, err := pull.From.Commit(t.Context(), "main", readme(text))
		require.NoError(t, err)
		require.NoError(t, w.Repo.SyncPull(t.Context(), number))
		w.Settle()
	}
	push("second")
	replaced := w.Check(record.KindAttack)
	push("third")
	require.NoError(t, w.Repo.Click(t.Context(), replaced, "run", fakehub.Maintainer))
	w.Settle()
	assert.Equal(t, "action_required", w.Check(record.KindAttack).Conclusion)
	assert.Len(t, e.seen(), 3, "a click approves only its own commit")
}

func TestHardenOpensOneDraft(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(healthy))
	grant(w, "workflows", "write")
	w.OpenPull("change", ci(swallowing))
	w.Settle()
	require.Len(t, w.Check(record.KindAttack).Actions, 1)
	assert.Equal(t, "Harden", w.Check(record.KindAttack).Actions[0].Label)
	assert.Empty(t, click(t, w, record.KindAttack, "harden", "stranger").PullRequests)

	click(t, w, record.KindAttack, "harden", fakehub.Maintainer)
	got := click(t, w, record.KindAttack, "harden", fakehub.Maintainer)
	require.Len(t, got.PullRequests, 1)
	draft := got.PullRequests[0]
	assert.Equal(t, []any{true, "change", "Harden CI against 1 proved finding"}, []any{draft.Draft, draft.Base, draft.Title})
	assert.Contains(t, draft.Patch, "+      - run: "+healthy)
	assert.Contains(t, draft.Body, "**After:** The job went red.")
	assert.Equal(t, "A verified fix is in #2", w.Check(record.KindHarden).Title)
	require.Len(t, e.seen(), 3)
	assert.Equal(t, "pull_request", e.seen()[2].Trigger.Event)
}

func TestDefaultBranchIsHardenedAfterItMovedOn(t *testing.T) {
	w := start(t, &scripted{}, ci(healthy))
	grant(w, "workflows", "write")
	w.PushMain(ci(swallowing))
	w.Settle()
	w.Commit("main", readme("Hello"))
	got := click(t, w, record.KindAttack, "harden", fakehub.Maintainer)
	require.Len(t, got.PullRequests, 1)
	assert.Equal(t, "main", got.PullRequests[0].Base)
}

func TestHardeningThatMayNotBePushedIsOffered(t *testing.T) {
	for _, c := range []struct{ author, workflows, says string }{
		{fakehub.Maintainer, "", "lacks the permission `workflows: write`"},
		{fakehub.Maintainer, "write", "No branch is pushed for a fork"},
		{fakehub.Dependabot, "write", "for Dependabot"},
	} {
		t.Run(c.says, func(t *testing.T) {
			w := start(t, &scripted{}, ci(healthy))
			grant(w, "workflows", c.workflows)
			w.Commit("change", ci(swallowing))
			pull := fakehub.Pull{Head: "change", Author: c.author}
			if strings.Contains(c.says, "fork") {
				pull = fromFork(t, w, c.author) // a maintainer's fork does not wait
			}
			open(t, w, pull)
			w.Settle()
			assert.Empty(t, click(t, w, record.KindAttack, "harden", fakehub.Maintainer).PullRequests)
			assert.Empty(t, fixBranches(t, w))
			check := w.Check(record.KindHarden)
			assert.Equal(t, "success", check.Conclusion)
			assert.Contains(t, check.Summary, c.says)
			assert.Contains(t, check.Summary, "```diff\n"+hardeningPatch+"```")
		})
	}
}

func TestOnlyAChangesOwnFindingsAreHardened(t *testing.T) {
	w := start(t, &scripted{}, ci(swallowing))
	number := w.OpenPull("change", ci(swallowing, "make lint"))
	w.Settle()
	assert.Empty(t, w.Check(record.KindAttack).Actions)

	w.UpdatePull(number, "change", ci(swallowing, fetching))
	w.Settle()
	click(t, w, record.KindAttack, "harden", fakehub.Maintainer)
	check := w.Check(record.KindHarden)
	assert.Equal(t, []string{"neutral", "No fix could be verified"}, []string{check.Conclusion, check.Title})
	assert.Contains(t, check.Summary, "No edit is known.")
}
