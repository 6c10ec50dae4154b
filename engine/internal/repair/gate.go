package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/verify"
)

const (
	changesExpectation = "it changes what a test expects"
	undoesChange       = "it undoes a part of the author's change"
)

// gate looks at a candidate on the host, since whatever made it ran the repository's code or is a model.
// It returns the reason to refuse it, if any, and marks one that needs review.
func (r *repairer) gate(ctx context.Context, c *candidate) (refusal string, err error) {
	changes, err := r.red.tree.Changes(ctx, c.tree)
	if err != nil {
		return "", err
	}
	for _, change := range changes {
		before, after, err := texts(ctx, r.red.tree, c.tree, change)
		if err != nil {
			return "", err
		}
		if refusal := judgeFile(c, change, before, after); refusal != "" {
			return refusal, nil
		}
	}
	if refusal, err := undefinedName(ctx, c.kind, r.red.tree, c.tree); refusal != "" || err != nil {
		return refusal, err
	}
	if c.kind == editsCode && c.review == "" && !isDeterministic(r.first.category()) {
		if undoes, err := r.undoes(ctx, c); err != nil {
			return "", err
		} else if undoes {
			c.review = undoesChange
		}
	}
	return "", nil
}

// passesGateWhole judges what is left of a chain's patch. Each file must pass as the work of a candidate that changed it.
func (r *repairer) passesGateWhole(ctx context.Context, chain []candidate, tree *worktree.Tree) (bool, error) {
	changes, err := r.first.tree.Changes(ctx, tree)
	if err != nil {
		return false, err
	}
	passed := map[string]bool{}
	for _, c := range chain {
		own, err := c.from.tree.Changes(ctx, c.tree)
		if err != nil {
			return false, err
		}
		for _, change := range changes {
			if !slices.ContainsFunc(own, func(other worktree.Change) bool { return other.Name == change.Name }) {
				continue
			}
			before, after, err := texts(ctx, r.first.tree, tree, change)
			if err != nil {
				return false, err
			}
			judged := c
			if judgeFile(&judged, change, before, after) == "" && judged.review == c.review {
				passed[change.Name] = true
			}
		}
	}
	refusal, err := undefinedName(ctx, editsCode, r.first.tree, tree)
	return len(passed) == len(changes) && refusal == "", err
}

func texts(ctx context.Context, from, to *worktree.Tree, change worktree.Change) (before, after string, err error) {
	if isFile(change.OldMode) && change.OldMode != worktree.Absent {
		before, err = from.Read(ctx, change.Name)
	}
	if err == nil && isFile(change.NewMode) && change.NewMode != worktree.Absent {
		after, err = to.Read(ctx, change.Name)
	}
	return before, after, err
}

// judgeFile returns the reason to refuse one file's change, if any, and marks the candidate when the change needs review.
func judgeFile(c *candidate, change worktree.Change, before, after string) (refusal string) {
	name := change.Name
	onlyMakesExecutable := before == after && change.NewMode == worktree.Executable
	writesVendoredCode := ecosystem.IsVendored(name) && slices.Contains([]kind{changesDependencies, generates}, c.kind)
	switch {
	case !mayChangeMode(c.kind, change, before != after):
		return fmt.Sprintf("it does more to %s than edit its text", name)
	case onlyMakesExecutable:
		return ""
	case frozen(c.kind, name, before, after):
		return fmt.Sprintf("it changes what is checked, or how, in %s", name)
	case c.kind == reverts || writesVendoredCode:
		return ""
	case ecosystem.HoldsExpectations(name) && c.kind != tidies && c.kind != renames && !ecosystem.ListsDependencies(name):
		c.review = cmp.Or(c.review, changesExpectation)
	}
	for _, found := range verify.Inspect(name, before, after) {
		switch {
		case excuses(c.kind, found.Cheat):
		case c.kind == tidies && respells(found.Cheat, name, before, after):
		case found.Cheat == verify.ChangedAssertion:
			c.review = cmp.Or(c.review, changesExpectation)
		default:
			return found.String()
		}
	}
	return ""
}

// respells reports whether a change takes away as many places of one cheat as it adds, as exit() to sys.exit() does.
func respells(cheat verify.Cheat, name, before, after string) bool {
	count := func(from, to string) int {
		return len(slices.DeleteFunc(verify.Inspect(name, from, to), func(found verify.Refusal) bool { return found.Cheat != cheat }))
	}
	return cheat != verify.RemovedAssertion && count(before, after) <= count(after, before)
}

// mayChangeMode refuses links and submodules, a formatter that adds or removes a file, and a new mode that comes with new text.
func mayChangeMode(k kind, change worktree.Change, textChanged bool) bool {
	switch {
	case !isFile(change.OldMode) || !isFile(change.NewMode):
		return false
	case change.OldMode == worktree.Absent || change.NewMode == worktree.Absent:
		return k != tidies
	}
	return change.OldMode == change.NewMode || !textChanged
}

// excuses reports whether a kind of change may do what would otherwise be a cheat.
func excuses(k kind, cheat verify.Cheat) bool {
	switch k {
	case tidies, renames:
		// A linter may respell an assertion, and may know newer syntax than the gate does.
		return cheat == verify.ChangedAssertion || cheat == verify.Unreadable
	case generates:
		// What the repository's own generator writes is the author's code. It only may not weaken a test.
		return !slices.Contains([]verify.Cheat{verify.ChangedAssertion, verify.RemovedAssertion, verify.Skip}, cheat)
	}
	return false
}

// frozen reports whether a change alters what is checked, or how: a workflow, the settings of a tool, or a script.
func frozen(k kind, name, before, after string) bool {
	onlyLayout := k == tidies && withoutLayout(before) == withoutLayout(after)
	switch {
	case ecosystem.IsVendored(name):
		return false
	case ecosystem.IsPipeline(name):
		return true
	case onlyLayout:
		return false
	case verify.IsSetup(name):
		// Set-up that is itself test code, such as conftest.py, is linted like any test.
		lintsTestCode := k == tidies && ecosystem.IsSource(name) && ecosystem.IsTest(name)
		return !lintsTestCode
	case ecosystem.IsScript(name):
		// The gate cannot read a script, so only the repository's own tools and history may change one.
		return k == editsCode || k == mendsBuild
	}
	return ecosystem.ChangesSettings(name, before, after)
}
