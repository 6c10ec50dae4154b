package repair

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
)

// A fix is what the fixers made of one failure. It has no tree when they changed nothing.
type fix struct {
	tree  *worktree.Tree
	names []string
	// files are the patterns of what those fixers may change.
	files []string
	// failure says why there is no tree, where a fixer was tried.
	failure string
}

var errFixed = errors.New("the fixers have run")

// fix runs the failed step again and, where it stopped, the fixers. There the
// tools that the step installed for itself are at hand.
func (r *repairer) fix(ctx context.Context, red *attempt) (fix, error) {
	if len(commandsFor(red)) == 0 {
		return fix{}, nil
	}
	var result fix
	var patch string
	var watcher watch.Watcher
	runFixers := runner.Hooks{After: func(ctx context.Context, m *runner.Machine, step int, outcome *runner.StepResult) error {
		if step != red.FailedStep() {
			return nil
		}
		if !outcome.Failed {
			return errFixed
		}
		again := *red
		again.calls = slices.Concat(slices.DeleteFunc(slices.Clone(red.calls), func(c *watch.Call) bool {
			return len(watcher.Calls) > 0 && c.Step >= watcher.Calls[0].Step
		}), watcher.Calls)
		patch, result = r.applyFixers(ctx, m, commandsFor(&again))
		return errFixed
	}}
	result.failure = "its step did not fail a second time, so it may be flaky"
	_, err := r.Workspace.Resume(ctx, red.Result, red.FailedStep(), runner.Options{Tree: red.tree, Hooks: runner.Join(watcher.Hooks(), runFixers)})
	if err != nil && !errors.Is(err, errFixed) {
		return fix{}, err
	} else if patch == "" {
		return result, nil
	}
	tree, err := red.tree.Apply(ctx, patch)
	if err == nil {
		err = onlyEditsFiles(ctx, red.tree, tree, result.files)
	}
	if err != nil {
		result.failure = fmt.Sprintf("the patch from %s was refused: %v", strings.Join(result.names, " and "), err)
		return result, ctx.Err()
	}
	result.tree = tree
	return result, nil
}

// applyFixers starts from the committed files, so that the diff holds nothing that the job itself changed.
func (r *repairer) applyFixers(ctx context.Context, m *runner.Machine, commands []command) (patch string, result fix) {
	var tried []string
	for i, c := range commands {
		if i == 0 {
			_, _ = m.Shell(ctx, nil, `git -C "$1" reset --quiet --hard`, c.call.Dir) // without a clone the diff below fails too
		}
		r.Workspace.Progress("running " + c.name)
		// A linter fails when it cannot mend everything, so only the diff counts.
		_, _ = c.call.Again(ctx, m, c.args)
		result.files, tried = append(result.files, strings.Fields(c.files)...), append(tried, c.name)
		after, err := m.Shell(ctx, nil, diffScript, append([]string{c.call.Dir}, result.files...)...)
		if err != nil {
			return "", fix{failure: fmt.Sprintf("what %s changed could not be read: %v", c.name, err)}
		}
		if after != patch {
			patch, result.names = after, append(result.names, c.name)
		}
	}
	result.failure = strings.Join(slices.Compact(tried), " and ") + " changed nothing that a fix may touch"
	return patch, result
}

// diffScript takes changes to tracked files, and a go.sum that is new.
const diffScript = `cd "$1"; shift; cd "$(git rev-parse --show-toplevel)"
git ls-files -z --others --exclude-standard -- '*go.sum' | xargs -0r git add --intent-to-add --
git diff --binary --no-color --no-ext-diff --no-textconv --no-renames --src-prefix=a/ --dst-prefix=b/ HEAD -- "$@" \
  ':!.github/workflows' ':!.github/actions' ':!.github/pipeproof.yml' ':!.gitlab-ci.yml'`

// onlyEditsFiles checks on the host what the sandbox was asked to keep to, since a fixer runs the repository's code.
func onlyEditsFiles(ctx context.Context, before, after *worktree.Tree, patterns []string) error {
	out, err := before.Git().Line(ctx, "diff-tree", "-r", "-z", "--no-renames", before.Commit, after.Commit)
	if err != nil {
		return err
	}
	for entry := range slices.Chunk(strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), 2) {
		if len(entry) < 2 {
			return errors.New("it changes nothing")
		}
		fields, name := strings.Fields(strings.TrimPrefix(entry[0], ":")), entry[1]
		oldMode, newMode := fields[0], fields[1]
		switch {
		case frozen.MatchString(name):
			return fmt.Errorf("it changes the pipeline, in %s", name)
		case !slices.ContainsFunc(patterns, func(pattern string) bool { return strings.HasSuffix(name, pattern[1:]) }):
			return fmt.Errorf("it changes %s, which is not a file for that tool", name)
		case path.Base(name) == "package.json" && !sameJSON(ctx, before, fields[2], fields[3]):
			return fmt.Errorf("it changes what %s says", name)
		case path.Base(name) == "go.sum" && (newMode == "100644" || newMode == "000000"):
		case oldMode != newMode || !strings.HasPrefix(newMode, "100"):
			return fmt.Errorf("it does more to %s than edit its text", name)
		}
	}
	return nil
}

var frozen = regexp.MustCompile(`^\.github/(workflows/|actions/|pipeproof\.yml$)|^\.gitlab-ci\.yml$`)

func sameJSON(ctx context.Context, tree *worktree.Tree, oldBlob, newBlob string) bool {
	var values [2]any
	for i, blob := range []string{oldBlob, newBlob} {
		data, err := tree.Git().Output(ctx, nil, "cat-file", "blob", blob)
		if err != nil || json.Unmarshal(data, &values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

// addsDependency reports whether a go.mod gains a direct requirement that it did not list.
func addsDependency(ctx context.Context, before, after *worktree.Tree) (bool, error) {
	changed, err := before.Git().ChangedFiles(ctx, before.Commit, after.Commit)
	if err != nil {
		return false, err
	}
	for _, name := range changed {
		if path.Base(name) != "go.mod" {
			continue
		}
		var required [2][]*modfile.Require
		for i, tree := range []*worktree.Tree{before, after} {
			data, err := tree.Git().Output(ctx, nil, "cat-file", "blob", tree.Commit+":"+name)
			if err != nil {
				return false, err
			}
			file, err := modfile.ParseLax(name, data, nil)
			if err != nil {
				return true, nil // what cannot be read waits for a maintainer
			}
			required[i] = file.Require
		}
		for _, now := range required[1] {
			if !now.Indirect && !slices.ContainsFunc(required[0], func(r *modfile.Require) bool { return r.Mod.Path == now.Mod.Path }) {
				return true, nil
			}
		}
	}
	return false, nil
}
