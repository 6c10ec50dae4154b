package forge

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

const (
	mirrorLife = 7 * 24 * time.Hour // since its last use
	maxPacks   = 50
	lockPoll   = 25 * time.Millisecond
)

// mirrors is the folder of bare repositories. Each GitHub has its own, since
// repository IDs repeat between them.
func (f *Forge) mirrors() string {
	return filepath.Join(f.settings.Host.CacheDir, "mirrors", record.Fingerprint(f.app.Settings().WebURL))
}

// Fetch returns a bare repository that holds the commits and their history. A
// commit that GitHub no longer has is [ErrNotFound].
func (f *Forge) Fetch(ctx context.Context, repo Repo, commits ...string) (Mirror, error) {
	mirror := Mirror{hostgit.Repo{Dir: filepath.Join(f.mirrors(), strconv.FormatInt(repo.ID, 10))}}
	unlock, err := lockFolder(ctx, mirror.Dir)
	if err != nil {
		return Mirror{}, err
	}
	defer unlock()
	// Prune reads this as the time of the last use.
	if err := os.Chtimes(mirror.Dir, time.Time{}, time.Now()); err != nil {
		return Mirror{}, err
	}
	missing := slices.DeleteFunc(slices.Clone(commits), func(commit string) bool { return mirror.holds(ctx, commit) })
	if len(missing) == 0 {
		return mirror, nil
	}
	if err := mirror.prepare(ctx); err != nil {
		return Mirror{}, err
	}
	return mirror, f.fetch(ctx, repo, mirror, missing)
}

func (f *Forge) fetch(ctx context.Context, repo Repo, mirror Mirror, commits []string) error {
	token, err := f.token(ctx, repo, "contents")
	if err != nil {
		return err
	}
	remote := f.URL(repo) + ".git"
	git := hostgit.Repo{Dir: mirror.Dir, Env: []string{
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=http." + remote + ".extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token.Secret)),
	}}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--end-of-options", remote}
	// Jobs that check out all history, as for `git describe`, expect the tags.
	args = append(args, "+refs/tags/*:refs/tags/*")
	for i, commit := range commits {
		// The refs only tell later fetches what is here, so a few recent ones will do.
		args = append(args, fmt.Sprintf("+%s:refs/seen/%.2s-%d", commit, commit, i))
	}
	if _, err = git.Line(ctx, args...); err == nil {
		return nil
	}
	if strings.Contains(err.Error(), "not our ref") {
		return fmt.Errorf("fetch %s: %w", strings.Join(commits, " and "), ErrNotFound)
	}
	f.forgetToken(repo, "contents")
	return err
}

// holds walks the objects, since a killed fetch can leave a commit without its files.
func (m Mirror) holds(ctx context.Context, commit string) bool {
	// Naming the folder keeps git from finding a repository above an empty one.
	_, err := m.Line(ctx, "--git-dir=.", "rev-list", "--quiet", "--objects", "--not", "--all", "--not", "--end-of-options", commit)
	return err == nil
}

// prepare makes the repository, or mends what a killed fetch left. The caller
// holds the folder's lock, so any lock of git's is stale.
func (m Mirror) prepare(ctx context.Context) error {
	folder := os.DirFS(m.Dir)
	for _, pattern := range []string{"*.lock", "refs/seen/*.lock", "objects/pack/tmp_*"} {
		stale, _ := fs.Glob(folder, pattern) // fails only for a malformed pattern
		for _, name := range stale {
			if err := os.Remove(filepath.Join(m.Dir, name)); err != nil {
				return err
			}
		}
	}
	if _, err := m.Line(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	if packs, _ := fs.Glob(folder, "objects/pack/*.pack"); len(packs) > maxPacks {
		// Running jobs may be using commits that no ref leads to.
		_, err := m.Line(ctx, "repack", "-q", "-a", "-d", "--keep-unreachable")
		return err
	}
	return nil
}

// lockFolder creates a folder and locks it against other jobs and processes.
func lockFolder(ctx context.Context, dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for {
		if err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return func() { _ = folder.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, folder.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), folder.Close())
		case <-time.After(lockPoll):
		}
	}
}

// Prune deletes the mirrors that have lain idle, and those of repositories that
// the App is no longer installed on.
func (f *Forge) Prune(ctx context.Context, installed func(ctx context.Context, repoID int64) (bool, error)) error {
	entries, err := os.ReadDir(f.mirrors())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		id, _ := strconv.ParseInt(entry.Name(), 10, 64)
		keep, err := installed(ctx, id)
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil && (!keep || time.Since(info.ModTime()) > mirrorLife) {
			if err := os.RemoveAll(filepath.Join(f.mirrors(), entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
