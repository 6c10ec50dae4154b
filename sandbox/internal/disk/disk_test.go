package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSizeAndRemoveStayInsideTheTree(t *testing.T) {
	outside, tree := t.TempDir(), t.TempDir()
	for _, dir := range []string{outside, tree} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "file"), make([]byte, 1<<20), 0o600))
	}
	require.NoError(t, os.Link(filepath.Join(tree, "file"), filepath.Join(tree, "same")))
	require.NoError(t, os.Symlink(outside, filepath.Join(tree, "link")))
	assert.InDelta(t, 1<<20, Size(tree), 64<<10)
	require.NoError(t, Remove(tree))
	assert.NoDirExists(t, tree)
	assert.FileExists(t, filepath.Join(outside, "file"))
}

func TestAnOrphanStaysUntilItsSweepSucceeds(t *testing.T) {
	parent := t.TempDir()
	orphan, err := NewScratch(parent, nil)
	require.NoError(t, err)
	orphan.Abandon()
	for _, outcome := range []error{errors.New("the engine is down"), nil} {
		assert.DirExists(t, orphan.Dir)
		next, err := NewScratch(parent, func(string) error { return outcome })
		require.NoError(t, err)
		require.NoError(t, next.Close())
	}
	assert.NoDirExists(t, orphan.Dir)
}

func TestATemporaryFolderSweepsOnlyTheOrphansOfItsPrefix(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	temporary := func(prefix string) *Scratch {
		folder, err := NewTemporary(prefix)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder.Dir, "file"), nil, 0o600))
		return folder
	}
	inUse, orphan, otherOrphan := temporary("ours-"), temporary("ours-"), temporary("other-")
	defer inUse.Abandon()
	orphan.Abandon()
	otherOrphan.Abandon()
	neverClaimed, err := os.MkdirTemp("", "ours-")
	require.NoError(t, err)

	next := temporary("ours-")
	require.NoError(t, next.Close())
	assert.NoDirExists(t, orphan.Dir)
	assert.NoDirExists(t, next.Dir)
	for _, kept := range []string{inUse.Dir, otherOrphan.Dir, neverClaimed} {
		assert.DirExists(t, kept)
	}
}

func TestTheMeterMeasuresOnlyWhenItMust(t *testing.T) {
	full := func() int64 { return 1 << 60 }
	assert.False(t, NewMeter(1<<60, t.TempDir()).Full(full), "the disk cannot have lost that much")
	blind := NewMeter(1<<60, filepath.Join(t.TempDir(), "in a virtual machine"))
	assert.Eventually(t, func() bool { return blind.Full(full) }, longestGap/2, 10*time.Millisecond)
}
