//go:build heavy && linux

package main

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/cmd/internal/rig"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func startRig(t *testing.T) *rig.Rig {
	self, err := os.Executable()
	require.NoError(t, err)
	r, err := rig.Start(t.Context(), t.TempDir(), self, fakehub.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, r.Close()) })
	return r
}

// The App reads from git, and stores and posts what it finds.
func TestHeavyLimitsOfPullRequests(t *testing.T) {
	noise := func(size int) string {
		data := make([]byte, size)
		_, _ = rand.Read(data) // documented never to fail
		return string(data)
	}
	for _, c := range []struct {
		name        string
		change      fakehub.Files
		says        string
		annotations int
	}{
		{"inside/workflow", fakehub.Files{ciPath: fill(mib, stepsHead, "  - run: echo "+pasted+"\n", "")}, "template-injection", 200},
		{"inside/history", fakehub.Files{"a": noise(3 * mib), ciPath: stepsHead + "  - run: echo " + pasted}, "template-injection", 1},
		{"past/history", fakehub.Files{"a": noise(32 * mib)}, "larger than 4 MiB", 0},
		{"past/workflow", fakehub.Files{ciPath: strings.Repeat("a", 200*mib)}, "limit of 1 MiB", 1},
		{"past/settings", fakehub.Files{config.RepoFile: strings.Repeat("a", 200*mib)}, "limit of 256 KiB", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, process := startRig(t), newCapped(t)
			repo, err := r.Hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: "acme", Name: "shop"})
			require.NoError(t, err)
			_, err = repo.Commit(t.Context(), "main", fakehub.Files{ciPath: stepsHead + "  - run: a\n"})
			require.NoError(t, err)
			head, err := repo.Commit(t.Context(), "change", c.change)
			require.NoError(t, err)
			server, err := r.Run(t.Context(), "server", "serve", slices.Concat(r.AppEnv(), process.env(), []string{"PIPEPROOF_MAX_REPOSITORY_MIB=4"})...)
			require.NoError(t, err)
			defer func() { server.Stop(); process.survived(t, server.Log()) }()
			r.Hub.SetWebhookURL(server.URL() + app.WebhookRoute)
			_, err = repo.OpenPull(t.Context(), fakehub.Pull{Head: "change"})
			require.NoError(t, err)

			var check fakehub.CheckRun
			require.Eventually(t, func() bool {
				return server.MiB() == 0 || slices.ContainsFunc(repo.Activity().CheckRuns, func(run fakehub.CheckRun) bool {
					check = run
					return run.Commit == head && strings.HasSuffix(run.Name, "audit") && run.Status == "completed" && len(run.Annotations) >= c.annotations
				})
			}, *limitsTimeout, 200*time.Millisecond)
			assert.Contains(t, fmt.Sprint(check.Summary, check.Annotations), c.says)
			assert.LessOrEqual(t, len(check.Annotations), 200)
		})
	}
}

func TestHeavyLimitsOfRequests(t *testing.T) {
	r := startRig(t)
	db, err := store.Open(t.Context(), r.DatabaseURL)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.SaveRepo(t.Context(), task.Repo{ID: 1, InstallationID: 1, Owner: "acme", Name: "shop"}))
	token, err := auth.New(db).NewAPIToken(t.Context(), 1, "test", "maintainer")
	require.NoError(t, err)

	const hook, runs, orders = app.WebhookRoute, "/api/v1/runs", "/v1/execute"
	const order = `{"request":{"kind":"attack","history":[`
	named := func(id string) string { return strings.Replace(recordHead, `"a"`, `"`+id+`"`, 1) }
	for i, c := range []struct {
		name, route, body string
		status            int
		says              string
	}{
		{"inside/webhook of paths", hook, fill(25*mib, `{"commits":[{"added":[`, `"a/b.go",`, `""]}]}`), http.StatusOK, ""},
		{"inside/webhook of commits", hook, fill(25*mib, `{"commits":[`, "{},", "{}]}"), http.StatusOK, ""},
		{"inside/webhook of text", hook, fill(25*mib, `{"commits":[{"message":"`, `a\n`, `"}]}`), http.StatusOK, ""},
		{"inside/installation's entries", hook, `{"repositories":[` + strings.Repeat("{},", 199_999) + "{}]}", http.StatusOK, ""},
		{"past/installation's entries", hook, fill(25*mib, `{"repositories":[`, "{},", "{}]}"), http.StatusBadRequest, "200000 entries"},
		{"past/webhook", hook, endless, http.StatusRequestEntityTooLarge, "25 MiB"},
		{"inside/record of entries", runs, fill(16*mib, named("a")+`"experiments":[`+strings.Repeat("{},", 199_000)+`{}],"jobs":[{"log":"`, "a", `"}]}`), http.StatusCreated, ""},
		{"past/record's size once escaped", runs, fill(16*mib, recordHead+`"jobs":[{"log":"`, "<", `"}]}`), http.StatusRequestEntityTooLarge, "16 MiB"},
		{"inside/record of findings", runs, named("b") + `"findings":[` + times(199_000, `{"rule":"r§","severity":"low","file":"§"},`) + `{"severity":"low"}]}`, http.StatusCreated, ""},
		{"past/record's size", runs, recordHead + endless, http.StatusRequestEntityTooLarge, "16 MiB"},
		{"past/record's entries", runs, fill(16*mib, recordHead+`"experiments":[`, "{},", "{}]}"), http.StatusRequestEntityTooLarge, "200,000 entries"},
		// The order is read whole, and then refused for naming no repository.
		{"inside/order of text", orders, fill(64*mib, order+`{"jobs":[{"log":"`, "a", `"}]}]}}`), http.StatusOK, "a repository that it fetches"},
		{"inside/order of entries", orders, order + strings.Repeat("{},", 299_999) + "{}]}}", http.StatusOK, "a repository that it fetches"},
		{"past/order's size", orders, order + `{"run_id":"` + endless, http.StatusRequestEntityTooLarge, "64 MiB"},
		{"past/order's entries", orders, fill(64*mib, order, "{},", "{}]}}"), http.StatusRequestEntityTooLarge, "300000 entries"},
	} {
		t.Run(c.name, func(t *testing.T) {
			process, command, env, bearer := newCapped(t), "serve", r.AppEnv(), token
			if c.route == orders {
				command, env = "executor", []string{"PIPEPROOF_EXECUTOR_TOKEN=" + token + token}
				bearer += token
			}
			server, err := r.Run(t.Context(), fmt.Sprint(i), command, append(env, process.env()...)...)
			require.NoError(t, err)
			defer func() { server.Stop(); process.survived(t, server.Log()) }()

			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL()+c.route, bodyOf(c.body))
			require.NoError(t, err)
			event := "push"
			if strings.Contains(c.name, "installation") {
				event = "installation"
			}
			signature := hmac.New(sha256.New, []byte(r.Hub.WebhookSecret))
			signature.Write([]byte(c.body))
			for name, value := range map[string]string{
				"Content-Type": "application/json", "Authorization": "Bearer " + bearer,
				"X-GitHub-Event": event, "X-GitHub-Delivery": fmt.Sprint(i), "X-Hub-Signature-256": fmt.Sprintf("sha256=%x", signature.Sum(nil)),
			} {
				request.Header.Set(name, value)
			}
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			said, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			assert.Equal(t, c.status, response.StatusCode, "%s", said)
			assert.Contains(t, string(said), c.says)
		})
	}
}
