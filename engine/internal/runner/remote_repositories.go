package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/sandbox/egress"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// repositories are those that a job gets from the host when it asks GitHub: the
// mirror folder's, and the project's own with tree as the commit under test.
func (w *Workspace) repositories(tree *worktree.Tree) egress.Repositories {
	return func(ctx context.Context, name string) (hostgit.Repo, bool) {
		if !strings.EqualFold(name, w.Repository) {
			return w.mirrored(name)
		}
		remote, err := w.ownRemote(ctx, cmp.Or(tree, w.Tree))
		return remote, err == nil
	}
}

// mirrored finds a repository in the mirror folder. As on GitHub, the case of its name does not matter.
func (w *Workspace) mirrored(name string) (hostgit.Repo, bool) {
	mirror, err := filepath.Abs(w.runner.ActionsMirror)
	if err != nil || w.runner.ActionsMirror == "" || !validRepository().MatchString(name) {
		return hostgit.Repo{}, false
	}
	owner, repository, _ := strings.Cut(name, "/")
	for _, folder := range foldersNamed(mirror, owner) {
		if found := foldersNamed(folder, repository); len(found) > 0 {
			// A folder that is no repository must not stand for one that holds the mirror.
			return hostgit.Repo{Dir: found[0], Env: []string{"GIT_CEILING_DIRECTORIES=" + folder}}, true
		}
	}
	return hostgit.Repo{}, false
}

func foldersNamed(dir, name string) (found []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed holds no repository
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), name) || strings.EqualFold(entry.Name(), name+".git") {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found
}

func (w *Workspace) ownRemote(ctx context.Context, tree *worktree.Tree) (hostgit.Repo, error) {
	if made, ok := w.remotes.Load(tree.Commit); ok {
		return made.(hostgit.Repo), nil
	}
	pull := fmt.Sprintf("refs/pull/%d/", w.pullNumber())
	refs := map[string]string{pull + "head": tree.Commit, pull + "merge": tree.Commit}
	refs["refs/heads/"+w.base.branch] = w.base.commit
	refs["refs/heads/"+w.Trigger.Branch] = tree.Commit // which may be the base branch itself
	remote, err := tree.AsRemote(ctx, w.base.branch, refs)
	if err == nil {
		w.remotes.Store(tree.Commit, remote)
	}
	return remote, err
}
