package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), fixedIdentity...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func files(t *testing.T, tree *Tree) string {
	t.Helper()
	names, err := tree.Git().Line(t.Context(), "ls-tree", "-r", "--name-only", tree.Commit)
	require.NoError(t, err)
	return names
}

func TestUncommittedFilesAreTakenAndTheRepositoryIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `git init -qb topic; git remote add origin git@example.test:acme/shop.git
		echo built >.gitignore; echo 1 >kept; echo 1 >gone; git add -A; git commit -qm one`)
	clean, err := Open(t.Context(), dir, "", t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, shell(t, dir, "git rev-parse HEAD"), clean.Commit+"\n")
	assert.Equal(t, []string{"topic", "acme/shop"}, []string{clean.Branch, clean.Origin})

	const listing = "find . -type f | sort | xargs sha256sum"
	before := shell(t, dir, "rm gone; touch new built; "+listing)
	dirty, err := Open(t.Context(), dir, "", t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, ".gitignore\nkept\nnew", files(t, dirty))
	assert.Equal(t, before, shell(t, dir, listing))
}

func TestNoProgramOfTheRepositoryRuns(t *testing.T) {
	dir, proof := t.TempDir(), filepath.Join(t.TempDir(), "ran")
	shell(t, dir, `git init -q; echo '* filter=trap diff=trap' >.gitattributes; echo old >file; git add -A; git commit -qm one
		for key in filter.trap.clean filter.trap.smudge diff.trap.textconv core.fsmonitor; do git config $key 'touch `+proof+`; cat'; done
		echo changed >file`)
	tree, err := Open(t.Context(), dir, "", t.TempDir())
	require.NoError(t, err)
	patched, err := tree.Apply(t.Context(), "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-changed\n+patched\n")
	require.NoError(t, err)
	patch, err := tree.Diff(t.Context(), patched)
	require.NoError(t, err)
	require.NoError(t, ApplyToFolder(t.Context(), dir, patch))
	assert.Equal(t, "patched\n", shell(t, dir, "cat file"))
	assert.NoFileExists(t, proof)
}

func TestAPatchCannotLeaveTheTree(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "touch file")
	tree, err := Open(t.Context(), dir, "", t.TempDir())
	require.NoError(t, err)
	assert.Equal(t, "file", files(t, tree), "a folder need not be a repository")
	for _, name := range []string{"../outside", ".git/config"} {
		_, err = tree.Apply(t.Context(), "--- /dev/null\n+++ b/"+name+"\n@@ -0,0 +1 @@\n+x\n")
		assert.ErrorContains(t, err, "invalid path")
	}
}

func TestALineIsFoundInAnotherTree(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `git init -q; printf 'a\nb\nc\nd\n' >file; git add -A; git commit -qm one`)
	tree, err := Open(t.Context(), dir, "", t.TempDir())
	require.NoError(t, err)
	other, err := tree.With(t.Context(), map[string]string{"file": "x\ny\na\nc\nz\nd\n"})
	require.NoError(t, err)
	for line, want := range map[int][]any{1: {3, true}, 2: {2, false}, 3: {4, true}, 4: {6, true}} {
		number, found, err := tree.LineIn(t.Context(), other, "file", line)
		require.NoError(t, err)
		assert.Equal(t, want, []any{number, found}, "line %d", line)
	}
}
