package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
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
	err = r.atFailure(ctx, r.red, online, func(job *pausedJob) error {
		byJob := job.jobsChanges(ctx)
		for _, f := range slices.Concat(locking(job.attempt, sources), rewritingAll(job.attempt), pythonLinters(job.attempt, sources), declaring(job.attempt, sources)) {
			if err := r.runFixer(ctx, job, f); err != nil {
				return err
			}
		}
		for _, tree := range byJob {
			if err := r.offerJobsChanges(ctx, tree); err != nil {
				return err
			}
		}
		for _, f := range slices.Concat(regenerating(job.attempt, sources), projectTasks(job.attempt, sources)) {
			if err := r.runFixer(ctx, job, f); err != nil {
				return err
			}
		}
		return nil
	})
	for _, more := range []func(context.Context, *sourceFiles) error{r.fixImports, r.fixMode} {
		if err == nil {
			err = more(ctx, sources)
		}
	}
	return err
}

// offerJobsChanges offers what the job did to its own files. pre-commit's hooks fail because they have tidied some.
func (r *repairer) offerJobsChanges(ctx context.Context, tree *worktree.Tree) error {
	c := candidate{tree: tree, name: "the job's own generator", source: record.SourceFixer, kind: generates}
	changes, err := r.red.tree.Changes(ctx, tree)
	if err != nil {
		return err
	}
	onlyEdits := !slices.ContainsFunc(changes, func(c worktree.Change) bool { return c.OldMode != c.NewMode })
	if onlyEdits && strings.Contains(r.red.output(), "files were modified by this hook") {
		c.name, c.kind, c.exact = "pre-commit's hooks", tidies, true
	}
	return r.offerFiles(ctx, c)
}

// jobsChanges returns the files as the job left them: the tracked ones, and where it asked git, the new ones too.
func (job *pausedJob) jobsChanges(ctx context.Context) (trees []*worktree.Tree) {
	// A failure that is neither a test's nor a tool's may be a home-made comparison with generated files.
	hasUnknownCause := !isDeterministic(job.failure.Category) && !job.failsInTests()
	mayHaveGenerated := judgesTree(job.attempt) || hasUnknownCause
	// An error means that the job has no clone, and so has changed no tracked file.
	if tracked, err := job.collect(ctx); err == nil && mayHaveGenerated {
		trees = append(trees, tracked)
	}
	if judgesTree(job.attempt) {
		if all, err := job.collect(ctx, "."); err == nil {
			trees = append(trees, all)
		}
	}
	return trees
}

func (r *repairer) runFixer(ctx context.Context, job *pausedJob, f fixer) error {
	if !f.inPlace {
		job.reset(ctx)
	}
	f.tree, f.source = job.tree, record.SourceFixer
	var used []string
	for _, c := range f.commands {
		r.Workspace.Progress("running " + c.name)
		// A linter fails when it cannot mend everything, so only what it changed counts.
		_, err := c.call.Again(ctx, job.m, watch.Command{Argv: c.argv, Env: c.env, Timeout: r.share(templateShare)})
		tree := f.tree
		if err == nil {
			tree, err = job.collect(ctx, f.newFiles...)
		}
		if err != nil {
			r.lastRejection = fmt.Sprintf("what %s changed could not be read: %v", c.name, err)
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

// offerFiles offers a tool's work without its side effects, and without what it did to frozen files.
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
		if frozen(c.kind, change.Name, before, after) {
			r.lastRejection = fmt.Sprintf("%s would change %s, which is frozen", c.name, change.Name)
		} else if !isSideEffect(c.kind, change.Name, before, after) {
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

// isSideEffect holds for a change that a tool made beside its task, such as a linter's launcher that updates a lockfile.
func isSideEffect(k kind, name, before, after string) bool {
	switch k {
	case changesDependencies:
		return !ecosystem.ListsDependencies(name) && !ecosystem.IsVendored(name)
	case tidies:
		return ecosystem.ListsDependencies(name) && !ecosystem.IsSource(name) && withoutLayout(before) != withoutLayout(after)
	}
	return false
}

// judgesTree reports whether the failed step asks git what has changed, as after a generator or a formatter.
func judgesTree(a *attempt) bool {
	return slices.ContainsFunc(a.stepCalls(a.FailedStep()), func(call *watch.Call) bool {
		return ecosystem.Program(call.Argv[0]) == "git" && slices.ContainsFunc(call.Argv, func(arg string) bool {
			return arg == "status" || arg == "ls-files" || strings.HasPrefix(arg, "diff")
		})
	})
}

// relevantCalls are the failed step's calls. If that step asks git what has changed, those of the steps before it count too.
func relevantCalls(a *attempt) []*watch.Call {
	first, last := a.FailedStep(), a.FailedStep()
	if judgesTree(a) {
		first = 0
	}
	return slices.DeleteFunc(slices.Clone(a.calls), func(c *watch.Call) bool { return c.Step < first || c.Step > last })
}

// failsInTests reports whether the log itself shows tests that fail. No formatter mends those.
func (a *attempt) failsInTests() bool {
	return a.failure.Category == record.CategoryTest || a.failure.Category == record.CategorySnapshot || len(a.failure.Tests) > 0
}

// lastCall returns the last call up to the failed step that passes a test, or nil.
func (a *attempt) lastCall(test func(program string, call *watch.Call) bool) *watch.Call {
	for _, call := range slices.Backward(a.calls) {
		if call.Step <= a.FailedStep() && test(call.Program(), call) {
			return call
		}
	}
	return nil
}
