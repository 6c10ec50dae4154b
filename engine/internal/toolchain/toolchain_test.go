package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
)

func TestRequestsPickWhatSetUpActionsWould(t *testing.T) {
	for _, c := range []struct {
		tool              Tool
		asked, have, want string
	}{
		{Go, "1.21", "1.21.0 1.21.13 1.22.1", "1.21.13"},
		{Go, "^1.20", "1.21.0 1.22.1", "1.22.1"},
		{Go, "oldstable", "1.20.1 1.21.0 1.21.13 1.22.1", "1.21.13"},
		{Python, "3.1", "3.10.2", ""},
		{Python, ">=3.9,<3.12", "3.11.4 3.12.0", "3.11.4"},
		{Python, "3.13-dev", "3.13.1", "3.13.1"},
		{Python, "3.13t", "3.13.1", ""},
		{Python, "pypy3.10", "3.10.2", ""},
		{Node, "v20.x", "20.1.0 22.0.0", "20.1.0"},
		{Node, "lts/iron", "20.1.0 22.0.0", "20.1.0"},
		{Java, "1.8", "8.0.412 11.0.2", "8.0.412"},
		{Rust, "nightly", "1.80.0", ""},
		{Go, "--help", "1.21.0", ""},
	} {
		var chains []Toolchain
		for version := range strings.FieldsSeq(c.have) {
			chains = append(chains, Toolchain{Version: semver.MustParse(version)})
		}
		got := ""
		if chain, ok := parseRequest(c.tool, c.asked).best(chains); ok {
			got = chain.Version.String()
		}
		assert.Equal(t, c.want, got, "%s %s", c.tool, c.asked)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("pypy-3.10-v7.x")
	f.Fuzz(func(_ *testing.T, text string) {
		near, _ := parseRequest(Node, text).nearest()
		near.best([]Toolchain{{Version: semver.MustParse("1.0.0")}})
	})
}

func TestNodesLongTermLineTurnsInLateAutumn(t *testing.T) {
	assert.Equal(t, 22, nodeLTS("*", time.Date(2025, 9, 1, 0, 0, 0, 0, time.UTC)))
	assert.Equal(t, 24, nodeLTS("*", time.Date(2025, 11, 2, 0, 0, 0, 0, time.UTC)))
	assert.Equal(t, 22, nodeLTS("-1", time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)))
}

func TestToolCacheThenTheHostWithTheMismatchStated(t *testing.T) {
	// With the host's Go alone on PATH there is no micromamba to ask.
	t.Setenv("PATH", filepath.Join(hostRoot(recipes[Go]), "bin"))
	cache, arch := t.TempDir(), strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	for _, version := range []string{"1.7.3", "1.7.4"} {
		require.NoError(t, os.MkdirAll(filepath.Join(cache, "go", version, arch), 0o755))
	}
	require.NoError(t, os.WriteFile(filepath.Join(cache, "go", "1.7.3", arch+".complete"), nil, 0o644))
	store, err := NewStore(t.TempDir(), cache)
	require.NoError(t, err)

	cached, err := store.Find(t.Context(), Go, "1.7")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(cache, "go", "1.7.3", arch), cached.Root, "a version with no marker is unfinished")
	assert.Empty(t, cached.Mismatch)

	near, err := store.Find(t.Context(), Go, "1.7.1")
	require.NoError(t, err)
	assert.True(t, near.Near)
	assert.Contains(t, near.Mismatch, "go 1.7.3 ran in place of 1.7.1")

	host, err := store.Find(t.Context(), Go, "1.5")
	require.NoError(t, err)
	assert.False(t, host.Near)
	assert.Regexp(t, `^go 1\.\d\d\.\d+ ran in place of 1\.5, as micromamba`, host.Mismatch)

	_, err = store.Find(t.Context(), Gradle, "8")
	assert.ErrorContains(t, err, "gradle 8 is not installed")
}

func TestUserPathShowsProgramsAndNotTheirNeighbours(t *testing.T) {
	home := t.TempDir()
	for _, file := range []string{".local/share/keys", ".local/pipx/ruff/bin/ruff", ".local/pipx/ruff/lib/x", ".local/bin/own"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(home, file), nil, 0o755))
	}
	require.NoError(t, os.Symlink("../pipx/ruff/bin/ruff", filepath.Join(home, ".local/bin/ruff")))
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+":.:"+home+"/.local/bin")
	store, err := NewStore(t.TempDir(), "")
	require.NoError(t, err)

	path, mounts := store.UserPath()
	assert.Equal(t, []string{home + "/.local/bin"}, path)
	var want []sandbox.Mount
	for _, dir := range []string{"/.local/bin", "/.local/pipx/ruff/bin", "/.local/pipx/ruff/lib"} {
		want = append(want, sandbox.Mount{Source: home + dir, Target: home + dir})
	}
	assert.Equal(t, want, mounts[1:])
}

func TestVersionsPastTheCapAreEvictedOnceIdle(t *testing.T) {
	store, err := NewStore(t.TempDir(), "")
	require.NoError(t, err)
	for minor := range maxInstalled + 2 {
		dir, used := filepath.Join(store.dir, "installed", "go", fmt.Sprintf("1.%d.0", minor)), time.Now().Add(time.Duration(minor-100)*time.Second)
		require.NoError(t, os.MkdirAll(dir, 0o755))
		require.NoError(t, os.Chtimes(dir, used, used))
	}
	store.markUsed(store.installedAt(Toolchain{Tool: Go, Version: semver.MustParse("1.0.0")}))
	store.evict(time.Now())
	require.Len(t, store.fromCondaForge(Go), maxInstalled+2, "a sandbox may still be using them")

	store.evict(time.Now().Add(2 * inUseFor))
	assert.Len(t, store.fromCondaForge(Go), maxInstalled)
	assert.DirExists(t, filepath.Join(store.dir, "installed", "go", "1.0.0"))
}
