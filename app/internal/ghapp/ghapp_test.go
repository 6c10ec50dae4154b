package ghapp

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

func TestWhatAnAnswerMeansForARetry(t *testing.T) {
	spent := http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(time.Now().Add(time.Hour).Unix())}}
	for _, c := range []struct {
		status    int
		header    http.Header
		message   string
		wait      time.Duration
		permanent bool
	}{
		{status: 401},
		{status: 502},
		{status: 403, message: "Resource not accessible by integration", permanent: true},
		{status: 404, permanent: true},
		{status: 422, permanent: true},
		{status: 403, header: spent, wait: time.Hour},
		{status: 429, header: spent, wait: time.Hour},
		{status: 403, header: http.Header{"Retry-After": {"300"}}, wait: 5 * time.Minute},
		{status: 403, message: "You have exceeded a secondary rate limit.", wait: time.Minute},
		{status: 429, wait: time.Minute},
	} {
		body := io.NopCloser(strings.NewReader(fmt.Sprintf(`{"message": %q}`, c.message)))
		err := github.CheckResponse(&http.Response{StatusCode: c.status, Header: c.header, Body: body})
		wait, limited := RateLimited(err)
		assert.Equal(t, c.wait > 0, limited, c)
		assert.Equal(t, c.permanent, IsPermanent(err), c)
		if limited {
			assert.Equal(t, c.wait, wait.Round(time.Minute), c)
		}
	}
}

func TestTokenForEverythingIsNeverAskedFor(t *testing.T) {
	_, err := (&App{}).Mint(t.Context(), task.Repo{InstallationID: 1}, Permissions{"contents": "read"})
	assert.ErrorContains(t, err, "needs a repository and a permission")
	_, err = (&App{}).Mint(t.Context(), task.Repo{ID: 1, InstallationID: 1}, nil)
	assert.ErrorContains(t, err, "needs a repository and a permission")
}

func TestATokenIsMintedForOneRepositoryAndItsPermissions(t *testing.T) {
	hub := hubtest.Start(t, map[string]string{"contents": "write", "checks": "write", "metadata": "read"})
	created, err := hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: "acme", Name: "shop"})
	require.NoError(t, err)
	_, err = hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: "acme", Name: "other"})
	require.NoError(t, err)
	app, err := New(config.GitHub{APIURL: hub.URL, AppID: fakehub.AppID, PrivateKey: hub.PrivateKey()})
	require.NoError(t, err)
	repo := task.Repo{ID: created.ID, InstallationID: created.InstallationID(), Owner: "acme", Name: "shop"}

	token, err := app.Mint(t.Context(), repo, Permissions{"contents": "read"})
	require.NoError(t, err)
	assert.True(t, token.Expires.After(time.Now()))
	_, err = app.Mint(t.Context(), repo, Permissions{"no_such_thing": "read"})
	assert.ErrorContains(t, err, "no_such_thing")
	minted := created.Activity().Tokens
	require.Len(t, minted, 1)
	assert.Equal(t, []string{"acme/shop"}, minted[0].Repositories)
	assert.Equal(t, "read", minted[0].Permissions["contents"])
	assert.NotContains(t, minted[0].Permissions, "checks")

	_, err = app.Mint(t.Context(), repo, Permissions{"workflows": "write"})
	assert.Equal(t, MissingPermissions{"workflows: write"}, err)

	const route = "POST /app/installations/{installation_id}/access_tokens"
	hub.Inject(fakehub.Fault{Route: route, Status: http.StatusBadGateway, Times: 1})
	_, err = app.Mint(t.Context(), repo, Permissions{"contents": "read"})
	assert.True(t, IsTransient(err), err)
	hub.Inject(fakehub.Fault{Route: route, Status: http.StatusForbidden, Header: http.Header{"Retry-After": {"90"}}, Times: 1})
	_, err = app.Mint(t.Context(), repo, Permissions{"contents": "read"})
	wait, limited := RateLimited(err)
	assert.True(t, limited, err)
	assert.Equal(t, 90*time.Second, wait)
}
