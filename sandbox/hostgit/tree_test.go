package hostgit_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func TestTreeReadsTheCommitAndFollowsLinksOnlyWithinIt(t *testing.T) {
	repo, outside := hostgit.Repo{Dir: t.TempDir()}, filepath.Join(t.TempDir(), "outside")
	require.NoError(t, os.WriteFile(outside, []byte("private"), 0o644))
	require.NoError(t, os.CopyFS(repo.Dir, fstest.MapFS{"src/a b/é.txt": {Data: []byte("one")}, "src/empty": {}}))
	for name, target := range map[string]string{"inside": "src/a b", "absolute": outside, "up": "../outside", "circle": "circle"} {
		require.NoError(t, os.Symlink(target, filepath.Join(repo.Dir, name)))
	}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-m", "One"}} {
		_, err := repo.Line(t.Context(), args...)
		require.NoError(t, err)
	}
	require.NoError(t, os.RemoveAll(filepath.Join(repo.Dir, "src")))

	tree, err := repo.Tree(t.Context(), "HEAD")
	require.NoError(t, err)
	src, err := fs.Sub(tree, "src")
	require.NoError(t, err)
	require.NoError(t, fstest.TestFS(src, "a b/é.txt", "empty"))
	data, err := fs.ReadFile(tree, "inside/é.txt")
	require.NoError(t, err)
	assert.Equal(t, "one", string(data))
	for _, name := range []string{"absolute", "up", "circle"} {
		_, err := fs.ReadFile(tree, name)
		require.ErrorContains(t, err, "leads out")
	}
	require.NoError(t, tree.Close())
}
