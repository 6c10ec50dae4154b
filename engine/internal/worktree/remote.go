package worktree

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// refs maps the names of the refs under some prefixes to their objects.
func (t *Tree) refs(ctx context.Context, prefixes ...string) (map[string]string, error) {
	out, err := t.git.Line(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, prefixes...)...)
	refs := map[string]string{}
	for line := range strings.Lines(out) {
		object, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs[name] = object
	}
	return refs, err
}

// Branches maps the branches that GitHub would have to their commits. A local branch outranks origin's.
func (t *Tree) Branches(ctx context.Context) (map[string]string, error) {
	refs, err := t.refs(ctx, "refs/heads", "refs/remotes/origin")
	branches := map[string]string{}
	for _, prefix := range []string{"refs/remotes/origin/", "refs/heads/"} {
		for ref, commit := range refs {
			if name, ok := strings.CutPrefix(ref, prefix); ok && name != "HEAD" {
				branches[name] = commit
			}
		}
	}
	return branches, err
}

// DefaultBranch is the branch that origin/HEAD points at, or else main or master. It is "" if there is none of these.
func (t *Tree) DefaultBranch(ctx context.Context) (string, error) {
	refs, err := t.refs(ctx, "refs/heads", "refs/remotes/origin")
	usual := []string{"refs/remotes/origin/main", "refs/remotes/origin/master"}
	const originHead = "refs/remotes/origin/HEAD"
	// The private repository knows origin/HEAD only by its commit.
	for _, ref := range append(usual, slices.Sorted(maps.Keys(refs))...) {
		name, isRemote := strings.CutPrefix(ref, "refs/remotes/origin/")
		if isRemote && ref != originHead && refs[ref] != "" && refs[ref] == refs[originHead] {
			return name, err
		}
	}
	for _, name := range []string{"main", "master"} {
		if refs["refs/heads/"+name] != "" || refs["refs/remotes/origin/"+name] != "" {
			return name, err
		}
	}
	return "", err
}

// AsRemote returns a repository to fetch from, as GitHub would show this one: with
// its branches and tags, and with some refs set over them. head is its default branch.
func (t *Tree) AsRemote(ctx context.Context, head string, over map[string]string) (hostgit.Repo, error) {
	refs, err := t.refs(ctx, "refs/tags")
	if err != nil {
		return hostgit.Repo{}, err
	}
	branches, err := t.Branches(ctx)
	if err != nil {
		return hostgit.Repo{}, err
	}
	for name, commit := range branches {
		refs["refs/heads/"+name] = commit
	}
	maps.Copy(refs, over)
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		packed.WriteString(refs[name] + " " + name + "\n")
	}

	dir, err := os.MkdirTemp(t.git.Dir, "remote-")
	if err != nil {
		return hostgit.Repo{}, err
	}
	remote := hostgit.Repo{Dir: dir, Env: []string{"GIT_DIR=" + dir}}
	if _, err := remote.Output(ctx, nil, "init", "--quiet", "--bare", "--template=", "--initial-branch="+head); err != nil {
		return hostgit.Repo{}, err
	}
	files := map[string][]byte{"objects/info/alternates": []byte(filepath.Join(t.git.Dir, "objects") + "\n"), "packed-refs": []byte(packed.String())}
	if shallow, err := os.ReadFile(filepath.Join(t.git.Dir, "shallow")); err == nil {
		files["shallow"] = shallow
	}
	return remote, writeFiles(dir, files)
}
