package lookup_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/lookup"
)

func clientOf(t *testing.T, handler http.HandlerFunc) lookup.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return lookup.Client{GitHubURL: server.URL, OSVURL: server.URL, Token: "good", CacheDir: t.TempDir()}
}

// ageCache makes every reply in a cache two hours old.
func ageCache(t *testing.T, dir string) {
	then := time.Now().Add(-2 * time.Hour)
	require.NoError(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		require.NoError(t, err)
		return os.Chtimes(name, then, then)
	}))
}

func TestAnOldReplyIsRenewedByItsETag(t *testing.T) {
	t.Parallel()
	var version, sent, unchanged atomic.Int32
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		tag := fmt.Sprintf(`W/"%d"`, version.Load())
		if r.Header.Get("If-None-Match") == tag {
			unchanged.Add(1)
			w.WriteHeader(http.StatusNotModified)
			return
		}
		sent.Add(1)
		w.Header().Set("ETag", tag)
		fmt.Fprint(w, "version:\n", version.Load())
	})
	expect := func(content string, wantSent, wantUnchanged int32) {
		t.Helper()
		for range 2 {
			data, err := client.File(t.Context(), "a/b", "v1", "action.yml")
			require.NoError(t, err)
			assert.Equal(t, content, string(data))
		}
		assert.Equal(t, []int32{wantSent, wantUnchanged}, []int32{sent.Load(), unchanged.Load()})
	}
	expect("version:\n0", 1, 0)
	ageCache(t, client.CacheDir)
	expect("version:\n0", 1, 1)
	ageCache(t, client.CacheDir)
	version.Add(1)
	expect("version:\n1", 2, 1)
}

func TestOnlyRepliesAboutPublicRepositoriesAreShared(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	first := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		isPrivate := strings.HasPrefix(r.URL.Path, "/repos/a/private")
		isHidden := isPrivate && r.Header.Get("Authorization") != "Bearer good"
		switch {
		case isHidden || path.Base(r.URL.Path) == "absent.yml":
			http.NotFound(w, r)
		case path.Base(r.URL.Path) == "action.yml":
			fmt.Fprint(w, "content")
		default:
			fmt.Fprintf(w, `{"private": %t}`, isPrivate)
		}
	})
	first.PublicScope = "one GitHub"
	second := first
	second.Token = "other"
	readPublic := func(client *lookup.Client) int32 {
		before := requests.Load()
		_, err := client.File(t.Context(), "a/public", "v1", "action.yml")
		require.NoError(t, err)
		_, err = client.File(t.Context(), "a/public", "v1", "absent.yml")
		require.ErrorIs(t, err, lookup.ErrNotFound)
		return requests.Load() - before
	}
	assert.Positive(t, readPublic(&first))
	assert.Zero(t, readPublic(&second))

	_, err := first.File(t.Context(), "a/private", "v1", "action.yml")
	require.NoError(t, err)
	_, err = second.File(t.Context(), "a/private", "v1", "action.yml")
	require.ErrorIs(t, err, lookup.ErrNotFound)
}

func TestAnAllowListThatRefusesTokensIsAskedWithoutOne(t *testing.T) {
	t.Parallel()
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			fmt.Fprint(w, `{"archived": true}`)
			return
		}
		if r.URL.Path == "/repos/a/limited" {
			w.Header().Set("X-RateLimit-Remaining", "0")
		}
		w.WriteHeader(http.StatusForbidden)
	})
	archived, err := client.Archived(t.Context(), "a/listed")
	require.NoError(t, err)
	assert.True(t, archived)
	_, err = client.Archived(t.Context(), "a/limited")
	assert.ErrorContains(t, err, "rate limit")
}

func TestOSVsPagesAreFollowedForEachPackageAndNotForEver(t *testing.T) {
	t.Parallel()
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, "{}")
			return
		}
		var batch struct {
			Queries []struct {
				Package struct{ Name string }
				Page    string `json:"page_token"`
			}
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&batch))
		var results []string
		for _, query := range batch.Queries {
			name, next := query.Package.Name, ""
			isFirstOfTwo := name == "long" && query.Page == ""
			if isFirstOfTwo || name == "endless" {
				next = query.Page + "+"
			}
			results = append(results, fmt.Sprintf(`{"vulns": [{"id": %q}], "next_page_token": %q}`, name+query.Page, next))
		}
		fmt.Fprintf(w, `{"results": [%s]}`, strings.Join(results, ","))
	})
	found, err := client.Advisories(t.Context(), []lookup.Package{{Ecosystem: "npm", Name: "short"}, {Ecosystem: "npm", Name: "long"}})
	require.NoError(t, err)
	assert.Equal(t, [][]lookup.Advisory{{{ID: "short"}}, {{ID: "long"}, {ID: "long+"}}}, found)

	_, err = client.Advisories(t.Context(), []lookup.Package{{Ecosystem: "npm", Name: "endless"}})
	assert.ErrorContains(t, err, "pages")
}
