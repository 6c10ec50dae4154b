package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
)

func (c *call) checkout(ctx context.Context) error {
	github := c.leg.contexts.Get("github").(*eval.Object)
	repository, ref, dir := cmp.Or(c.input("repository"), c.workspace.Repository), c.input("ref"), c.Path(c.input("path"))
	depth, err := strconv.Atoi(cmp.Or(c.input("fetch-depth"), "1"))
	if err != nil {
		depth = 0
	}
	if c.input("clean") != "false" {
		if _, err := c.Shell(ctx, nil, `[ ! -d "$1/.git" ] || git -C "$1" clean --quiet -ffdx`, dir); err != nil {
			return err
		}
	}
	commit, branch := c.commitFor(ctx, github, ref)
	if commit != "" && strings.EqualFold(repository, c.workspace.Repository) {
		err = c.placeCommit(ctx, dir, commit, branch, depth)
	} else {
		err = c.bash(ctx, "", fmt.Sprintf("git init -q %[1]s && cd %[1]s\ngit fetch -q --depth=%[2]d %[3]s %[4]s\ngit checkout -q --force FETCH_HEAD",
			Quote(dir), cmp.Or(max(depth, 0), 1<<31-1), Quote(githubURL+"/"+repository), Quote(cmp.Or(ref, "HEAD"))))
	}
	if err != nil {
		return err
	}
	c.outputs.Set("ref", cmp.Or(ref, github.Text("ref")))
	c.outputs.Set("commit", commit)
	if c.flag("lfs") {
		c.doubt("files kept in Git LFS were not fetched")
	}
	if submodules := strings.ToLower(c.input("submodules")); submodules == "true" || submodules == "recursive" {
		command := "git -c url." + githubURL + "/.insteadOf=git@github.com: submodule update --init --depth=1"
		if submodules == "recursive" {
			command += " --recursive"
		}
		if err := c.bash(ctx, dir, command); err != nil {
			return err
		}
	}
	return c.provideForProject(ctx, dir)
}

// commitFor finds a ref in the project. The commit is empty for one that it lacks.
func (c *call) commitFor(ctx context.Context, github *eval.Object, ref string) (commit, branch string) {
	w := c.workspace
	pull := fmt.Sprintf("refs/pull/%d/", max(w.Trigger.Number, 1))
	name := strings.TrimPrefix(cmp.Or(ref, github.Text("ref")), "refs/heads/")
	switch tree := cmp.Or(c.options.Tree, w.Tree); {
	case name == w.Tree.Commit || strings.HasPrefix(name, pull):
		return tree.Commit, ""
	case name == cmp.Or(w.Trigger.BaseBranch, "main") && w.Trigger.BaseCommit == "" && name != w.Trigger.Branch && ref != "":
		// With no pull request, the commit under test stands in for a base that the clone lacks.
		commit, _ = w.Tree.Git().Resolve(ctx, name)
		return cmp.Or(commit, w.Tree.Commit), name
	case name == w.Trigger.Branch || name == github.Text("ref_name"):
		return tree.Commit, name
	case name == w.Trigger.BaseBranch && w.Trigger.BaseCommit != "":
		return w.Trigger.BaseCommit, name
	}
	commit, _ = w.Tree.Git().Resolve(ctx, ref)
	return commit, ""
}

// placeCommit makes a clone in the sandbox from a pack that the host sends.
func (j *jobRun) placeCommit(ctx context.Context, dir, commit, branch string, depth int) error {
	w := j.workspace
	// In an image with no git, GitHub too gives only the files.
	if j.inImage {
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
	if base := w.Trigger; depth <= 0 && base.BaseBranch != "" && base.BaseCommit != "" && base.BaseBranch != branch {
		history.Refs["refs/remotes/origin/"+base.BaseBranch] = base.BaseCommit
	}
	var refs strings.Builder
	for _, name := range slices.Sorted(maps.Keys(history.Refs)) {
		fmt.Fprintf(&refs, "update %s %s\n", name, history.Refs[name])
	}
	notes := runnerTemp + "/_checkout"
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
	if _, err := j.Shell(ctx, pack, script("checkout"), dir, notes, githubURL+"/"+w.Repository, commit, branch); err != nil {
		return fmt.Errorf("checking out %.12s: %w", commit, err)
	}
	return nil
}
