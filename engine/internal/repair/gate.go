package repair

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/verify"
)

const (
	changesExpectation = "it changes what a test expects"
	undoesChange       = "it undoes a part of the author's change"
)

var expectation = lazy.Regexp(`(?i)(?:^|[/._-])(?:expected|expect|golden|snapshots?|snap|approved|baselines?|fixtures?)(?:$|[/._-])|\.(?:out|stdout|stderr|ambr)$`)

// holdsExpectations reports whether a file says what the code should do.
func holdsExpectations(name string) bool {
	return verify.IsTest(name) || !isSource(name) && expectation().MatchString(name)
}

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
	if c.kind == editsCode && c.review == "" && !steady(r.first.category()) {
		if undoes, err := r.undoes(ctx, c); err != nil {
			return "", err
		} else if undoes {
			c.review = undoesChange
		}
	}
	return "", nil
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

func judgeFile(c *candidate, change worktree.Change, before, after string) (refusal string) {
	name := change.Name
	addsOrRemoves := change.OldMode == worktree.Absent || change.NewMode == worktree.Absent
	switch {
	case !isFile(change.OldMode) || !isFile(change.NewMode) || addsOrRemoves && c.kind == tidies ||
		change.OldMode != change.NewMode && !addsOrRemoves && before != after:
		return fmt.Sprintf("it does more to %s than edit its text", name)
	case before == after && change.NewMode == worktree.Executable:
		return ""
	case frozen(c.kind, name, before, after):
		return fmt.Sprintf("it changes what is checked, or how, in %s", name)
	case c.kind == reverts || isVendored(name) && (c.kind == changesDependencies || c.kind == generates):
		return ""
	case holdsExpectations(name) && c.kind != tidies && !isManifest(name):
		c.review = cmp.Or(c.review, changesExpectation)
	}
	for _, found := range verify.Inspect(name, before, after) {
		switch cheat := found.Cheat; {
		case c.kind == tidies && (cheat == verify.ChangedAssertion || cheat == verify.Unreadable):
		case cheat == verify.ChangedAssertion:
			c.review = cmp.Or(c.review, changesExpectation)
		// What the repository's own generator writes is the author's code, whatever it does.
		case c.kind == generates && cheat != verify.RemovedAssertion && cheat != verify.Skip:
		default:
			return found.String()
		}
	}
	return ""
}

func isVendored(name string) bool { return strings.Contains("/"+name, "/vendor/") }

// frozen reports whether a change alters a workflow, the set-up of tests or a linter's settings.
func frozen(k kind, name, before, after string) bool {
	onlyLayout := k == tidies && withoutLayout(before) == withoutLayout(after)
	switch {
	case isVendored(name):
		return false
	case strings.HasPrefix(name, ".github/workflows/") || strings.HasPrefix(name, ".github/actions/") || name == ".github/pipeproof.yml" || name == ".gitlab-ci.yml":
		return true
	case verify.IsSetup(name):
		return !onlyLayout && (k != tidies || path.Base(name) != "conftest.py")
	default:
		return !onlyLayout && changesSettings(name, before, after)
	}
}
