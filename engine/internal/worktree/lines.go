package worktree

import (
	"bytes"
	"context"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// LineIn returns the number that a line of this tree has in another. A line that the other lacks keeps its number.
func (t *Tree) LineIn(ctx context.Context, other *Tree, name string, line int) (number int, found bool, err error) {
	diff, err := t.git.Output(ctx, nil, "diff", "--no-ext-diff", "--no-textconv", "--unified=0", t.Commit, other.Commit, "--", ":(literal)"+name)
	if err != nil {
		return 0, false, err
	}
	files, _, err := gitdiff.Parse(bytes.NewReader(diff))
	number = line
	for _, file := range files {
		for _, hunk := range file.TextFragments {
			// A hunk that only adds lines stands after the line that it names.
			switch first, count := int(hunk.OldPosition), int(hunk.OldLines); {
			case line >= first+max(1, count):
				number += int(hunk.NewLines) - count
			case line >= first && count > 0:
				return line, false, nil
			}
		}
	}
	return number, true, err
}
