package fakehub_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

type object = map[string]any

// fixture is a hub with two private repositories, and a pull request on the first.
// Its traffic is not validated, since these tests break the rules on purpose.
type fixture struct {
	*fakehub.Hub
	t    *testing.T
	shop *fakehub.Repo
	head string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	hub, err := fakehub.Start(fakehub.Options{Dir: t.TempDir(), Key: hubtest.Key(), Permissions: map[string]string{
		"checks": "write", "contents": "write", "pull_requests": "write", "security_events": "write", "actions": "read",
	}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, hub.Close()) })
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		payload, _ := io.ReadAll(r.Body)
		assert.Equal(t, fakehub.Signature(hub.WebhookSecret, payload), r.Header.Get("X-Hub-Signature-256"))
	}))
	t.Cleanup(receiver.Close)
	hub.SetWebhookURL(receiver.URL)

	f := fixture{Hub: hub, t: t}
	for _, name := range []string{"vault", "shop"} {
		f.shop, err = hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: "acme", Name: name, Private: true})
		require.NoError(t, err)
		for _, branch := range []string{"main", "change"} {
			f.head, err = f.shop.Commit(t.Context(), branch, fakehub.Files{"file": branch + "\n"})
			require.NoError(t, err)
		}
	}
	_, err = f.shop.OpenPull(t.Context(), fakehub.Pull{Head: "change"})
	require.NoError(t, err)
	return f
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (f fixture) call(token, method, path string, body any) answer {
	encoded, err := json.Marshal(body)
	require.NoError(f.t, err)
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.URL+path, bytes.NewReader(encoded))
	require.NoError(f.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return answer{response.StatusCode, response.Header, content}
}

func (f fixture) sign(key *rsa.PrivateKey, issuer int, life time.Duration) string {
	text, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: fmt.Sprint(issuer), IssuedAt: jwt.NewNumericDate(time.Now().Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(time.Now().Add(life)),
	}).SignedString(key)
	require.NoError(f.t, err)
	return text
}

func (f fixture) mint(scope object) (token string, status int) {
	path := fmt.Sprintf("/app/installations/%d/access_tokens", f.shop.InstallationID())
	got := f.call(f.sign(hubtest.Key(), fakehub.AppID, time.Minute), http.MethodPost, path, scope)
	var minted struct{ Token string }
	require.NoError(f.t, json.Unmarshal(got.body, &minted))
	return minted.Token, got.status
}

func TestSignatureMatchesGitHubsPublishedExample(t *testing.T) {
	assert.Equal(t, "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
		fakehub.Signature("It's a Secret to Everybody", []byte("Hello, World!")))
}

func TestOnlyTheAppsOwnShortLivedJWTIsTaken(t *testing.T) {
	f := newFixture(t)
	other, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	unsigned, err := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.RegisteredClaims{Issuer: fmt.Sprint(fakehub.AppID)}).SignedString(jwt.UnsafeAllowNoneSignatureType)
	require.NoError(t, err)
	installation, _ := f.mint(nil)

	assert.Equal(t, http.StatusOK, f.call(f.sign(hubtest.Key(), fakehub.AppID, 9*time.Minute), http.MethodGet, "/app", nil).status)
	for name, token := range map[string]string{
		"another key": f.sign(other, fakehub.AppID, time.Minute), "another App": f.sign(hubtest.Key(), 1, time.Minute),
		"expired": f.sign(hubtest.Key(), fakehub.AppID, -time.Second), "too long": f.sign(hubtest.Key(), fakehub.AppID, 11*time.Minute),
		"unsigned": unsigned, "an installation's": installation, "none": "",
	} {
		assert.Equal(t, http.StatusUnauthorized, f.call(token, http.MethodGet, "/app", nil).status, name)
	}
}

func TestTokenIsHeldToItsScope(t *testing.T) {
	f := newFixture(t)
	for _, scope := range []object{
		{"permissions": object{"actions": "write"}}, {"permissions": object{"workflows": "write"}}, {"repositories": []string{"absent"}},
	} {
		_, status := f.mint(scope)
		assert.Equal(t, http.StatusUnprocessableEntity, status, scope)
	}
	fetches := func(token, repo string) bool {
		basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + token))
		git := hostgit.Repo{Dir: t.TempDir(), Env: []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic " + basic}}
		_, err := git.Line(t.Context(), "clone", "--bare", f.URL+"/acme/"+repo+".git", ".")
		return err == nil
	}
	reader, _ := f.mint(object{"repositories": []string{"shop"}, "permissions": object{"contents": "read"}})
	checker, _ := f.mint(object{"permissions": object{"checks": "write"}})
	assert.Equal(t, []bool{true, false, false, false}, []bool{fetches(reader, "shop"), fetches(reader, "vault"), fetches(checker, "shop"), fetches("", "shop")})

	assert.Equal(t, http.StatusOK, f.call(reader, http.MethodGet, "/repos/acme/shop/git/ref/heads/main", nil).status)
	assert.Equal(t, http.StatusNotFound, f.call(reader, http.MethodGet, "/repos/acme/vault/git/ref/heads/main", nil).status)
	assert.Equal(t, http.StatusOK, f.call(checker, http.MethodGet, "/repos/acme/vault", nil).status, "no list means every repository")
	refused := f.call(reader, http.MethodPost, "/repos/acme/shop/git/blobs", object{"content": "a"})
	assert.Equal(t, []any{http.StatusForbidden, "contents=write"}, []any{refused.status, refused.header.Get("X-Accepted-GitHub-Permissions")})

	assert.Equal(t, http.StatusNoContent, f.call(reader, http.MethodDelete, "/installation/token", nil).status)
	assert.Equal(t, http.StatusUnauthorized, f.call(reader, http.MethodGet, "/repos/acme/shop", nil).status)
	f.ExpireTokens()
	assert.Equal(t, http.StatusUnauthorized, f.call(checker, http.MethodGet, "/repos/acme/shop", nil).status)
}

func TestLimits(t *testing.T) {
	f := newFixture(t)
	token, _ := f.mint(nil)
	check := func(summary, annotations int, label string) object {
		note := object{"path": "file", "start_line": 1, "end_line": 1, "message": "a"}
		return object{
			"name": "check", "head_sha": f.head, "actions": []object{{"label": label}},
			"output": object{"summary": strings.Repeat("a", summary), "annotations": slices.Repeat([]object{note}, annotations)},
		}
	}
	review := func(line int) object {
		return object{"event": "COMMENT", "body": "a", "comments": []object{{"path": "file", "line": line, "body": "a"}}}
	}
	sarif := func(ref string, size int) object {
		return object{"commit_sha": f.head, "ref": ref, "sarif": base64.StdEncoding.EncodeToString(make([]byte, size))}
	}
	tree := func(path string) object {
		return object{"base_tree": f.head, "tree": []object{{"path": path, "mode": "100644", "content": "a"}}}
	}
	for i, c := range []struct {
		path string
		body object
		want int
	}{
		{"check-runs", check(65535, 50, strings.Repeat("a", 20)), 201},
		{"check-runs", check(65536, 0, "a"), 422},
		{"check-runs", check(1, 51, "a"), 422},
		{"check-runs", check(1, 0, strings.Repeat("a", 21)), 422},
		{"check-runs", object{"name": "check", "head_sha": strings.Repeat("a", 40)}, 422},
		{"issues/1/comments", object{"body": strings.Repeat("a", 65536)}, 201},
		{"issues/1/comments", object{"body": strings.Repeat("a", 65537)}, 422},
		{"pulls/1/reviews", review(1), 200},
		{"pulls/1/reviews", review(2), 422},
		{"pulls", object{"title": "again", "head": "change", "base": "main"}, 422},
		{"code-scanning/sarifs", sarif("refs/pull/1/head", 10<<20+1), 413},
		{"code-scanning/sarifs", sarif("refs/pull/1/head", 10), 400},
		{"code-scanning/sarifs", sarif("refs/heads/main", 10), 404},
		{"git/trees", tree("docs/a.md"), 201},
		{"git/trees", tree(".github/workflows/ci.yml"), 403},
		{"git/refs", object{"ref": "refs/heads/main", "sha": f.head}, 422},
	} {
		assert.Equal(t, c.want, f.call(token, http.MethodPost, "/repos/acme/shop/"+c.path, c.body).status, "%d: %s", i, c.path)
	}
}

func TestPaging(t *testing.T) {
	f := newFixture(t)
	token, _ := f.mint(nil)
	for range 130 {
		f.shop.AddComment(1, fakehub.Maintainer, "a")
	}
	for query, want := range map[string][]int{"": {30, 30, 30, 30, 10}, "?per_page=500": {100, 30}, "?page=9": {0}} {
		var sizes []int
		for path := "/repos/acme/shop/issues/1/comments" + query; path != ""; {
			got := f.call(token, http.MethodGet, path, nil)
			var page []object
			require.NoError(t, json.Unmarshal(got.body, &page))
			sizes = append(sizes, len(page))
			path, _, _ = strings.Cut(strings.TrimPrefix(got.header.Get("Link"), "<"+f.URL), ">")
		}
		assert.Equal(t, want, sizes, query)
	}
}

func TestValidationNoticesWhatGitHubWouldNotTake(t *testing.T) {
	exchange := func(query, request string, status int, reply string) fakehub.Exchange {
		r := httptest.NewRequest(http.MethodPost, "/repos/acme/shop/git/blobs"+query, nil)
		r.Header.Set("Content-Type", "application/json")
		r.SetPathValue("owner", "acme")
		r.SetPathValue("repo", "shop")
		return fakehub.Exchange{
			Route: "POST /repos/{owner}/{repo}/git/blobs", Request: r, RequestBody: []byte(request),
			Status: status, Header: r.Header, Body: []byte(reply),
		}
	}
	const request, reply = `{"content": "a"}`, `{"sha": "a", "url": "b"}`
	require.NoError(t, hubtest.Validate(exchange("", request, 201, reply)))
	assert.ErrorContains(t, hubtest.Validate(exchange("", `{}`, 201, reply)), `"content" is missing`)
	assert.ErrorContains(t, hubtest.Validate(exchange("", request, 201, `{"sha": "a"}`)), `"url" is missing`)
	assert.ErrorContains(t, hubtest.Validate(exchange("", request, 200, reply)), "status is not supported")
	assert.ErrorContains(t, hubtest.Validate(exchange("?force=1", request, 201, reply)), "no query parameter")
	assert.ErrorContains(t, hubtest.Validate(fakehub.Exchange{}), "does not serve")
}
