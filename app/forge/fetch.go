package forge

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

const (
	mirrorLife = 7 * 24 * time.Hour // since its last use
	maxPacks   = 50
	lockPoll   = 25 * time.Millisecond
)

// Remote is a repository to fetch from, with a token that can read it.
type Remote struct {
	// Site is the address of its GitHub, and Name is owner/name.
	Site  string `json:"site"`
	Name  string `json:"name"`
	ID    int64  `json:"id"`
	Token string `json:"token"`
}

// mirrorsIn is the folder of bare repositories. Each GitHub has its own, since
// repository IDs repeat between them.
func mirrorsIn(cacheDir, site string) string {
	return filepath.Join(cacheDir, "mirrors", record.Fingerprint(site))
}

func (f *Forge) remote(repo task.Repo) Remote {
	return Remote{Site: f.app.Settings().WebURL, Name: repo.FullName(), ID: repo.ID}
}

// ReadOnlyRemote returns a remote whose token can only read one repository's contents, until revoke is called.
func (f *Forge) ReadOnlyRemote(ctx context.Context, repo task.Repo) (remote Remote, revoke func(), err error) {
	token, err := f.app.Mint(ctx, repo, ghapp.Permissions{"contents": "read"})
	if err != nil {
		return Remote{}, nil, err
	}
	revoke = func() { f.app.Revoke(ctx, token) }
	if err := f.app.AwaitToken(ctx, token); err != nil {
		revoke()
		return Remote{}, nil, err
	}
	remote = f.remote(repo)
	remote.Token = token.Secret
	return remote, revoke, nil
}

// Fetch returns a bare repository that holds the commits and their history. A
// commit that GitHub no longer has is [ErrNotFound].
func (f *Forge) Fetch(ctx context.Context, repo task.Repo, commits ...string) (Mirror, error) {
	mirror, err := f.remote(repo).fetch(ctx, f.settings.Host.CacheDir, cmp.Or(f.settings.MaxRepositoryMiB, config.DefaultMaxRepositoryMiB), commits, func() (string, error) {
		token, err := f.token(ctx, repo, "contents")
		if err != nil {
			return "", err
		}
		return token.Secret, f.app.AwaitToken(ctx, token)
	})
	if errors.Is(err, ghapp.ErrUnreachable) || ghapp.Status(err) == http.StatusUnauthorized {
		f.forgetToken(repo, "contents")
	}
	return mirror, err
}

// Fetch is [Forge.Fetch] for a machine that has no App key. The server has checked the repository's size.
func (r Remote) Fetch(ctx context.Context, cacheDir string, commits ...string) (Mirror, error) {
	return r.fetch(ctx, cacheDir, math.MaxInt32, commits, func() (string, error) { return r.Token, nil })
}

func (r Remote) fetch(ctx context.Context, cacheDir string, maxMiB int, commits []string, token func() (string, error)) (Mirror, error) {
	mirror := Mirror{hostgit.Repo{Dir: filepath.Join(mirrorsIn(cacheDir, r.Site), strconv.FormatInt(r.ID, 10))}}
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
	if r.Token, err = token(); err != nil {
		return Mirror{}, err
	}
	capped, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go mirror.watchSize(capped, maxMiB, cancel)
	err = r.download(capped, mirror, missing)
	if tooLarge := cmp.Or(context.Cause(capped), mirror.checkSize(maxMiB)); IsPermanent(tooLarge) {
		return Mirror{}, errors.Join(tooLarge, os.RemoveAll(mirror.Dir))
	}
	return mirror, err
}

func (m Mirror) watchSize(ctx context.Context, maxMiB int, stop func(error)) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if err := m.checkSize(maxMiB); err != nil {
				stop(err)
			}
		}
	}
}

func (m Mirror) checkSize(maxMiB int) error {
	var size int64
	// Git keeps a fetch of few objects loose, however large they are. A file may be gone by the time it is looked at.
	_ = filepath.WalkDir(filepath.Join(m.Dir, "objects"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	if size > int64(maxMiB)<<20 {
		return Refusal(fmt.Sprintf("the repository's history is larger than %d MiB, the server's PIPEPROOF_MAX_REPOSITORY_MIB", maxMiB))
	}
	return nil
}

func (r Remote) download(ctx context.Context, mirror Mirror, commits []string) error {
	remote := r.Site + "/" + r.Name + ".git"
	git := hostgit.Repo{Dir: mirror.Dir, Env: []string{
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=http." + remote + ".extraHeader",
		"GIT_CONFIG_VALUE_0=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+r.Token)),
	}}
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--end-of-options", remote}
	// Jobs that check out all history, as for `git describe`, expect the tags.
	args = append(args, "+refs/tags/*:refs/tags/*")
	for i, commit := range commits {
		// The refs only tell later fetches what is here, so a few recent ones will do.
		args = append(args, fmt.Sprintf("+%s:refs/seen/%.2s-%d", commit, commit, i))
	}
	_, err := git.Line(ctx, args...)
	if err == nil {
		return nil
	}
	if strings.Contains(err.Error(), "not our ref") {
		return fmt.Errorf("fetch %s: %w", strings.Join(commits, " and "), ErrNotFound)
	}
	return fmt.Errorf("%w: %w", ghapp.ErrUnreachable, err)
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
	for _, pattern := range []string{"*.lock", "refs/seen/*.lock", "refs/tags/*.lock", "objects/pack/tmp_*"} {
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
	return PruneMirrors(f.settings.Host.CacheDir, mirrorLife, func(id int64) (bool, error) { return installed(ctx, id) })
}

// PruneMirrors deletes the mirrors in a cache folder that have not been used for a while, or are not wanted.
func PruneMirrors(cacheDir string, life time.Duration, wanted func(repoID int64) (bool, error)) error {
	mirrors, _ := fs.Glob(os.DirFS(cacheDir), "mirrors/*/*") // fails only for a malformed pattern
	for _, name := range mirrors {
		dir := filepath.Join(cacheDir, name)
		id, _ := strconv.ParseInt(filepath.Base(dir), 10, 64)
		keep, err := wanted(id)
		if err != nil {
			return err
		}
		info, err := os.Stat(dir)
		if err != nil {
			continue // another process has deleted it
		}
		if !keep || time.Since(info.ModTime()) > life {
			if err := os.RemoveAll(dir); err != nil {
				return err
			}
		}
	}
	return nil
}
