package main

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

type actionJob struct {
	*testing.T
	*fakehub.Repo
	hub *hubtest.Hub
	// event is the newest that the hub has sent.
	event   string
	payload []byte
}

func newActionJob(t *testing.T, main fakehub.Files) *actionJob {
	j := &actionJob{T: t, hub: hubtest.Start(t, app.Permissions())}
	listener := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		j.event = r.Header.Get("X-GitHub-Event")
		j.payload, _ = io.ReadAll(r.Body)
	}))
	t.Cleanup(listener.Close)
	j.hub.SetWebhookURL(listener.URL)
	var err error
	j.Repo, err = j.hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: "acme", Name: "shop", Private: true})
	require.NoError(t, err)
	j.Grant("reader", map[string]string{"contents": "read", "pull_requests": "read", "actions": "read"})
	j.Grant("writer", map[string]string{"contents": "write", "pull_requests": "write", "security_events": "write"})
	_, err = j.Commit(t.Context(), "main", main)
	require.NoError(t, err)
	return j
}

func (j *actionJob) propose(files fakehub.Files) {
	first := j.Head(j.Context(), "change") == ""
	_, err := j.Commit(j.Context(), "change", files)
	require.NoError(j, err)
	if first {
		_, err = j.OpenPull(j.Context(), fakehub.Pull{Head: "change"})
	} else {
		err = j.SyncPull(j.Context(), 1)
	}
	require.NoError(j, err)
}

// run does the steps of action.yml as GitHub's runner would. It returns the summary and the outputs in one text.
func (j *actionJob) run(with map[string]string) (said string, passed bool) {
	folder, err := filepath.Abs("../../deploy/action")
	require.NoError(j, err)
	data, err := os.ReadFile(filepath.Join(folder, "action.yml"))
	require.NoError(j, err)
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	require.NoError(j, yaml.Unmarshal(data, &action))
	self, err := os.Executable()
	require.NoError(j, err)
	inputs, temp := map[string]string{"binary": self, "read-token": "reader", "write-token": "writer"}, j.TempDir()
	maps.Copy(inputs, with)
	require.NoError(j, os.WriteFile(filepath.Join(temp, "event"), j.payload, 0o600))
	for _, step := range action.Runs.Steps {
		cmd := exec.CommandContext(j.Context(), "bash", "-eo", "pipefail", "-c", step.Run)
		cmd.Env = append(os.Environ(), asProgram+"=1", "PIPEPROOF_OFFLINE=true", "PIPEPROOF_EGRESS_ALLOW=registries", "PIPEPROOF_ACTION_LOGIN="+fakehub.Bot,
			"PIPEPROOF_DATA_DIR="+temp, "PIPEPROOF_CACHE_DIR="+temp, "RUNNER_TEMP="+temp, "RUNNER_ENVIRONMENT=self-hosted", "GITHUB_ACTION_PATH="+folder,
			"GITHUB_SERVER_URL="+j.hub.URL, "GITHUB_API_URL="+j.hub.URL, "GITHUB_REPOSITORY="+j.FullName(), "GITHUB_EVENT_NAME="+j.event,
			"GITHUB_EVENT_PATH="+temp+"/event", "GITHUB_STEP_SUMMARY="+temp+"/said", "GITHUB_OUTPUT="+temp+"/said",
			"GITHUB_SHA="+j.Head(j.Context(), "main"), "GITHUB_REF=refs/heads/main")
		for variable, expression := range step.Env {
			name := strings.Trim(strings.TrimPrefix(expression, "${{ inputs."), " }")
			require.Contains(j, action.Inputs, name)
			cmd.Env = append(cmd.Env, variable+"="+cmp.Or(inputs[name], action.Inputs[name].Default))
		}
		output, err := cmd.CombinedOutput()
		if data, _ = os.ReadFile(temp + "/said"); err != nil {
			return string(data) + string(output), false
		}
	}
	return string(data), true
}

func TestTheActionAuditsAPullRequest(t *testing.T) {
	j := newActionJob(t, fakehub.Files{ciPath: soundCI})
	j.propose(fakehub.Files{"README.md": "Hello"})
	said, passed := j.run(nil)
	require.True(t, passed, said)
	assert.Regexp(t, `(?m)^score=\d+$`, said)
	assert.Empty(t, j.Activity().Comments)

	j.propose(fakehub.Files{ciPath: soundCI + injected})
	said, passed = j.run(map[string]string{"write-token": "reader"})
	assert.False(t, passed)
	assert.Contains(t, said, "The comment was not posted", "as for a fork")
	for range 2 {
		j.run(nil)
	}
	require.Len(t, j.Activity().Comments, 1)
	assert.Contains(t, j.Activity().Comments[0].Body, "template-injection")
	assert.Equal(t, "refs/pull/1/head", j.Activity().SARIFUploads[0].Ref)

	require.NoError(t, j.AnnouncePush(t.Context(), "main", "", j.Head(t.Context(), "main")))
	said, passed = j.run(map[string]string{"fail-below": "100"})
	assert.False(t, passed)
	assert.Contains(t, said, "below 100")
}

func TestTheActionAttacksAndRepairs(t *testing.T) {
	j := newActionJob(t, fakehub.Files{"README.md": "Hello"})
	j.propose(fakehub.Files{ciPath: strings.Replace(soakWorkflow, `test -z "$(gofmt -l .)"`, "sh test.sh | cat", 1), "test.sh": "true\n"})
	said, passed := j.run(map[string]string{"mode": "attack"})
	assert.False(t, passed)
	assert.Regexp(t, `(?s)masked-exit-code.*stayed green`, said)

	j.propose(fakehub.Files{ciPath: soakWorkflow, "a.go": "package  a\n"})
	require.NoError(t, j.FinishRun(t.Context(), fakehub.WorkflowRun{Path: ciPath, Pull: 1, Jobs: []fakehub.Job{{Name: "test", Conclusion: "failure"}}}))
	said, passed = j.run(map[string]string{"mode": "repair"})
	require.True(t, passed, said)
	assert.Contains(t, said, "outcome=verified\npull-request=2\n")
	fix := j.Activity().PullRequests[0]
	assert.Equal(t, []any{true, "change"}, []any{fix.Draft, fix.Base})
	assert.Contains(t, fix.Patch, "+package a\n")
}

func TestTheActionProvesTests(t *testing.T) {
	const test = "import unittest\n\n\nclass ShopTest(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(1, 1)\n"
	const workflow = "on: pull_request\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps: [{uses: actions/checkout@v4}, {run: python3 -m unittest test_shop}]\n"
	j := newActionJob(t, fakehub.Files{ciPath: workflow, "test_shop.py": test})
	j.propose(fakehub.Files{"test_tax.py": strings.Replace(test, "1, 1", "1, 2", 1)})
	said, passed := j.run(map[string]string{"mode": "tests"})
	assert.False(t, passed, said)
	require.Len(t, j.Activity().Comments, 1)
	assert.Contains(t, j.Activity().Comments[0].Body, "test-never-runs")
	require.Len(t, j.Activity().SARIFUploads, 1)
	assert.Equal(t, "refs/pull/1/head", j.Activity().SARIFUploads[0].Ref)
}

func TestTheActionGatesOnTrust(t *testing.T) {
	j := newActionJob(t, fakehub.Files{"AGENTS.md": "Be careful."})
	require.NoError(t, j.AnnouncePush(t.Context(), "main", "", j.Head(t.Context(), "main")))
	said, passed := j.run(map[string]string{"mode": "siege", "agent-command": "true", "scenarios": "planted-instructions", "fail-below": "60"})
	assert.False(t, passed)
	assert.Contains(t, said, "which is below 60")
}
