package repair

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
)

// A hunk is the least that can be taken from a patch: some lines of a file, or all of its change.
type hunk struct {
	worktree.Change
	whole bool
	// at is the index of its first line in the old text, and newAt in the new.
	at, newAt      int
	removed, added []string
}

// hunksBetween cuts the difference between two trees. A lockfile's lines only make sense together.
func hunksBetween(ctx context.Context, from, to *worktree.Tree) (hunks []hunk, err error) {
	changes, err := from.Changes(ctx, to)
	if err != nil {
		return nil, err
	}
	diff, err := from.Git().Output(ctx, nil, "diff-tree", "-r", "--patch", "--unified=0", "--no-renames", from.Commit, to.Commit)
	if err != nil {
		return nil, err
	}
	files, _, _ := gitdiff.Parse(bytes.NewReader(diff)) // a file that it cannot read is taken whole
	fragments := map[string][]*gitdiff.TextFragment{}
	for _, file := range files {
		fragments[file.NewName] = file.TextFragments
	}
	for _, change := range changes {
		if change.OldMode != change.NewMode || !isFile(change.NewMode) || ecosystem.ListsDependencies(change.Name) || len(fragments[change.Name]) == 0 {
			hunks = append(hunks, hunk{Change: change, whole: true})
			continue
		}
		for _, fragment := range fragments[change.Name] {
			// With no lines on one side, git gives the line before the gap.
			h := hunk{Change: change, at: int(fragment.OldPosition - min(fragment.OldLines, 1)), newAt: int(fragment.NewPosition - min(fragment.NewLines, 1))}
			for _, line := range fragment.Lines {
				if line.Op == gitdiff.OpDelete {
					h.removed = append(h.removed, line.Line)
				} else {
					h.added = append(h.added, line.Line)
				}
			}
			hunks = append(hunks, h)
		}
	}
	return hunks, nil
}

// withHunks applies some of the hunks that start from a tree, which must be in their order.
func withHunks(ctx context.Context, tree *worktree.Tree, hunks []hunk) (*worktree.Tree, error) {
	var whole []worktree.Change
	texts := map[string]string{}
	for _, h := range slices.Backward(hunks) {
		if h.whole {
			whole = append(whole, h.Change)
			continue
		}
		text, read := texts[h.Name]
		if !read {
			var err error
			if text, err = tree.Read(ctx, h.Name); err != nil {
				return nil, err
			}
		}
		texts[h.Name] = h.applyTo(text)
	}
	tree, err := tree.Changed(ctx, whole)
	if err != nil {
		return nil, err
	}
	return tree.With(ctx, texts)
}

func (h hunk) applyTo(text string) string {
	return strings.Join(slices.Replace(strings.SplitAfter(text, "\n"), h.at, h.at+len(h.removed), h.added...), "")
}

// restores reports whether a patch's hunk puts back lines that the author's hunks replaced, or just drops lines that they added.
func restores(patch hunk, authors []hunk) bool {
	within := func(lines, others []string) bool {
		return !slices.ContainsFunc(lines, func(line string) bool {
			return !slices.ContainsFunc(others, func(other string) bool { return withoutLayout(other) == withoutLayout(line) })
		})
	}
	return slices.ContainsFunc(authors, func(author hunk) bool {
		touches := author.newAt <= patch.at+len(patch.removed) && patch.at <= author.newAt+len(author.added)
		return author.Name == patch.Name && !author.whole && !patch.whole && touches &&
			within(patch.added, author.removed) && within(patch.removed, author.added)
	})
}

// withoutLayout drops what formatters change.
func withoutLayout(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \t\r\n'\",;()", r) {
			return -1
		}
		return r
	}, text)
}
