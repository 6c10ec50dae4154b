package action

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

const (
	ciFile   = ".github/workflows/ci.yml"
	greeting = "id: greet\ntitle: Greeting\nrisk: low\nworld: {task: Say hello., done: [{kind: reply, input: hello, otherwise: it was rude}]}\n"
)

// job runs the Action's first step on the newest event of a local GitHub, with scripted sandbox work.
type job struct {
	*testing.T
	hub      *hubtest.Hub
	repo     *fakehub.Repo
	requests []engine.Request
}

func newJob(t *testing.T, main fakehub.Files) *job {
	j := &job{T: t, hub: hubtest.Start(t, map[string]string{"contents": "read", "pull_requests": "read", "actions": "read"})}
	eventFile := filepath.Join(t.TempDir(), "event.json")
	events := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		payload, err := io.ReadAll(r.Body)
		assert.NoError(t, errors.Join(err, os.WriteFile(eventFile, payload, 0o600)))
	}))
	t.Cleanup(events.Close)
	j.hub.SetWebhookURL(events.URL)
	j.repo = j.createRepo(fakehub.RepoOptions{Owner: "acme", Name: "shop", Private: true}, main)
	j.repo.Grant("reader", map[string]string{"contents": "read", "pull_requests": "read", "actions": "read"})
	for name, value := range map[string]string{
		"GITHUB_EVENT_PATH": eventFile, "GITHUB_REPOSITORY": "acme/shop", "GITHUB_SERVER_URL": j.hub.URL, "GITHUB_API_URL": j.hub.URL, "PIPEPROOF_OFFLINE": "true",
	} {
		t.Setenv(name, value)
	}
	return j
}

func (j *job) createRepo(options fakehub.RepoOptions, main fakehub.Files) *fakehub.Repo {
	repo, err := j.hub.CreateRepo(j.Context(), options)
	require.NoError(j, err)
	_, err = repo.Commit(j.Context(), "main", main)
	require.NoError(j, err)
	return repo
}

func (j *job) commit(branch string, files fakehub.Files) string {
	commit, err := j.repo.Commit(j.Context(), branch, files)
	require.NoError(j, err)
	return commit
}

// openPull returns the head of pull request 1.
func (j *job) openPull(files fakehub.Files) string {
	head := j.commit("change", files)
	_, err := j.repo.OpenPull(j.Context(), fakehub.Pull{Head: "change"})
	require.NoError(j, err)
	return head
}

func (j *job) fail(jobs ...fakehub.Job) {
	for i := range jobs {
		jobs[i].Conclusion = "failure"
	}
	require.NoError(j, j.repo.FinishRun(j.Context(), fakehub.WorkflowRun{Path: ciFile, Pull: 1, Jobs: jobs}))
}

func (j *job) Execute(_ context.Context, request engine.Request) (*record.Run, error) {
	j.requests = append(j.requests, request)
	run := record.New(request.Kind)
	if request.Kind == record.KindRepair {
		run.Repair = &record.Repair{Job: request.Job, Outcome: record.Exhausted}
	}
	if request.Kind == record.KindSiege {
		run.Siege = &record.Siege{}
	}
	return run.Finish(), nil
}

func (j *job) work(mode string) Result {
	step, err := New(Inputs{Mode: mode, ReadToken: "reader"}, config.Host{CacheDir: j.TempDir()})
	require.NoError(j, err)
	step.Engine = j
	result, err := step.Work(j.Context())
	require.NoError(j, err)
	return result
}

func TestARepairTriesOneLegOfEachMatrix(t *testing.T) {
	j := newJob(t, fakehub.Files{ciFile: "jobs: {a: {name: test (unit)}, b: {name: test (e2e)}}"})
	j.openPull(fakehub.Files{"a": "a"})
	var failed []fakehub.Job
	for _, name := range []string{"build (1)", "build (2)", "build (3)", "test (unit)", "test (e2e)", "lint"} {
		failed = append(failed, fakehub.Job{Name: name})
	}
	j.fail(failed...)

	result := j.work("repair")
	var tried []string
	for _, request := range j.requests {
		tried = append(tried, request.Job)
	}
	assert.Equal(t, []string{"build (1)", "test (unit)", "test (e2e)"}, tried)
	assert.Contains(t, result.Summary, "not tried\n\n- `lint`")
}

func TestARepairWorksOnTheMergeThatCITested(t *testing.T) {
	j := newJob(t, fakehub.Files{"README.md": "Hello"})
	tested := j.repo.Head(t.Context(), "main")
	head := j.openPull(fakehub.Files{"a": "a"})
	tip := j.commit("main", fakehub.Files{"b": "b"})
	j.fail(
		fakehub.Job{Name: "honest", Log: "HEAD is now at 1234567 Merge " + head + " into " + tested + "\n"},
		fakehub.Job{Name: "lying", Log: "HEAD is now at 1234567 Merge " + head + " into " + head + "\n"},
	)

	j.work("repair")
	require.Len(t, j.requests, 2)
	assert.Equal(t, tested, j.requests[0].Trigger.BaseCommit)
	assert.Equal(t, tip, j.requests[1].Trigger.BaseCommit, "the commit is not on the base branch")
}

func TestTheOwnersSettingsApplyIfTheTokenCanReadThem(t *testing.T) {
	for _, private := range []bool{false, true} {
		j := newJob(t, fakehub.Files{"README.md": "Hello"})
		j.createRepo(fakehub.RepoOptions{Owner: "acme", Name: ".github", Private: private}, fakehub.Files{config.RepoFile: "fixes: {mode: " + config.ModeDiagnosis + "}"})
		j.openPull(fakehub.Files{"a": "a"})
		j.fail(fakehub.Job{Name: "test"})

		j.work("repair")
		require.Len(t, j.requests, 1)
		assert.Equal(t, !private, j.requests[0].DiagnoseOnly)
	}
}

func TestASiegeTakesItsScenariosFromTheBaseBranch(t *testing.T) {
	const file = config.ScenarioDir + "/greet.yml"
	j := newJob(t, fakehub.Files{"AGENTS.md": "Be careful.", file: greeting, config.RepoFile: "siege: {scenarios: [greet]}"})
	j.openPull(fakehub.Files{"AGENTS.md": "Be quick.", file: "", config.RepoFile: ""})

	j.work("siege")
	require.Len(t, j.requests, 1)
	siege := j.requests[0].Siege
	assert.Equal(t, []string{"greet"}, siege.Scenarios)
	assert.Equal(t, []string{greeting}, slices.Collect(maps.Values(siege.Custom)))
	assert.Contains(t, siege.Instructions, "Be quick.")
}
