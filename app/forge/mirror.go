package forge

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// Mirror is the App's bare copy of a repository. No sandbox can write to it.
type Mirror struct{ hostgit.Repo }

// MergeBase returns where head left base, or base itself if they share nothing.
func (m Mirror) MergeBase(ctx context.Context, base, head string) (string, error) {
	common, err := m.Line(ctx, "merge-base", "--end-of-options", base, head)
	if err != nil {
		return m.Resolve(ctx, base)
	}
	return common, nil
}

// Between lists the commits in head's history that are not in base's.
func (m Mirror) Between(ctx context.Context, base, head string) ([]string, error) {
	out, err := m.Line(ctx, "rev-list", "--end-of-options", base+".."+head)
	return strings.Fields(out), err
}

// File returns at most limit bytes of a file at a commit, and whether it exists.
func (m Mirror) File(ctx context.Context, commit, path string, limit int) (content []byte, found bool, err error) {
	entry, err := m.Line(ctx, "ls-tree", "--end-of-options", commit, path)
	fields := strings.Fields(entry)
	if err != nil || len(fields) < 3 || fields[1] != "blob" {
		return nil, false, err
	}
	head := &firstBytes{limit: limit}
	cmd := m.Command(ctx, "cat-file", "blob", fields[2])
	cmd.Stdout = head
	if err := cmd.Run(); err != nil {
		return nil, false, fmt.Errorf("read %s: %w", path, err)
	}
	return head.kept, true, nil
}

type firstBytes struct {
	kept  []byte
	limit int
}

func (w *firstBytes) Write(p []byte) (int, error) {
	w.kept = append(w.kept, p[:min(len(p), w.limit-len(w.kept))]...)
	return len(p), nil
}

// Diff is the hunks of a change, by file, as GitHub shows them.
type Diff map[string][]*gitdiff.TextFragment

// Diff compares two commits, in the files that match the patterns.
func (m Mirror) Diff(ctx context.Context, base, head string, patterns ...string) (Diff, error) {
	out, err := m.Output(ctx, nil, append([]string{"diff-tree", "-p", "--find-renames", "--end-of-options", base, head, "--"}, patterns...)...)
	if err != nil {
		return nil, err
	}
	files, _, err := gitdiff.Parse(bytes.NewReader(out))
	diff := Diff{}
	for _, file := range files {
		diff[file.NewName] = file.TextFragments
	}
	return diff, err
}

// Changes reports whether a range of lines lies within one hunk, as a review
// comment must, and has a line that the change added.
func (d Diff) Changes(path string, first, last int) bool {
	return slices.ContainsFunc(d[path], func(hunk *gitdiff.TextFragment) bool {
		number, added := int(hunk.NewPosition), false
		if first < number {
			return false
		}
		for _, line := range hunk.Lines {
			if line.New() {
				if line.Op == gitdiff.OpAdd && first <= number && number <= last {
					added = true
				}
				number++
			}
		}
		return added && last < number
	})
}

// Change is a patch turned into git's terms.
type Change struct {
	// Tree is what the patch makes of Parent, whose tree is BaseTree.
	Parent, BaseTree, Tree string
	Files                  []ChangedFile
}

// Touches reports whether the change adds, edits or deletes a path.
func (c Change) Touches(path string) bool {
	return slices.ContainsFunc(c.Files, func(f ChangedFile) bool { return f.Path == path })
}

// ChangedFile is one path of a [Change]. Mode is the old one for a deleted file.
type ChangedFile struct {
	Path, Mode string
	Deleted    bool
	Content    []byte
}

const submoduleMode = "160000"

// Apply applies a patch to a commit, without a work tree. A patch that does not
// apply, or that changes nothing, is a [Refusal].
func (m Mirror) Apply(ctx context.Context, commit string, patch []byte) (Change, error) {
	scratch, err := os.MkdirTemp("", "pipeproof-index-")
	if err != nil {
		return Change{}, err
	}
	defer os.RemoveAll(scratch)
	git := hostgit.Repo{Dir: m.Dir, Env: []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}}
	change := Change{Parent: commit}
	if change.BaseTree, err = git.Line(ctx, "rev-parse", "--verify", "--end-of-options", commit+"^{tree}"); err != nil {
		return Change{}, err
	}
	if _, err := git.Line(ctx, "read-tree", change.BaseTree); err != nil {
		return Change{}, err
	}
	if _, err := git.Output(ctx, bytes.NewReader(patch), "apply", "--cached", "--whitespace=nowarn"); err != nil {
		if ctx.Err() != nil {
			return Change{}, err
		}
		return Change{}, Refusal("the patch does not apply: " + err.Error())
	}
	if change.Tree, err = git.Line(ctx, "write-tree"); err != nil {
		return Change{}, err
	}
	if change.Tree == change.BaseTree {
		return Change{}, Refusal("the patch changes nothing")
	}
	change.Files, err = m.changedFiles(ctx, change.BaseTree, change.Tree)
	return change, err
}

func (m Mirror) changedFiles(ctx context.Context, from, to string) ([]ChangedFile, error) {
	raw, err := m.Line(ctx, "diff-tree", "-r", "-z", "--no-renames", from, to)
	if err != nil {
		return nil, err
	}
	var files []ChangedFile
	// Each entry is ":oldmode newmode oldblob newblob status", then its path.
	for entry := range slices.Chunk(strings.Split(strings.TrimSuffix(raw, "\x00"), "\x00"), 2) {
		fields := strings.Fields(entry[0][1:])
		file := ChangedFile{Path: entry[1], Mode: fields[1], Deleted: fields[4] == "D"}
		switch {
		case fields[0] == submoduleMode || fields[1] == submoduleMode:
			return nil, Refusal("the patch changes the submodule " + file.Path)
		case file.Deleted:
			file.Mode = fields[0]
		default:
			if file.Content, err = m.Output(ctx, nil, "cat-file", "blob", fields[3]); err != nil {
				return nil, err
			}
		}
		files = append(files, file)
	}
	return files, nil
}

// Message returns a commit's message, up to the length that GitHub allows a pull request's body.
func (m Mirror) Message(ctx context.Context, commit string) (string, error) {
	const maxMessage = 65536
	message, err := m.Line(ctx, "log", "--max-count=1", "--format=%B", "--end-of-options", commit)
	return fmt.Sprintf("%.*s", maxMessage, strings.TrimSpace(message)), err
}
