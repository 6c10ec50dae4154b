package forge

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

type fixture struct {
	*Forge
	t      *testing.T
	remote *fakehub.Repo
	repo   task.Repo
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	hub := hubtest.Start(t, map[string]string{"contents": "read", "pull_requests": "read"})
	remote, err := hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: "acme", Name: "shop", Private: true})
	require.NoError(t, err)
	identity, err := ghapp.New(config.GitHub{WebURL: hub.URL, APIURL: hub.URL, AppID: fakehub.AppID, PrivateKey: hub.PrivateKey()})
	require.NoError(t, err)
	return fixture{
		New(identity, config.Server{Host: config.Host{CacheDir: t.TempDir()}}), t, remote,
		task.Repo{ID: remote.ID, InstallationID: remote.InstallationID(), Owner: "acme", Name: "shop"},
	}
}

func (f fixture) commit(files fakehub.Files) string {
	commit, err := f.remote.Commit(f.t.Context(), "main", files)
	require.NoError(f.t, err)
	return commit
}

func (f fixture) mirror(commits ...string) Mirror {
	mirror, err := f.Fetch(f.t.Context(), f.repo, commits...)
	require.NoError(f.t, err)
	return mirror
}

func TestFetchesOfOneRepositoryTakeTurnsAndShareAToken(t *testing.T) {
	f := newFixture(t)
	var fetches errgroup.Group
	for _, content := range []string{"a", "b", "c", "d"} {
		commit := f.commit(fakehub.Files{"file": content})
		fetches.Go(func() error {
			mirror, err := f.Fetch(t.Context(), f.repo, commit)
			if err != nil {
				return err
			}
			fetched, _, err := mirror.File(t.Context(), commit, "file", 10)
			assert.Equal(t, content, string(fetched))
			return err
		})
	}
	require.NoError(t, fetches.Wait())
	assert.Len(t, f.remote.Activity().Tokens, 1)

	_, err := f.Fetch(t.Context(), f.repo, strings.Repeat("a", 40))
	assert.ErrorIs(t, err, ErrNotFound)
}

func TestFetchMendsWhatAKilledOneLeft(t *testing.T) {
	f := newFixture(t)
	mirror := f.mirror(f.commit(fakehub.Files{"file": "a"}))
	next := f.commit(fakehub.Files{"file": "b"})
	bare, err := f.remote.Git().Output(t.Context(), nil, "cat-file", "commit", next)
	require.NoError(t, err)
	_, err = mirror.Output(t.Context(), strings.NewReader(string(bare)), "hash-object", "-w", "-t", "commit", "--stdin")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(mirror.Dir, "refs", "seen", next[:2]+"-0.lock"), nil, 0o600))

	content, _, err := f.mirror(next).File(t.Context(), next, "file", 10)
	require.NoError(t, err)
	assert.Equal(t, "b", string(content))
}

func TestPruneKeepsOnlyMirrorsInUse(t *testing.T) {
	f := newFixture(t)
	commit := f.commit(fakehub.Files{"file": "a"})
	prune := func(installed bool) {
		require.NoError(t, f.Prune(t.Context(), func(context.Context, int64) (bool, error) { return installed, nil }))
	}
	dir := f.mirror(commit).Dir
	prune(true)
	assert.DirExists(t, dir)
	prune(false)
	assert.NoDirExists(t, dir)

	require.NoError(t, os.Chtimes(f.mirror(commit).Dir, time.Time{}, time.Now().Add(-mirrorLife-time.Hour)))
	prune(true)
	assert.NoDirExists(t, dir)
}

func TestDiffKnowsWhereAReviewCommentMayGo(t *testing.T) {
	f := newFixture(t)
	const before = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n"
	base := f.commit(fakehub.Files{"old.yml": before})
	head := f.commit(fakehub.Files{"old.yml": "", "new.yml": strings.Replace(before, "6\n", "six\n", 1)})
	diff, err := f.mirror(head).Diff(t.Context(), base, head, "*.yml")
	require.NoError(t, err)
	for lines, want := range map[[2]int]bool{{6, 6}: true, {3, 9}: true, {5, 5}: false, {2, 6}: false, {6, 10}: false} {
		assert.Equal(t, want, diff.Changes("new.yml", lines[0], lines[1]), lines)
	}
}

func TestPatchesThatCannotBePublished(t *testing.T) {
	f := newFixture(t)
	commit := f.commit(fakehub.Files{"file": "a\n"})
	adding := func(path, mode, line string) string {
		return "diff --git a/" + path + " b/" + path + "\nnew file mode " + mode + "\n--- /dev/null\n+++ b/" + path + "\n@@ -0,0 +1 @@\n+" + line + "\n"
	}
	for _, c := range [][2]string{
		{"does not apply", "not a patch"},
		{"does not apply", adding("../outside", "100644", "a")},
		{"does not apply", adding(".git/config", "100644", "a")},
		{"changes nothing", "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-a\n+a\n"},
		{"submodule", adding("module", "160000", "Subproject commit "+commit)},
	} {
		_, err := f.mirror(commit).Apply(t.Context(), commit, []byte(c[1]))
		assert.ErrorContains(t, err, c[0])
		assert.True(t, IsPermanent(err))
	}
}

func TestLongLogKeepsItsLastWholeLines(t *testing.T) {
	for log, want := range map[string]string{"": "", "one\ntwo\n": "one\ntwo\n", "one\ntwo\nthree\nfour\nfive\n": "five\n"} {
		got, err := lastLines(strings.NewReader(log), 8)
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}
