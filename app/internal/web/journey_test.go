package web_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

// heldEngine is the real one, but keeps a repair's result back until a test has seen the run live.
type heldEngine struct {
	executor.Engine
	release chan struct{}
}

func (e heldEngine) Execute(ctx context.Context, request engine.Request) (*record.Run, error) {
	run, err := e.Engine.Execute(ctx, request)
	if request.Kind == record.KindRepair {
		select {
		case <-e.release:
		case <-ctx.Done():
		}
	}
	return run, err
}

func TestFromAnEmptyDatabaseToADraftInChromium(t *testing.T) {
	t.Parallel()
	ctx, hub, settings := t.Context(), hubtest.Start(t, nil), bareSettings(t)
	sandboxes, err := engine.New(engine.Options{Host: settings.Host})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, sandboxes.Close()) })
	held := heldEngine{sandboxes, make(chan struct{})}
	server := startApp(t, settings, held)
	repo, err := hub.CreateRepo(ctx, fakehub.RepoOptions{Owner: "acme", Name: "orders", Private: true})
	require.NoError(t, err)
	_, err = repo.Commit(ctx, "main", fakehub.Files{
		"orders.go": "package orders\n", config.RepoFile: "fixes:\n  mode: approval\n",
		ciFile: strings.Replace(workflow(`test -z "$(gofmt -l . | tee /dev/stderr)"`), "steps:", "steps:\n      - uses: actions/checkout@v4", 1),
	})
	require.NoError(t, err)

	b := openBrowser(t)
	b.open(server.SetupLink)
	b.see("Register the App")
	b.inspect("setup")
	b.fill("organisation", "acme")
	b.fill("github", hub.URL)
	b.fill("workflows", "on")
	b.press("Register on GitHub")
	b.press("Create GitHub App")
	b.see("Install Pipeproof")
	b.press("acme")
	b.see("Webhooks arrive")
	b.see("1 of 1 repository audited")
	b.see("Pipeproof / audit")
	b.inspect("setup-installed")
	owner, permissions := hub.Registered()
	assert.Equal(t, []string{"acme", "write"}, []string{owner, permissions["workflows"]})
	assert.Len(t, permissions, len(app.Permissions())+1)

	b.press("Sign in with GitHub")
	b.press(fakehub.Maintainer)
	b.see("acme/orders")
	b.see("Settings")
	assert.Equal(t, []int{0}, apptest.Column[int](t, settings.DatabaseURL, `SELECT count(*) FROM (SELECT FROM setup_links UNION ALL SELECT FROM sessions WHERE kind = 'setup') left_over`))
	assert.Empty(t, repo.Activity().Comments)
	assert.Empty(t, repo.Activity().PullRequests)

	_, err = repo.Commit(ctx, "add-next-id", fakehub.Files{
		"orders.go": "package orders\n\nfunc NextID(last int)int{return last+1}\n", ".github/dependabot.yml": "version: 2\nupdates: []\n",
	})
	require.NoError(t, err)
	pull, err := repo.OpenPull(ctx, fakehub.Pull{Head: "add-next-id"})
	require.NoError(t, err)
	require.NoError(t, repo.FinishRun(ctx, fakehub.WorkflowRun{Path: ciFile, Pull: pull, Jobs: []fakehub.Job{{Name: "test", Conclusion: "failure"}}}))
	var details string
	await(t, func() bool {
		for _, check := range repo.Activity().CheckRuns {
			if check.Name == task.CheckName(record.KindRepair) {
				details = check.DetailsURL
			}
		}
		return details != ""
	})

	b.open(details)
	b.until(`document.querySelector('.is-running') && document.querySelector('.events li')`)
	close(held.release)
	b.see("Green, with the patch")
	b.press("Approvals")
	b.press("A fix for acme/orders")
	b.see("func NextID(last int) int { return last + 1 }")
	b.inspect("approval-real")
	assert.Empty(t, repo.Activity().PullRequests)
	b.press("Approve and open the fix")
	b.see("It is in pull request 2")
	b.inspect("approval-opened")

	drafts := repo.Activity().PullRequests
	require.Len(t, drafts, 1)
	assert.True(t, drafts[0].Draft)
	assert.Equal(t, "add-next-id", drafts[0].Base)
	assert.Contains(t, drafts[0].Patch, "+func NextID(last int) int { return last + 1 }")
	b.press("acme/orders")
	b.see("maintainer approved the fix")

	await(t, func() bool { return len(repo.Activity().Comments) > 0 })
	b.open(match(t, `\[Open in the dashboard\]\((.+?)\)`, repo.Activity().Comments[0].Body))
	b.see("#1 add-next-id")

	restarted := startApp(t, settings, held)
	assert.Empty(t, restarted.SetupLink)
	assert.Equal(t, http.StatusForbidden, newClient(t, restarted.URL).get("/setup").status)
}
