package attack

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// A change is what lies between the base and the commit under attack.
type change struct {
	base *hostgit.Tree
	head fs.FS
	// files are those that differ, with both names of one that was moved.
	files        []string
	isChanged    map[string]bool
	lines        []changedLine
	removedLines map[string]bool
	workflows    func() []*pipeline.Workflow
	// before returns what the base had in a file, or "".
	before func(name string) string
}

// A changedLine is one that was added, or one that was removed. Its number is in the head's file.
type changedLine struct {
	file, text string
	number     int
	removed    bool
}

// openChange does nothing without a base.
func (c *campaign) openChange(ctx context.Context) (err error) {
	if c.Base != nil {
		c.run.Plan.BaseCommit = c.Base.Commit
		c.change, err = readChange(ctx, c.Workspace, c.Base)
	}
	return err
}

func readChange(ctx context.Context, w *runner.Workspace, base *record.Run) (*change, error) {
	tree, err := w.Tree.At(ctx, base.Commit)
	if err != nil {
		return nil, err
	}
	diff, err := tree.Diff(ctx, w.Tree)
	if err != nil {
		return nil, err
	}
	files, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err != nil {
		return nil, err
	}
	c := &change{head: w.Files}
	for _, file := range files {
		c.files = append(c.files, filter(slices.Compact([]string{file.OldName, file.NewName}), func(name string) bool { return name != "" })...)
		c.lines = append(c.lines, linesOf(file)...)
	}
	c.isChanged, c.removedLines = map[string]bool{}, map[string]bool{}
	for _, name := range c.files {
		c.isChanged[name] = true
	}
	for _, line := range filter(c.lines, func(line changedLine) bool { return line.removed }) {
		c.removedLines[strings.TrimSpace(line.text)] = true
	}
	c.workflows = sync.OnceValue(func() []*pipeline.Workflow { return pipeline.Load(c.base).Workflows })
	c.base, err = tree.Git().Tree(context.WithoutCancel(ctx), tree.Commit)
	c.before = remembered(c.base)
	return c, err
}

func linesOf(file *gitdiff.File) (lines []changedLine) {
	for _, fragment := range file.TextFragments {
		number := int(fragment.NewPosition)
		for _, line := range fragment.Lines {
			switch line.Op {
			case gitdiff.OpAdd:
				lines = append(lines, changedLine{file.NewName, line.Line, number, false})
			case gitdiff.OpDelete:
				lines = append(lines, changedLine{file.NewName, line.Line, min(number, int(fragment.NewPosition+fragment.NewLines)-1), true})
				continue
			}
			number++
		}
	}
	return lines
}

func (c *change) close() {
	if c != nil {
		_ = c.base.Close() // it was only read
	}
}

// touches reports whether a file differs, or any in a folder.
func (c *change) touches(name string) bool {
	return c.isChanged[name] || slices.ContainsFunc(c.files, func(file string) bool { return strings.HasPrefix(file, name+"/") })
}

// onlyMoves reports whether an added line is one that the change removes elsewhere, or only indents.
func (c *change) onlyMoves(added changedLine) bool {
	return c.removedLines[strings.TrimSpace(added.text)]
}

// keeps reports whether the head still has a file.
func (c *change) keeps(name string) bool {
	_, err := fs.Stat(c.head, name)
	return err == nil
}

// workflow returns one of the base's, or nil.
func (c *change) workflow(name string) *pipeline.Workflow {
	for _, workflow := range c.workflows() {
		if workflow.File.Path == name {
			return workflow
		}
	}
	return nil
}

// keepsJob reports whether the base has a job just as it is now.
func (c *change) keepsJob(job *pipeline.Job) bool {
	if !c.touches(job.File.Path) {
		return true
	}
	workflow := c.workflow(job.File.Path)
	return workflow != nil && workflow.Job(job.ID) != nil && fmt.Sprint(workflow.Job(job.ID).Node.Any()) == fmt.Sprint(job.Node.Any())
}
