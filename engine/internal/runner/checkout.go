package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
)

func (j *jobRun) Repository() string { return j.workspace.Repository }

func (j *jobRun) Ref() string { return j.leg.github().Text("ref") }

func (j *jobRun) Checkout(ctx context.Context, wanted running.Checkout) (commit string, err error) {
	commit, branch := j.commitFor(ctx, wanted.Ref)
	if commit == "" {
		return "", nil
	}
	if wanted.Detached {
		branch = ""
	}
	return commit, j.placeCommit(ctx, wanted.Dir, commit, branch, wanted.Depth)
}

// commitFor finds a ref in the project. The commit is empty for one that it lacks.
func (j *jobRun) commitFor(ctx context.Context, ref string) (commit, branch string) {
	w, github := j.workspace, j.leg.github()
	name := strings.TrimPrefix(cmp.Or(ref, github.Text("ref")), "refs/heads/")
	isPull := strings.HasPrefix(name, fmt.Sprintf("refs/pull/%d/", w.pullNumber()))
	// A push is taken to be to a branch that the workflow listens to, which may have the base's name.
	asksForBase := ref != "" && ref != github.Text("ref") && name == w.base.branch && name != w.Trigger.Branch
	switch tree := cmp.Or(j.options.Tree, w.Tree); {
	case name == w.Tree.Commit || isPull:
		return tree.Commit, ""
	case asksForBase:
		return w.base.commit, name
	case name == w.Trigger.Branch || name == github.Text("ref_name"):
		return tree.Commit, name
	}
	if branches, _ := w.Tree.Branches(ctx); branches[name] != "" {
		return branches[name], name
	}
	commit, _ = w.Tree.Git().Resolve(ctx, ref)
	return commit, ""
}

// placeCommit makes a clone in the sandbox from a pack that the host sends.
func (j *jobRun) placeCommit(ctx context.Context, dir, commit, branch string, depth int) error {
	w := j.workspace
	// In an image with no git, GitHub too gives only the files.
	if j.hasRoot {
		if _, err := j.Shell(ctx, nil, "command -v git"); err != nil {
			archive, err := gitArchive(ctx, w.Tree.Git(), commit)
			if err != nil {
				return err
			}
			return j.unpack(ctx, archive, dir)
		}
	}
	history, err := w.Tree.History(ctx, commit, depth)
	if err != nil {
		return err
	}
	if branch != "" {
		history.Refs["refs/remotes/origin/"+branch] = commit
	}
	if depth <= 0 && w.base.branch != branch {
		history.Refs["refs/remotes/origin/"+w.base.branch] = w.base.commit
	}
	if history.Incomplete {
		j.Caveat("the repository here is a shallow clone, with less history than the job asked for; run `git fetch --unshallow`")
	}
	var refs strings.Builder
	for _, name := range slices.Sorted(maps.Keys(history.Refs)) {
		fmt.Fprintf(&refs, "update %s %s\n", name, history.Refs[name])
	}
	notes := running.TempDir + "/_checkout"
	err = errors.Join(
		j.WriteFile(ctx, notes+"/refs", refs.String(), 0o644),
		j.WriteFile(ctx, notes+"/shallow", strings.Join(append(history.Shallow, ""), "\n"), 0o644),
	)
	if err != nil {
		return err
	}
	pack, packer := io.Pipe()
	defer pack.Close()
	go func() { packer.CloseWithError(safely.Call(func() error { return w.Tree.Pack(ctx, history, packer) })) }()
	if _, err := j.Shell(ctx, pack, script("checkout"), dir, notes, running.GitHubURL+"/"+w.Repository, commit, branch); err != nil {
		return fmt.Errorf("checking out %.12s: %w", commit, err)
	}
	return nil
}
