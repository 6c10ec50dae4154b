package lookup_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/lookup"
)

// serve answers by path and query, or by path alone. Only the token "good" may see GitHub, and OSV must get none.
func serve(t *testing.T, replies map[string]string) (*lookup.Client, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		reply, ok := replies[r.URL.RequestURI()]
		if !ok {
			reply, ok = replies[r.URL.Path]
		}
		token, toOSV := r.Header.Get("Authorization"), strings.HasPrefix(r.URL.Path, "/v1/")
		assert.False(t, toOSV && token != "", "OSV was sent the token")
		switch {
		case !ok || !toOSV && token != "Bearer good":
			http.NotFound(w, r)
		case reply == "limited":
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			fmt.Fprint(w, reply)
		}
	}))
	t.Cleanup(server.Close)
	return &lookup.Client{GitHubURL: server.URL, OSVURL: server.URL, Token: "good", CacheDir: t.TempDir()}, &requests
}

func TestTheCacheServesOnlyTheTokenThatFilledIt(t *testing.T) {
	client, requests := serve(t, map[string]string{"/repos/a/private/contents/action.yml?ref=v1": "secret"})
	for range 2 {
		data, err := client.File(t.Context(), "a/private", "v1", "action.yml")
		require.NoError(t, err)
		assert.Equal(t, "secret", string(data))
	}
	assert.EqualValues(t, 1, requests.Load())

	client.Token = "other"
	_, err := client.File(t.Context(), "a/private", "v1", "action.yml")
	require.ErrorIs(t, err, lookup.ErrNotFound)
}

func TestRepositoryFacts(t *testing.T) {
	page := strings.Repeat(`{"name": "v1", "commit": {"sha": "1"}},`, 100)
	client, _ := serve(t, map[string]string{
		"/repos/a/b": `{"archived": true}`, "/repos/a/busy": "limited",
		"/repos/a/b/tags?per_page=100&page=1": "[" + strings.TrimSuffix(page, ",") + "]",
		"/repos/a/b/tags?per_page=100&page=2": `[{"name": "v2", "commit": {"sha": "2"}}]`,
		"/repos/a/b/branches":                 `[{"name": "main", "commit": {"sha": "3"}}]`,
		"/repos/a/b/compare/3...1":            `{"status": "behind"}`, "/repos/a/b/compare/3...f": `{"status": "diverged"}`,
		"/repos/a/b/git/tags/t": `{"object": {"sha": "2"}}`,
	})
	ctx := t.Context()
	archived, err := client.Archived(ctx, "a/b")
	require.NoError(t, err)
	assert.True(t, archived)
	_, err = client.Archived(ctx, "a/busy")
	require.ErrorContains(t, err, "rate limit")

	refs, err := client.Refs(ctx, "a/b")
	require.NoError(t, err)
	assert.Equal(t, lookup.Refs{Tags: map[string]string{"v1": "1", "v2": "2"}, Branches: map[string]string{"main": "3"}}, refs)
	for commit, want := range map[string]bool{"1": true, "f": false, "unrelated": false} {
		got, err := client.Contains(ctx, "a/b", "3", commit)
		require.NoError(t, err)
		assert.Equal(t, want, got, commit)
	}
	for hash, want := range map[string]string{"t": "2", "1": "1"} {
		got, err := client.Commit(ctx, "a/b", hash)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestAdvisories(t *testing.T) {
	client, _ := serve(t, map[string]string{
		"/advisories?affects=a%2Fb%401.0.0&ecosystem=actions&per_page=100": `[{"ghsa_id": "GHSA-a", "severity": "high",
			"vulnerabilities": [{"package": {"name": "a/b"}, "first_patched_version": "1.1.0"}]}, {"ghsa_id": "GHSA-w", "withdrawn_at": "2026"}]`,
		"/v1/querybatch":    `{"results": [{"vulns": [{"id": "PYSEC-1"}, {"id": "GHSA-p"}]}, {}]}`,
		"/v1/vulns/PYSEC-1": `{"aliases": ["GHSA-p"]}`,
		"/v1/vulns/GHSA-p": `{"summary": "Bad", "database_specific": {"severity": "MODERATE"},
			"affected": [{"package": {"name": "p"}, "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "2"}]}]}]}`,
	})
	found, err := client.Advisories(t.Context(), []lookup.Package{
		{Ecosystem: "PyPI", Name: "p", Version: "1"}, {Ecosystem: lookup.Actions, Name: "a/b", Version: "1.0.0"}, {Ecosystem: "npm", Name: "q", Version: "1"},
	})
	require.NoError(t, err)
	assert.Equal(t, [][]lookup.Advisory{
		{{ID: "GHSA-p", Summary: "Bad", Severity: "medium", Fixed: []string{"2"}}}, {{ID: "GHSA-a", Severity: "high", Fixed: []string{"1.1.0"}}}, nil,
	}, found)
}
