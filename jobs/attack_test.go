package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestBranchRulesNameTheRequiredChecks(t *testing.T) {
	const filtered = "on:\n  pull_request:\n    paths: [src/**]\njobs:\n  lint:\n    runs-on: ubuntu-latest\n    steps:\n      - run: make lint\n"
	e := &scripted{}
	w := start(t, e, with(ci(healthy), config.RepoFile, "required_checks: [own, test]\n"))
	w.Commit("release/1", readme("Hello"))
	// The last ruleset is on the second page.
	rulesets := append(make([][]string, 50), []string{"test", "Pipeproof / audit", "e2e"})
	w.Repo.Protect("release/1", fakehub.BranchRules{Rulesets: rulesets, Classic: []string{"lint", "Pipeproof / attack"}})
	w.Repo.Protect("main", fakehub.BranchRules{Classic: []string{"other"}})
	w.Commit("change", fakehub.Files{".github/workflows/lint.yml": filtered})
	_, err := w.Repo.OpenPull(t.Context(), fakehub.Pull{Head: "change", Base: "release/1"})
	require.NoError(t, err)

	w.Settle()
	assert.Contains(t, w.Check(record.KindAudit).Summary, "stranded-check")
	require.Len(t, e.seen(), 2)
	for _, request := range e.seen() {
		assert.Equal(t, []string{"e2e", "lint", "own", "test"}, request.Settings.RequiredChecks)
	}
}

func TestPlanWithoutRulesetsKeepsClassicProtection(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(healthy))
	w.Repo.Protect("main", fakehub.BranchRules{Classic: []string{"test"}})
	w.Hub.Inject(fakehub.Fault{Route: "GET" + repoRoute + "/rules/branches/{branch}", Status: http.StatusForbidden, Times: 100})
	w.Hub.Inject(fakehub.Fault{Route: "GET" + repoRoute + "/branches/{branch}", Status: http.StatusBadGateway, Times: 1})
	w.PushMain(ci(healthy, "make lint"))
	w.Settle()
	require.NotEmpty(t, e.seen())
	assert.Equal(t, []string{"test"}, e.seen()[0].Settings.RequiredChecks)
}

// reusable lists a request's history by commit name, each with the jobs whose results it offers.
func reusable(t *testing.T, request engine.Request, names map[string]string) (runs []string) {
	t.Helper()
	for _, run := range request.History {
		assert.Empty(t, run.Events)
		assert.NotEmpty(t, run.Experiments)
		entry := []string{names[run.Commit]}
		for _, job := range run.Jobs {
			if assert.Empty(t, job.Log); job.Inputs != "" {
				entry = append(entry, job.ID)
			}
		}
		runs = append(runs, strings.Join(entry, " "))
	}
	return runs
}

func TestHistoryNeverFlowsFromAPullRequest(t *testing.T) {
	e := &scripted{}
	w := start(t, e, ci(healthy))
	names := map[string]string{w.Repo.Head(t.Context(), "main"): "m0"}
	last := func() []string {
		w.Settle()
		return reusable(t, e.seen()[len(e.seen())-1], names)
	}
	names[w.PushMain(ci(healthy, "make a"))] = "m1"
	assert.Equal(t, []string{"m0 test deploy"}, last())

	number := w.OpenPull("one", ci(healthy, "make b"))
	names[w.Repo.Head(t.Context(), "one")] = "one"
	shared := []string{"m0 test deploy", "m1 test deploy", "m1 test deploy"}
	assert.Equal(t, shared, last())
	w.UpdatePull(number, "one", ci(healthy, "make c"))
	assert.Equal(t, append(shared, "one test deploy"), last())
	w.OpenPull("two", ci(healthy, "make d"))
	names[w.Repo.Head(t.Context(), "two")] = "two"
	assert.Equal(t, shared, last())

	require.NoError(t, w.Repo.Rerun(t.Context(), w.Check(record.KindAttack)))
	assert.Equal(t, []string{"m0", "m1", "two", "m1 test deploy"}, last(), "a re-run takes results only from its new base")

	w.PushMain(ci(healthy, "make e"))
	assert.Equal(t, []string{"m0 test deploy", "m1 test deploy"}, last())
}

func TestVersionBumpStartsNoSandbox(t *testing.T) {
	e := &scripted{}
	w := start(t, e, with(ci(healthy), "requirements.txt", "flask==3.0.0\n"))
	w.OpenPull("bump", fakehub.Files{"requirements.txt": "flask==3.1.0\n"})
	w.Settle()
	assert.Equal(t, "skipped", w.Check(record.KindAttack).Conclusion)
	assert.Empty(t, e.seen())
}

func TestHiccupsStayInTheCheck(t *testing.T) {
	const rule = "unretried-request"
	w := start(t, &scripted{}, ci(healthy))
	number := w.OpenPull("change", fakehub.Files{"Makefile": "all:\n\t" + fetching + "\n"})
	assert.Empty(t, w.Settle().Comments)
	assert.Contains(t, w.Check(record.KindAttack).Summary, rule)

	w.UpdatePull(number, "change", ci(swallowing))
	got := w.Settle()
	require.Len(t, got.Comments, 1)
	assert.Contains(t, got.Comments[0].Body, swallowed)
	assert.NotContains(t, got.Comments[0].Body, rule)
}

func TestRunningAttackShowsItsNewestEvent(t *testing.T) {
	e, release := blocked()
	wait := e.before
	e.before = func(ctx context.Context, request engine.Request) error {
		for i := range 500 {
			engine.ReportProgress(ctx, record.Event{Message: fmt.Sprintf("experiment %d of 500", i+1)})
		}
		return wait(ctx, request)
	}
	w := start(t, e, ci(healthy))
	w.OpenPull("change", ci(swallowing))
	w.Await("the progress", func() bool { return strings.Contains(w.Check(record.KindAttack).Summary, "experiment 500 of 500") })
	assert.Equal(t, "in_progress", w.Check(record.KindAttack).Status)

	release()
	w.Settle()
	assert.NotContains(t, w.Check(record.KindAttack).Summary, "of 500")
	assert.Less(t, len(w.Hub.Exchanges()), 100, "events are not sent one by one")
}

func TestThreatModelIsRunWhenItChanges(t *testing.T) {
	e := &scripted{}
	w := start(t, e, with(ci(healthy), config.RepoFile, "threat_model: docs/model.json\n"))
	w.OpenPull("change", fakehub.Files{"docs/model.json": "{}"})
	w.Settle()
	for _, line := range []string{"2 threats: 0 fail, 1 pass, 1 untested.", "**pass:** Tests are ignored. The job went red.", "**untested:** A laptop is stolen."} {
		assert.Contains(t, w.Check(record.KindAttack).Summary, line)
	}
	require.Len(t, e.seen(), 3)
	assert.Equal(t, w.Repo.Head(t.Context(), "change"), e.seen()[2].Source.Commit)
}

func TestBadThreatModelKeepsTheAttacksResult(t *testing.T) {
	w := start(t, &scripted{before: func(_ context.Context, request engine.Request) error {
		if request.Kind == record.KindValidate {
			return errors.New("model.json is not in the repository")
		}
		return nil
	}}, with(ci(healthy), config.RepoFile, "threat_model: model.json\n"))
	w.OpenPull("change", ci(swallowing))
	w.Settle()
	assert.Equal(t, "failure", w.Check(record.KindAttack).Conclusion)
	assert.Contains(t, w.Check(record.KindAttack).Summary, "No threat was judged: model.json is not in the repository.")
}
