// Package worktree holds the code that a run works on as a commit in a private
// git repository. The user's repository is only ever read.
package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// Tree is one commit.
type Tree struct {
	Commit string
	// Branch is the checked-out branch, and Origin the owner/name of the remote
	// called origin. Either may be empty.
	Branch, Origin string

	git hostgit.Repo
}

// A fixed author and date make the same files give the same commit.
var fixedIdentity = []string{
	"GIT_AUTHOR_NAME=Pipeproof", "GIT_AUTHOR_EMAIL=pipeproof@localhost", "GIT_AUTHOR_DATE=2020-01-01T00:00:00Z",
	"GIT_COMMITTER_NAME=Pipeproof", "GIT_COMMITTER_EMAIL=pipeproof@localhost", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z",
}

// Open takes a commit of the repository in dir. With no commit it takes the files
// as they are, less those that git ignores; then dir need not be a repository.
// What it writes goes to scratch, an empty folder that the caller removes.
func Open(ctx context.Context, dir, commit, scratch string) (*Tree, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	tree := &Tree{git: hostgit.Repo{Dir: scratch, Env: append([]string{"GIT_DIR=" + scratch}, fixedIdentity...)}}
	if _, err := tree.git.Output(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return nil, err
	}
	source := hostgit.Repo{Dir: dir}
	if commit != "" {
		if tree.Commit, err = source.Resolve(ctx, commit); err != nil {
			return nil, err
		}
		return tree, tree.borrow(ctx, source)
	}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		if err := tree.borrow(ctx, source); err != nil {
			return nil, err
		}
		tree.Commit, _ = source.Resolve(ctx, "HEAD") // there is none before the first commit
		tree.Branch, _ = source.Line(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	}
	return tree.withFilesOf(ctx, dir)
}

// borrow makes the source's objects, refs and ignore list readable, without its config.
func (t *Tree) borrow(ctx context.Context, source hostgit.Repo) error {
	common, err := source.Line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	refs, err := source.Output(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return err
	}
	files := map[string][]byte{"objects/info/alternates": []byte(filepath.Join(common, "objects") + "\n"), "packed-refs": refs}
	for _, name := range []string{"shallow", "info/exclude"} {
		if data, err := os.ReadFile(filepath.Join(common, name)); err == nil {
			files[name] = data
		}
	}
	if err := writeFiles(t.git.Dir, files); err != nil {
		return err
	}
	t.Origin = source.Origin(ctx)
	return nil
}

func writeFiles(dir string, files map[string][]byte) error {
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) withFilesOf(ctx context.Context, dir string) (*Tree, error) {
	return t.edit(ctx, "Uncommitted changes", func(git hostgit.Repo) error {
		git.Dir, git.Env = dir, append(git.Env, "GIT_WORK_TREE="+dir)
		paths, err := git.Output(ctx, nil, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
		if err != nil {
			return err
		}
		// Unlike add, update-index starts no git in a submodule, whose config could run a program.
		_, err = git.Output(ctx, bytes.NewReader(paths), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
		return err
	})
}

// Apply returns the tree with a patch committed on top.
func (t *Tree) Apply(ctx context.Context, patch string) (*Tree, error) {
	return t.edit(ctx, "Patch", func(git hostgit.Repo) error {
		_, err := git.Output(ctx, strings.NewReader(patch), "apply", "--cached", "--whitespace=nowarn")
		return err
	})
}

// ApplyToFolder patches the files in dir. Git gets an empty repository in place of
// the folder's own, so that it heeds .gitattributes and reads no config that could name a filter.
func ApplyToFolder(ctx context.Context, dir, patch string) error {
	empty, err := os.MkdirTemp("", "pipeproof-apply-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(empty)
	git := hostgit.Repo{Dir: dir, Env: []string{"GIT_DIR=" + empty}}
	if _, err := git.Output(ctx, nil, "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	git.Env = append(git.Env, "GIT_WORK_TREE=.")
	_, err = git.Output(ctx, strings.NewReader(patch), "apply", "--whitespace=nowarn")
	return err
}

// edit commits what change does to an index of this tree. No change gives no new commit.
func (t *Tree) edit(ctx context.Context, message string, change func(hostgit.Repo) error) (*Tree, error) {
	scratch, err := os.MkdirTemp(t.git.Dir, "index-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	git := hostgit.Repo{Dir: t.git.Dir, Env: append(slices.Clone(t.git.Env), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))}
	commitArgs, before := []string{"commit-tree", "-m", message}, ""
	if t.Commit != "" {
		commitArgs = append(commitArgs, "-p", t.Commit)
		if _, err := git.Output(ctx, nil, "read-tree", t.Commit); err != nil {
			return nil, err
		}
		if before, err = git.Line(ctx, "rev-parse", t.Commit+"^{tree}"); err != nil {
			return nil, err
		}
	}
	if err := change(git); err != nil {
		return nil, err
	}
	after, err := git.Line(ctx, "write-tree")
	if err != nil || after == before {
		return t, err
	}
	edited := *t
	edited.Commit, err = git.Line(ctx, append(commitArgs, after)...)
	return &edited, err
}

// CommitTime is when the latest commit was made that is the repository's own, and not one of this package's.
func (t *Tree) CommitTime(ctx context.Context) (time.Time, error) {
	log, err := t.git.Line(ctx, "log", "--first-parent", "--max-count=20", "--format=%cI %ce", t.Commit)
	for line := range strings.SplitSeq(log, "\n") {
		if date, committer, _ := strings.Cut(line, " "); committer != "pipeproof@localhost" {
			return time.Parse(time.RFC3339, date)
		}
	}
	return time.Now(), err
}

// Git gives read access to the private repository.
func (t *Tree) Git() hostgit.Repo { return t.git }

// Diff returns the patch that turns this tree into another.
func (t *Tree) Diff(ctx context.Context, to *Tree) (string, error) {
	out, err := t.git.Output(ctx, nil, "diff-tree", "-r", "--patch", "--binary", "--no-renames", t.Commit, to.Commit)
	return string(out), err
}

// History is what a checkout needs besides the objects of [Tree.Pack].
type History struct {
	// Commits are the ones to send, and Shallow those whose parents are left out.
	Commits, Shallow []string
	// Refs maps tags and remote branches to the objects that they name.
	Refs map[string]string
	// Incomplete is set when the repository is itself a shallow clone, and has less than was asked for.
	Incomplete bool
}

// History selects the last depth commits up to tip. A depth of 0 selects all, with every branch and tag.
func (t *Tree) History(ctx context.Context, tip string, depth int) (History, error) {
	history, args := History{Refs: map[string]string{}}, []string{"rev-list", "--parents", tip}
	if depth > 0 {
		args = append(args, fmt.Sprintf("--max-count=%d", depth), "--first-parent")
	} else {
		branches, err := t.Branches(ctx)
		if err != nil {
			return History{}, err
		}
		if history.Refs, err = t.refs(ctx, "refs/tags"); err != nil {
			return History{}, err
		}
		for name, commit := range branches {
			history.Refs["refs/remotes/origin/"+name] = commit
		}
		args = append(args, "--branches", "--tags", "--remotes=origin")
	}
	out, err := t.git.Line(ctx, args...)
	if err != nil {
		return History{}, err
	}
	parents := map[string][]string{}
	for line := range strings.Lines(out) {
		ids := strings.Fields(line)
		history.Commits, parents[ids[0]] = append(history.Commits, ids[0]), ids[1:]
	}
	for _, commit := range history.Commits {
		if slices.ContainsFunc(parents[commit], func(parent string) bool { return parents[parent] == nil }) {
			history.Shallow = append(history.Shallow, commit)
		}
	}
	alreadyShallow, _ := os.ReadFile(filepath.Join(t.git.Dir, "shallow"))
	for commit := range strings.FieldsSeq(string(alreadyShallow)) {
		if parents[commit] != nil {
			history.Shallow = append(history.Shallow, commit)
			history.Incomplete = depth <= 0 || len(history.Commits) < depth
		}
	}
	return history, nil
}

// Pack writes a git pack with the objects of a history.
func (t *Tree) Pack(ctx context.Context, history History, w io.Writer) error {
	var revisions strings.Builder
	for _, commit := range history.Shallow {
		fmt.Fprintf(&revisions, "--shallow %s\n", commit)
	}
	for _, object := range history.Refs {
		fmt.Fprintln(&revisions, object)
	}
	fmt.Fprintln(&revisions, strings.Join(history.Commits, "\n"))
	var stderr bytes.Buffer
	// The pack crosses a pipe and is read once, so looking for deltas would be wasted.
	cmd := t.git.Command(ctx, "pack-objects", "--quiet", "--revs", "--stdout", "--window=0", "--compression=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(revisions.String()), w, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git pack-objects: %s (%w)", bytes.TrimSpace(stderr.Bytes()), err)
	}
	return nil
}
