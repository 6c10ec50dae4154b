package hostgit_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func TestAnArchiveRunsNoFilterOfTheRepository(t *testing.T) {
	repo, marker := hostgit.Repo{Dir: t.TempDir()}, filepath.Join(t.TempDir(), "ran")
	require.NoError(t, os.WriteFile(filepath.Join(repo.Dir, ".gitattributes"), []byte("* filter=mark\n"), 0o644))
	for _, args := range [][]string{
		{"init"},
		{"add", "."},
		{"-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--message=First"},
		{"config", "filter.mark.smudge", "touch " + marker + "; cat"},
	} {
		_, err := repo.Line(t.Context(), args...)
		require.NoError(t, err)
	}
	commit, err := repo.Resolve(t.Context(), "HEAD")
	require.NoError(t, err)

	var archive bytes.Buffer
	require.NoError(t, repo.Archive(t.Context(), &archive, "tar", "top/", commit))
	assert.Contains(t, archive.String(), "top/.gitattributes")
	assert.NoFileExists(t, marker)
}
