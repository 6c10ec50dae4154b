package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A fixer is some commands that together may mend a failure.
type fixer struct {
	candidate
	commands []command
	// newFiles are the pathspecs of the files that it may add.
	newFiles []string
	// inPlace keeps what the job itself did to the files.
	inPlace bool
}

// fromFixers runs the ecosystem's own tools where the job stopped, the most exact first.
func (r *repairer) fromFixers(ctx context.Context) error {
	sources, err := openSources(ctx, r.red)
	if err != nil {
		return err
	}
	defer sources.Close()
	// The job's own changes can only be had before any other fixer has run.
	err = r.visit(ctx, r.red, false, func(l *lab) error {
		byJob := l.jobsChanges(ctx)
		for _, f := range slices.Concat(locking(l.attempt, sources), rewritingAll(l.attempt), otherLinters(l.attempt, sources), declaring(l.attempt, sources)) {
			if err := r.runFixer(ctx, l, f); err != nil {
				return err
			}
		}
		for _, tree := range byJob {
			if err := r.offerFiles(ctx, candidate{tree: tree, name: "the job's own generator", source: record.SourceFixer, kind: generates}); err != nil {
				return err
			}
		}
		for _, f := range slices.Concat(regenerating(l.attempt, sources), projectTasks(l.attempt, sources)) {
			if err := r.runFixer(ctx, l, f); err != nil {
				return err
			}
		}
		return nil
	})
	for _, more := range []func(context.Context, *sourceFiles) error{r.fixImports, r.fixMode, r.pinBack} {
		if err == nil {
			err = more(ctx, sources)
		}
	}
	return err
}

// jobsChanges returns the files as the job left them: the tracked ones, and where it asked git, the new ones too.
func (l *lab) jobsChanges(ctx context.Context) (trees []*worktree.Tree) {
	// A job with no clone has left no changes.
	if tracked, err := l.harvest(ctx); err == nil && (judgesTree(l.attempt) || !steady(l.failure.Category) && !l.failsInTests()) {
		trees = append(trees, tracked)
	}
	if judgesTree(l.attempt) {
		if all, err := l.harvest(ctx, "."); err == nil {
			trees = append(trees, all)
		}
	}
	return trees
}

func (r *repairer) runFixer(ctx context.Context, l *lab, f fixer) error {
	if !f.inPlace {
		l.reset(ctx)
	}
	f.tree, f.source = l.tree, record.SourceFixer
	var used []string
	for _, c := range f.commands {
		r.Workspace.Progress("running " + c.name)
		// A linter fails when it cannot mend everything, so only what it changed counts.
		_, err := c.call.Again(ctx, l.m, watch.Command{Argv: c.argv, Env: c.env, Timeout: r.Budget / templateShare})
		tree := f.tree
		if err == nil {
			tree, err = l.harvest(ctx, f.newFiles...)
		}
		if err != nil {
			r.setback = fmt.Sprintf("what %s changed could not be read: %v", c.name, err)
			return ctx.Err()
		}
		if tree.Commit != f.tree.Commit && !slices.Contains(used, c.name) {
			used = append(used, c.name)
		}
		f.tree = tree
	}
	f.name = strings.Join(used, ", ")
	return r.offerFiles(ctx, f.candidate)
}

// offerFiles offers a tool's work without what it did to frozen files, or to manifests on the side.
func (r *repairer) offerFiles(ctx context.Context, c candidate) error {
	changes, err := r.red.tree.Changes(ctx, c.tree)
	if err != nil {
		return err
	}
	var kept []worktree.Change
	for _, change := range changes {
		before, after, err := texts(ctx, r.red.tree, c.tree, change)
		if err != nil {
			return err
		}
		onTheSide := c.kind == changesDependencies && !isManifest(change.Name) && !isVendored(change.Name) ||
			c.kind == tidies && isManifest(change.Name) && !isSource(change.Name) && withoutLayout(before) != withoutLayout(after)
		if frozen(c.kind, change.Name, before, after) {
			r.setback = fmt.Sprintf("%s would change %s, which is frozen", c.name, change.Name)
		} else if !onTheSide {
			kept = append(kept, change)
		}
	}
	if len(kept) < len(changes) {
		if c.tree, err = r.red.tree.Changed(ctx, kept); err != nil {
			return err
		}
	}
	return r.offer(ctx, c)
}

// judgesTree reports whether the failed step asks git what has changed, as after a generator or a formatter.
func judgesTree(a *attempt) bool {
	return slices.ContainsFunc(a.stepCalls(a.FailedStep()), func(call *watch.Call) bool {
		return tool.Program(call.Argv[0]) == "git" && slices.ContainsFunc(call.Argv, func(arg string) bool {
			return arg == "status" || arg == "ls-files" || strings.HasPrefix(arg, "diff")
		})
	})
}

// relevantCalls are the failed step's calls, after those of earlier steps if it judges what they did.
func relevantCalls(a *attempt) []*watch.Call {
	earlier := judgesTree(a)
	return slices.DeleteFunc(slices.Clone(a.calls), func(c *watch.Call) bool { return c.Step > a.FailedStep() || c.Step < a.FailedStep() && !earlier })
}

// failsInTests reports whether the log itself shows tests that fail. No formatter mends those.
func (a *attempt) failsInTests() bool {
	return a.failure.Category == record.CategoryTest || a.failure.Category == record.CategorySnapshot || len(a.failure.Tests) > 0
}

// rewritingAll joins the rewriters of all the tools that the failed step called, in their order.
func rewritingAll(a *attempt) []fixer {
	f := fixer{candidate: candidate{kind: tidies, exact: true}}
	for _, call := range relevantCalls(a) {
		found, ok := rewriting(call, a.output())
		if ok && !slices.ContainsFunc(f.commands, func(c command) bool { return descends(call, c.call) }) {
			f.commands = append(f.commands, found)
		}
	}
	if len(f.commands) == 0 || a.failsInTests() {
		return nil
	}
	// A linter may also mend what only warns.
	f.exact, f.partial = !slices.ContainsFunc(f.commands, func(c command) bool { return c.name == "eslint" || c.name == "cargo clippy" }), true
	fixers := []fixer{f}
	if i := slices.IndexFunc(f.commands, func(c command) bool { return c.name == "ruff check" }); i >= 0 && strings.Contains(a.output(), "--unsafe-fixes") {
		unsafe := f.commands[i]
		unsafe.argv = append(slices.Clone(unsafe.argv), "--unsafe-fixes")
		fixers = append(fixers, fixer{candidate: candidate{kind: tidies, exact: true, caveat: unsafeCaveat}, commands: []command{unsafe}})
	}
	return fixers
}

const unsafeCaveat = "Ruff calls this fix unsafe, as it could change what the code does."

// lastCall returns the last call up to the failed step that passes a test, or nil.
func (a *attempt) lastCall(test func(program string, call *watch.Call) bool) *watch.Call {
	for _, call := range slices.Backward(a.calls) {
		if call.Step <= a.FailedStep() && test(tool.Program(call.Tool()[0]), call) {
			return call
		}
	}
	return nil
}
