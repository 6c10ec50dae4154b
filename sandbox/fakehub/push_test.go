package fakehub

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func TestAPushIsHeldToItsToken(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var refusals []string
	hub, err := Start(Options{Dir: t.TempDir(), Pushed: func(update RefUpdate) {
		mu.Lock()
		defer mu.Unlock()
		refusals = append(refusals, update.Refusal)
	}})
	require.NoError(t, err)
	defer hub.Close()
	repo, err := hub.CreateRepo(t.Context(), RepoOptions{Owner: "acme", Name: "shop", Private: true})
	require.NoError(t, err)
	first, err := repo.Commit(t.Context(), "main", Files{"README.md": "Shop\n"})
	require.NoError(t, err)
	repo.Protect("main", BranchRules{})
	repo.Grant("reader", map[string]string{"contents": "read"})
	repo.Grant("writer", map[string]string{"contents": "write"})

	clone := hostgit.Repo{Dir: t.TempDir()}
	git := func(args ...string) error {
		_, err := clone.Line(t.Context(), append([]string{"-c", "user.name=A", "-c", "user.email=a@localhost"}, args...)...)
		return err
	}
	remote := func(token string) string {
		return strings.Replace(hub.URL, "//", "//x:"+token+"@", 1) + "/acme/shop.git"
	}
	commit := func(file string) {
		require.NoError(t, os.MkdirAll(filepath.Join(clone.Dir, filepath.Dir(file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(clone.Dir, file), []byte("new\n"), 0o644))
		require.NoError(t, git("add", "."))
		require.NoError(t, git("commit", "-m", "Change"))
	}
	require.NoError(t, git("clone", remote("reader"), "."))
	commit("a.txt")
	assert.ErrorContains(t, git("push", remote("reader"), "HEAD:refs/heads/fix"), "permission denied")
	assert.ErrorContains(t, git("push", remote("writer"), "HEAD:main"), "protected branch")
	require.NoError(t, git("push", remote("writer"), "HEAD:refs/heads/fix"))
	pushed, err := clone.Resolve(t.Context(), "HEAD")
	require.NoError(t, err)
	commit(".github/workflows/ci.yml")
	assert.ErrorContains(t, git("push", remote("writer"), "HEAD:fix"), "`workflows` permission")
	assert.Equal(t, []string{first, pushed}, []string{repo.Head(t.Context(), "main"), repo.Head(t.Context(), "fix")})
	require.NoError(t, git("push", remote("writer"), ":fix"))
	assert.Empty(t, repo.Head(t.Context(), "fix"))
	mu.Lock()
	defer mu.Unlock()
	assert.Len(t, refusals, 5)
}

func FuzzReadUpdates(f *testing.F) {
	f.Add("0066" + noCommit + " " + emptyTree + " refs/heads/main\n0000")
	f.Fuzz(func(t *testing.T, push string) {
		updates, _ := readUpdates(strings.NewReader(push))
		for _, update := range updates {
			assert.True(t, strings.HasPrefix(update.Ref, "refs/") && (update.New == "" || isHash(update.New)))
		}
	})
}
