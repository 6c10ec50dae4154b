package web_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestMain(m *testing.M) { apptest.Main(m) }

const (
	operatorToken = "the-operator's-own-token"
	ciFile        = ".github/workflows/ci.yml"
)

// scripted stands in for sandbox work, with records that fill every part of a page.
type scripted struct {
	mu       sync.Mutex
	settings config.Repo
	models   config.Models
	// before runs first, if it is set.
	before func(context.Context)
}

func (e *scripted) Execute(ctx context.Context, request engine.Request) (*record.Run, error) {
	models, err := app.Models(ctx)
	e.mu.Lock()
	e.settings, e.models = request.Settings, models
	before := e.before
	e.mu.Unlock()
	if before != nil {
		before(ctx)
	}
	if request.Kind == record.KindRepair {
		return repairRecord(), err
	}
	if request.Kind == record.KindSiege {
		return siegeRecord(request.Siege.Model, request.Siege.Instructions != ""), err
	}
	return attackRecord(), err
}

// hold makes sandbox work report a message, and then wait for release.
func (e *scripted) hold(message string) (release func()) {
	released := make(chan struct{})
	e.mu.Lock()
	defer e.mu.Unlock()
	e.before = func(ctx context.Context) {
		engine.ReportProgress(ctx, record.Event{Time: time.Now(), Message: message})
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
	return func() { close(released) }
}

// site is an App whose repository acme/shop has been attacked, and has a fix that waits.
type site struct {
	*apptest.World
	t      *testing.T
	engine *scripted
	pull   int
}

func startSite(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, engine: &scripted{}}
	s.World = apptest.Start(t, s.engine, fakehub.Files{ciFile: workflow("go test ./...")}, func(settings *config.Server) {
		settings.OperatorToken, settings.Operators = operatorToken, []string{"Maintainer"}
	})
	s.Repo.SetRole("reader", "read")
	s.Repo.SetRole("writer", "write")
	s.PushMain(fakehub.Files{ciFile: workflow("go test ./... | tee test.log")})
	s.Settle()
	s.pull = s.OpenPull("add-discounts", fakehub.Files{"total.go": brokenSource})
	s.failPull(s.pull)
	return s
}

func (s *site) failPull(number int) {
	failed := []fakehub.Job{{Name: "test", Conclusion: "failure", Log: "--- FAIL: TestTotal\n"}}
	require.NoError(s.t, s.Repo.FinishRun(s.t.Context(), fakehub.WorkflowRun{Path: ciFile, Pull: number, Jobs: failed}))
	s.Settle()
}

func workflow(command string) string {
	return "name: CI\non: [push, pull_request]\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: " + command + "\n"
}

func (s *site) column(sql string) []string {
	return apptest.Column[string](s.t, s.Settings.DatabaseURL, sql)
}

func (s *site) newestRun(kind record.Kind) string {
	return s.column(`SELECT id FROM runs WHERE kind = '` + string(kind) + `' ORDER BY seq DESC`)[0]
}

func (s *site) fixKey() string { return s.Check(record.KindRepair).ExternalID }

// client is a browser without a screen, or a program with a token.
type client struct {
	t      *testing.T
	root   string
	http   *http.Client
	header http.Header
}

type answer struct {
	status int
	header http.Header
	body   string
}

func newClient(t *testing.T, root string) *client {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client{t, root, &http.Client{Jar: jar, CheckRedirect: stay}, http.Header{"Accept": {"text/html"}}}
}

func (s *site) stranger() *client { return newClient(s.t, s.App.URL) }

func (s *site) bearer(token string) *client {
	c := s.stranger()
	c.header.Set("Authorization", "Bearer "+token)
	return c
}

func (s *site) signIn(login string) *client {
	c := s.stranger()
	back := c.get(c.authorize(c.get("/auth/start"), login))
	require.Equal(s.t, "/", back.header.Get("Location"), back.body)
	return c
}

// authorize follows a redirect to the local GitHub, agrees there, and returns the way back.
func (c *client) authorize(toGitHub answer, login string) string {
	return c.send(http.MethodPost, toGitHub.header.Get("Location"), "choice="+login).header.Get("Location")
}

func (c *client) send(method, address, body string) answer {
	c.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = c.root + address
	}
	request, err := http.NewRequestWithContext(c.t.Context(), method, address, strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header = c.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.http.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (c *client) get(address string) answer { return c.send(http.MethodGet, address, "") }

func (c *client) json(address string, into any) {
	c.t.Helper()
	got := c.get(address)
	require.Equal(c.t, http.StatusOK, got.status, got.body)
	require.NoError(c.t, json.Unmarshal([]byte(got.body), into))
}

func match(t *testing.T, pattern, text string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, found, "no %s in:\n%s", pattern, text)
	return found[1]
}

const formToken = `name="csrf" value="(\w+)"`

// post sends a form with the token that the client's own pages carry.
func (c *client) post(path string, pairs ...string) answer {
	c.t.Helper()
	page := c.get("/login").body + c.get("/setup").body
	return c.send(http.MethodPost, path, form(append(pairs, "csrf", match(c.t, formToken, page))...))
}

func form(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return values.Encode()
}

func (c *client) newToken(repo string) string {
	return match(c.t, `(ppt_\w+)`, c.post("/repos/"+repo+"/tokens", "token_name", "CI").body)
}

func (c *client) publish(run any) answer {
	data, err := json.Marshal(run)
	require.NoError(c.t, err)
	return c.send(http.MethodPost, "/api/v1/runs", string(data))
}
