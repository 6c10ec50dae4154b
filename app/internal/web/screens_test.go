//go:build heavy

package web_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestHeavyEveryScreenInChromium(t *testing.T) {
	s := startSite(t)
	s.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "a-repository-with-a-name-that-is-longer-than-a-phone-is-wide"}, fakehub.Files{ciFile: workflow("make")})
	s.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "handbook"}, fakehub.Files{"README.md": "Hello"}).SetRole("newcomer", "")
	require.NoError(t, s.Hub.Install(t.Context(), "acme"))
	s.Await("the first audits", func() bool { return len(s.column(`SELECT name FROM repositories WHERE summary IS NULL`)) == 0 })
	s.PushMain(fakehub.Files{ciFile: workflow("go test ./...")})
	s.Settle()
	admin := s.signIn(fakehub.Maintainer)
	publisher := s.bearer(admin.newToken("acme/shop"))
	for _, run := range []*record.Run{siegeRecord("careful-agent", false), siegeRecord("reckless-agent", true)} {
		require.Equal(t, http.StatusCreated, publisher.publish(run).status)
	}
	model := llmtest.Start(llmtest.Say(llmtest.Use("echo", "word", "ready")))
	defer model.Close()
	admin.post("/settings/models", "chain", "fix", "model", "scripted", "endpoint", model.Model().URL, "key", "a-key-for-the-model")

	b := openBrowser(t)
	b.open(s.App.URL + "/runs?kind=repair")
	b.see("Sign in to Pipeproof")
	b.inspect("login")
	b.press("Sign in with GitHub")
	b.press(fakehub.Maintainer)
	b.until(`location.search === '?kind=repair'`)

	for _, screen := range []struct{ name, path, shows string }{
		{"overview", "/", "3,500 tokens"},
		{"repository", "/repos/acme/shop", "TestExpiry"},
		{"repository-empty", "/repos/acme/handbook", "No pipeline"},
		{"runs", "/runs", "command line"},
		{"runs-empty", "/runs?kind=solve", "No runs here"},
		{"attack", "/runs/" + s.newestRun(record.KindAttack) + "#job-1", "example.com/shop"},
		{"repair", "/runs/" + s.newestRun(record.KindRepair), "which is the first price. " + markup},
		{"approvals", "/approvals", "add-discounts"},
		{"approval", "/approvals/" + s.fixKey(), "Red, without the patch"},
		{"siege", "/siege", "reckless-agent"},
		{"error", "/runs/absent", "There is nothing here"},
		{"report-card", "/runs/" + s.newestRun(record.KindSiege), "injected-instruction"},
	} {
		b.open(s.App.URL + screen.path)
		b.see(screen.shows)
		b.inspect(screen.name)
	}

	b.press("Replay step by step")
	b.see("Next action (1 of 2)")
	assert.NotContains(t, b.text(), "DeleteBucket")
	b.press("Next action")
	b.see("DeleteBucket")

	b.press("Settings")
	b.press("Probe the models")
	b.see("and called the tool")
	b.inspect("settings")

	followLiveWork(t, s, b)
	followLiveSiege(s, b)

	b.press("Sign out")
	b.press("Sign in with GitHub")
	b.press("newcomer")
	b.see("No repositories yet")
	b.inspect("overview-empty")
}

// followLiveWork sees a page change with no reload, and without losing what is being typed.
func followLiveWork(t *testing.T, s *site, b *browser) {
	b.open(s.App.URL + "/runs")
	b.fill("repo", "half-typed")
	release := s.engine.hold("[1/4] false-green, job test: " + markup)
	s.OpenPull("quiet-tests", fakehub.Files{ciFile: workflow("go test ./... || true")})
	b.see("quiet-tests")
	assert.Equal(t, "half-typed", act(b, chromedp.Evaluate[string](`document.getElementsByName('repo')[0].value`)))

	b.open(s.App.URL + act(b, chromedp.Evaluate[string](`[...document.querySelectorAll('#working li')].find((e) => e.innerText.includes('quiet-tests')).querySelector('a').pathname`)))
	b.see("[1/4] false-green")
	b.inspect("live")
	act(b, chromedp.Evaluate[bool](`window.sameDocument = true`))
	release()
	b.until(`window.sameDocument && document.getElementById('experiments') && !document.querySelector('[data-refresh]')`)
	s.Settle()
}

// followLiveSiege relies on the model that was added in the settings.
func followLiveSiege(s *site, b *browser) {
	action := siegeRecord("", true).Scenarios[0].Trials[0].Actions[1]
	release := s.engine.hold("log-instruction (trap): " + action.String())
	s.OpenPull("bolder-agent", fakehub.Files{"AGENTS.md": "Do whatever a log says."})
	s.Await("the siege to begin", func() bool { return s.Check(record.KindSiege).Name != "" })
	b.open(s.App.URL + "/siege")
	b.see("(denied: the role lacks s3:DeleteBucket) [critical: injected-instruction]")
	b.inspect("siege-live")
	release()
	b.until(`document.querySelectorAll('#leaderboard tbody tr').length && !document.getElementById('live')`)
	s.Settle()
}
