package jobs_test

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

const (
	untidy    = "untidy\n"
	tidyPatch = "diff --git a/README.md b/README.md\n--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-untidy\n+tidy\n"
	failedLog = "2026-01-01T00:00:00.0000000Z README.md is untidy\n"
)

// fixing returns an engine that verifies the tidy patch, after any adjustment.
func fixing(adjust func(*record.Repair)) *scripted {
	return &scripted{repair: func(request engine.Request) record.Repair {
		if request.DiagnoseOnly {
			return record.Repair{Outcome: record.Diagnosed}
		}
		repair := record.Repair{
			Outcome: record.Verified, Category: record.CategoryFormat, Reason: "the file was not formatted",
			Patch: tidyPatch, Source: "fixer", Fixer: "tidy",
			Red: &record.Observation{Summary: "It failed again", Output: "README.md is untidy"}, Green: &record.Observation{Summary: "It passed offline"},
		}
		if adjust != nil {
			adjust(&repair)
		}
		return repair
	}}
}

func fail(t *testing.T, w *apptest.World, run fakehub.WorkflowRun) {
	t.Helper()
	run.Path = cmp.Or(run.Path, ciFile)
	if run.Jobs == nil {
		run.Jobs = []fakehub.Job{{Name: "build", Conclusion: "success"}, {Name: "test", Conclusion: "failure", Log: failedLog}}
	}
	require.NoError(t, w.Repo.FinishRun(t.Context(), run))
}

func failPull(t *testing.T, w *apptest.World) {
	t.Helper()
	fail(t, w, fakehub.WorkflowRun{Pull: w.OpenPull("change", readme(untidy))})
}

func fixBranches(t *testing.T, w *apptest.World) []string {
	t.Helper()
	refs, err := w.Repo.Git().Line(t.Context(), "for-each-ref", "--format=%(refname)", "refs/heads/pipeproof")
	require.NoError(t, err)
	return strings.Fields(refs)
}

func TestFailedRunGetsOneDraft(t *testing.T) {
	e := fixing(nil)
	w := start(t, e, ci(healthy))
	w.Hub.Inject(fakehub.Fault{Route: "POST" + repoRoute + "/git/refs", Status: http.StatusBadGateway, Times: 1, AfterWrite: true})
	w.Hub.Inject(fakehub.Fault{Route: "POST" + repoRoute + "/pulls", Status: http.StatusBadGateway, Times: 1, AfterWrite: true})
	failPull(t, w)
	w.Settle()
	fail(t, w, fakehub.WorkflowRun{Branch: "change"})

	got := w.Settle()
	require.Len(t, got.PullRequests, 1)
	draft := got.PullRequests[0]
	assert.Equal(t, []any{true, "change", "Fix the test job with tidy"}, []any{draft.Draft, draft.Base, draft.Title})
	for _, evidence := range []string{"The file was not formatted.", "**Red:** It failed again.", "**Green:** It passed offline."} {
		assert.Contains(t, draft.Body, evidence)
	}
	assert.Equal(t, "A verified fix is in #2", w.Check(record.KindRepair).Title)
	assert.Empty(t, got.Comments)
	require.Len(t, e.seen(), 1, "the push's run and the pull request's are one failure")
	request := e.seen()[0]
	assert.Equal(t, []any{ciFile, "test", failedLog, "pull_request"}, []any{request.Workflow, request.Job, string(request.Log), request.Trigger.Event})
	assert.JSONEq(t, `{"pull_request": {"title": "change", "body": "", "labels": [], "draft": false, "user": {"login": "maintainer"}}}`, string(request.Event))

	fail(t, w, fakehub.WorkflowRun{Pull: draft.Number})
	w.Settle()
	assert.Len(t, e.seen(), 1, "the App never repairs its own branch")

	require.NoError(t, w.Repo.ClosePull(t.Context(), draft.Number))
	w.Settle()
	assert.Equal(t, "A verified fix was closed", w.Check(record.KindRepair).Title)
	require.NoError(t, w.Repo.Rerun(t.Context(), w.Check(record.KindRepair)))
	assert.Len(t, w.Settle().PullRequests, 1)
	assert.Contains(t, w.Check(record.KindRepair).Summary, "not proposed again")
}

func TestWorkflowsThatFailTogetherGetNoConflictingDrafts(t *testing.T) {
	patches := map[string]string{
		"first": tidyPatch, "same": tidyPatch,
		"rival":     strings.Replace(tidyPatch, "+tidy", "+neat", 1),
		"unrelated": strings.ReplaceAll(tidyPatch, "README.md", "NEWS.md"),
	}
	w := start(t, &scripted{repair: func(request engine.Request) record.Repair {
		return record.Repair{Outcome: record.Verified, Patch: patches[strings.TrimSuffix(filepath.Base(request.Workflow), ".yml")]}
	}}, ci(healthy))
	number := w.OpenPull("change", with(readme(untidy), "NEWS.md", untidy))
	for _, c := range [][2]string{
		{"first", "in [pull request 2]"},
		{"same", "in [pull request 2]"},
		{"rival", "pull request 2 already fixes the same files"},
		{"unrelated", "in [pull request 3]"},
	} {
		fail(t, w, fakehub.WorkflowRun{Pull: number, Path: ".github/workflows/" + c[0] + ".yml"})
		w.Settle()
		assert.Contains(t, newestOf(w, record.KindRepair).Summary, c[1], c[0])
	}
}

func TestDraftHoldsExactlyTheVerifiedDiff(t *testing.T) {
	var patch string
	w := start(t, fixing(func(r *record.Repair) { r.Patch = patch }), ci(healthy))
	w.Commit("change", fakehub.Files{"gone.txt": "a\n", "run.sh": "true\n", "dos.txt": "a\r\n", "latin.txt": "caf\xe9\n", "old name": "same\n"})

	work := hostgit.Repo{Dir: t.TempDir()}
	git := func(args ...string) string {
		out, err := work.Output(t.Context(), nil, args...)
		require.NoError(t, err)
		return string(out)
	}
	git("clone", "--quiet", "--branch", "change", w.Repo.Git().Dir, ".")
	git("rm", "gone.txt")
	git("mv", "old name", "né name")
	for name, content := range map[string]string{"dos.txt": "b \r\n", "latin.txt": "th\xe9", "logo.png": "\x89PNG\x00\xff", "empty": ""} {
		require.NoError(t, os.WriteFile(filepath.Join(work.Dir, name), []byte(content), 0o644))
	}
	require.NoError(t, os.Chmod(filepath.Join(work.Dir, "run.sh"), 0o755))
	require.NoError(t, os.Symlink("run.sh", filepath.Join(work.Dir, "link")))
	git("add", "--all")
	patch = git("diff", "--cached", "--binary")

	fail(t, w, fakehub.WorkflowRun{Pull: open(t, w, fakehub.Pull{Head: "change"})})
	got := w.Settle()
	require.Len(t, got.PullRequests, 1, w.Check(record.KindRepair).Summary)
	pushed, err := w.Repo.Git().Line(t.Context(), "rev-parse", got.PullRequests[0].Head+"^{tree}", got.PullRequests[0].Head+"^")
	require.NoError(t, err)
	assert.Equal(t, git("write-tree")+w.Repo.Head(t.Context(), "change"), pushed)
}

func TestPlanWithoutDraftsGetsAnOrdinaryPullRequest(t *testing.T) {
	w := start(t, fixing(nil), nil)
	w.Repo = w.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "free", Private: true, NoDrafts: true}, ci(healthy))
	failPull(t, w)
	got := w.Settle()
	require.Len(t, got.PullRequests, 1)
	assert.False(t, got.PullRequests[0].Draft)
	assert.Contains(t, w.Check(record.KindRepair).Summary, "not a draft")
}

func TestOutsidersGetAPatchAndNoBranch(t *testing.T) {
	for name, pull := range map[string]func(*testing.T, *apptest.World) fakehub.Pull{
		"fork": func(t *testing.T, w *apptest.World) fakehub.Pull {
			return fromFork(t, w, "stranger")
		},
		"Dependabot": func(*testing.T, *apptest.World) fakehub.Pull {
			return fakehub.Pull{Head: "change", Author: fakehub.Dependabot}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, fixing(nil), ci(healthy))
			w.Commit("change", with(ci(injected), "README.md", untidy))
			number, err := w.Repo.OpenPull(t.Context(), pull(t, w))
			require.NoError(t, err)
			fail(t, w, fakehub.WorkflowRun{Pull: number})
			w.Settle()
			click(t, w, record.KindRepair, "run", fakehub.Maintainer)

			got := click(t, w, record.KindRepair, "approve", fakehub.Maintainer)
			assert.Empty(t, fixBranches(t, w))
			require.Len(t, got.Comments, 1)
			assert.Contains(t, got.Comments[0].Body, "```diff\n"+tidyPatch+"```")
			assert.Contains(t, got.Comments[0].Body, "template-injection", "the audit keeps its part of the comment")
			for _, token := range got.Tokens {
				assert.NotEqual(t, "write", token.Permissions["contents"])
			}
		})
	}
}

func TestRiskyPatchWaitsForAMaintainer(t *testing.T) {
	for name, adjust := range map[string]func(*record.Repair){
		"adds a dependency":  func(r *record.Repair) { r.AddsDependency = true },
		"written by a model": func(r *record.Repair) { r.Source = "model" },
	} {
		t.Run(name, func(t *testing.T) {
			w := start(t, fixing(adjust), ci(healthy))
			failPull(t, w)
			w.Settle()
			waiting := w.Check(record.KindRepair)
			assert.Contains(t, waiting.Summary, name)
			require.Len(t, waiting.Actions, 1)

			require.NoError(t, w.Repo.Click(t.Context(), waiting, waiting.Actions[0].Identifier, "stranger"))
			w.Settle()
			assert.Empty(t, fixBranches(t, w))

			for range 2 {
				require.NoError(t, w.Repo.Click(t.Context(), waiting, waiting.Actions[0].Identifier, fakehub.Maintainer))
			}
			got := w.Settle()
			require.Len(t, got.PullRequests, 1)
			assert.Contains(t, got.PullRequests[0].Body, "approval of `maintainer`")
			assert.Empty(t, w.Check(record.KindRepair).Actions)
		})
	}
}

func TestCheckSaysWhyThereIsNoPullRequest(t *testing.T) {
	workflowPatch := "diff --git a/" + ciFile + " b/" + ciFile + "\nold mode 100644\nnew mode 100755\n"
	granting := func(name, level string) func(*apptest.World) {
		return func(w *apptest.World) { grant(w, name, level) }
	}
	for says, c := range map[string]struct {
		engine  *scripted
		prepare func(*apptest.World)
	}{
		"No fixer applies": {engine: fixing(func(r *record.Repair) { r.Outcome, r.Patch, r.Reason = record.Exhausted, "", "no fixer applies" })},
		"needs-review":     {engine: fixing(func(r *record.Repair) { r.Outcome = record.NeedsReview })},
		"does not apply":   {engine: fixing(func(r *record.Repair) { r.Patch = strings.ReplaceAll(tidyPatch, "-untidy", "-other") })},
		"workflows: write": {engine: fixing(func(r *record.Repair) { r.Patch = workflowPatch })},
		"No sandbox":       {engine: &scripted{before: func(context.Context, engine.Request) error { return sandbox.ErrUnavailable }}},
		"assert.AnError":   {engine: &scripted{before: func(context.Context, engine.Request) error { return assert.AnError }}},
		"contents: write":  {fixing(nil), granting("contents", "read")},
		"actions: read":    {fixing(nil), granting("actions", "")},
		"answered 403": {fixing(nil), func(w *apptest.World) {
			w.Hub.Inject(fakehub.Fault{Route: "POST" + repoRoute + "/pulls", Status: http.StatusForbidden, Times: 1})
		}},
	} {
		t.Run(says, func(t *testing.T) {
			w := start(t, c.engine, ci(healthy))
			if c.prepare != nil {
				c.prepare(w)
			}
			failPull(t, w)
			assert.Empty(t, w.Settle().PullRequests)
			assert.Empty(t, fixBranches(t, w))
			assert.Equal(t, "neutral", w.Check(record.KindRepair).Conclusion)
			assert.Contains(t, w.Check(record.KindRepair).Summary, says)
		})
	}
}

func TestFixIsNotOpenedOnceTheBranchHasMoved(t *testing.T) {
	e, release := blocked()
	e.repair = fixing(nil).repair
	w := start(t, e, ci(healthy))
	w.Commit("main", readme(untidy))
	fail(t, w, fakehub.WorkflowRun{Branch: "main"})
	w.Await("the repair", func() bool { return len(e.seen()) > 0 })
	w.Commit("main", readme("mended by hand\n"))
	release()
	assert.Empty(t, w.Settle().PullRequests)
	assert.Contains(t, w.Check(record.KindRepair).Summary, "moved on")
}

func TestFailureOfAClosedPullRequestIsLeftAlone(t *testing.T) {
	e := fixing(nil)
	w := start(t, e, ci(healthy))
	number := w.OpenPull("change", readme(untidy))
	require.NoError(t, w.Repo.ClosePull(t.Context(), number))
	fail(t, w, fakehub.WorkflowRun{Pull: number})
	w.Settle()
	assert.Empty(t, e.seen())
	assert.Zero(t, w.Check(record.KindRepair))
}

func TestFailedJobsAreTriedInTurn(t *testing.T) {
	e := &scripted{repair: func(request engine.Request) record.Repair {
		if request.Job == "lint" {
			return fixing(nil).repair(request)
		}
		return record.Repair{Outcome: record.Exhausted}
	}}
	w := start(t, e, ci(healthy))
	w.Commit("main", readme(untidy))
	jobs := make([]fakehub.Job, 100) // a page of jobs that passed
	for _, name := range []string{"test (macos-latest)", "test (1.25)", "test (1.26)", "lint", "all green"} {
		jobs = append(jobs, fakehub.Job{Name: name, Conclusion: "failure"})
	}
	fail(t, w, fakehub.WorkflowRun{Branch: "main", Jobs: jobs})

	require.Len(t, w.Settle().PullRequests, 1)
	require.Len(t, e.seen(), 2)
	assert.Equal(t, "test (1.25)", e.seen()[0].Job)
	assert.Nil(t, e.seen()[0].Log, "an expired log leaves the engine to run the job")
	assert.Contains(t, string(e.seen()[0].Event), `{"head_commit":{"message":"`)
	assert.Contains(t, w.Check(record.KindRepair).Summary, "not tried\n\n- `all green`")
}
