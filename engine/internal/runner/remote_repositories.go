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

// mirrored finds a repository in the mirror folder, under its name as given or in lower case.
func (w *Workspace) mirrored(name string) (hostgit.Repo, bool) {
	mirror, err := filepath.Abs(w.runner.ActionsMirror)
	if err != nil || w.runner.ActionsMirror == "" || !validRepository().MatchString(name) {
		return hostgit.Repo{}, false
	}
	for _, folder := range []string{name, name + ".git", strings.ToLower(name)} {
		dir := filepath.Join(mirror, folder)
		if _, err := os.Stat(dir); err == nil {
			// A folder that is no repository must not stand for one that holds the mirror.
			return hostgit.Repo{Dir: dir, Env: []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}}, true
		}
	}
	return hostgit.Repo{}, false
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
