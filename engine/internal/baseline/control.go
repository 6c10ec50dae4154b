package baseline

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A Control is one leg's run with no fault, and all that was seen of it.
type Control struct {
	*runner.Result
	*testcount.Watcher
	// Checks are the calls that check code, each the innermost that does the work.
	Checks []Check
	Reads  []runner.Read
	// Reports say which tests it ran, and Results joins them. [Control.Keep] sets both.
	Reports []testcount.Report
	Results []record.TestResult

	workspace *runner.Workspace
	// starts are those under which it runs, or a leg that it stands for.
	starts []Start
}

// Count asks a green control's test runners what they ran.
func (b *Baseline) Count(ctx context.Context, c *Control) ([]testcount.Report, error) {
	if !c.Green() || len(c.Calls) == 0 {
		return nil, nil
	}
	return c.Count(ctx, b.Workspace, c.Result, c.Calls, b.Tests())
}

// Tests are the checks that run tests.
func (c *Control) Tests() []Check {
	return slices.DeleteFunc(slices.Clone(c.Checks), func(check Check) bool { return check.Kind != ecosystem.Test })
}

// TestSteps lists the steps that run tests, in order.
func (c *Control) TestSteps() (steps []int) {
	for _, test := range c.Tests() {
		steps = append(steps, test.Step)
	}
	return slices.Compact(steps)
}

// Keep takes the reports of [Baseline.Count]. A test that several of them hold has its weightiest outcome.
func (c *Control) Keep(reports []testcount.Report) {
	c.Reports = reports
	places, stops := map[[2]string]int{}, map[string]bool{}
	for _, report := range reports {
		for _, test := range report.Results {
			if _, known := stops[test.File]; !known {
				stops[test.File] = c.Stops(test.File)
			}
			test.Counts = test.Outcome != record.TestSkipped && stops[test.File]
			i, known := places[[2]string{test.File, test.Name}]
			switch {
			case !known:
				places[[2]string{test.File, test.Name}], c.Results = len(c.Results), append(c.Results, test)
			case c.Results[i].Outcome == record.TestSkipped, test.Outcome == record.TestFailed:
				c.Results[i] = test
			}
		}
	}
}

// Stops reports whether a pull request that changes one file must pass this leg.
func (c *Control) Stops(file string) bool {
	return !c.Leg.MayFail && slices.ContainsFunc(c.starts, func(s Start) bool { return s.Stops(file) })
}

// SawEveryRead reports whether Opened holds every file of the repository that the job's programs read.
func (c *Control) SawEveryRead() bool {
	// With no file opened at all, the checkout may be in another folder.
	return c.Missed == "" && len(c.Opened) > 0 && !slices.ContainsFunc(c.Calls, c.copiesFromGit)
}

// copiesFromGit holds for a call that takes the project's files from git's objects, and so opens none of them.
func (c *Control) copiesFromGit(call *watch.Call) bool {
	if ecosystem.Program(call.Argv[0]) != "git" {
		return false
	}
	isProject := func(arg string) bool {
		return arg == "." || strings.TrimSuffix(strings.TrimPrefix(arg, "file://"), "/") == c.workspace.Dir()
	}
	clonesProject := slices.Contains(call.Argv, "clone") && slices.ContainsFunc(call.Argv, isProject)
	return clonesProject || ecosystem.Words("archive worktree checkout-index").AnyIn(call.Argv)
}

// firstToOpen returns the first step that opened one of some files for more than to lint it, or -1. Any step with tests may find a new file.
func (c *Control) firstToOpen(files map[string]string) int {
	var steps []int
	for name := range files {
		steps = append(steps, c.Opened[name]...)
		if _, err := fs.Stat(c.workspace.Files, name); err != nil {
			steps = slices.Concat(steps, c.Listed[path.Dir(name)], c.TestSteps())
		}
	}
	slices.Sort(steps)
	for _, step := range slices.Compact(steps) {
		if !c.onlyLints(step) {
			return step
		}
	}
	return -1
}

// onlyLints holds for a step that started nothing but linters and their launchers. They are not heeded, so it need not run again.
func (c *Control) onlyLints(step int) bool {
	linters := slices.DeleteFunc(slices.Clone(c.Checks), func(check Check) bool {
		// A type checker may also be the compiler, as tsc is.
		return check.Step != step || check.Kind != ecosystem.Lint && check.Kind != ecosystem.Format
	})
	return len(linters) > 0 && !slices.ContainsFunc(c.Calls, func(call *watch.Call) bool {
		return call.Step == step && !slices.ContainsFunc(linters, func(linter Check) bool {
			return call == linter.Call || call.DescendsFrom(linter.Call) || linter.DescendsFrom(call)
		})
	})
}

// linters are the calls that are not heeded when a fault is put in. A real defect would pass them.
func (c *Control) linters() (calls []*watch.Call) {
	for _, check := range c.Checks {
		if check.IsStatic() && check.Code <= 0 {
			calls = append(calls, check.Call)
		}
	}
	return calls
}

// RunChanged runs the leg again as if the commit had other texts in some files. It starts from the
// snapshot before the first step that read one of them. A job that read none is not run at all.
func (c *Control) RunChanged(ctx context.Context, files map[string]string, watcher *watch.Watcher, more runner.Hooks) (*runner.Result, error) {
	watcher.Forgive = c.linters()
	hooks := runner.Join(watcher.Hooks(), more)
	if !c.SawEveryRead() {
		tree, err := c.workspace.Tree.With(ctx, files)
		if err != nil {
			return nil, err
		}
		return c.workspace.Run(ctx, c.Leg, runner.Options{Tree: tree, Hooks: hooks, Patience: c.patience()})
	}
	first := c.firstToOpen(files)
	if first < 0 {
		return c.Result, nil
	}
	write := runner.Hooks{Before: func(ctx context.Context, m *runner.Machine, step int) error {
		if step == first {
			Commit(ctx, m, files)
		}
		return context.Cause(ctx)
	}}
	return c.workspace.Resume(ctx, c.Result, first, runner.Options{Hooks: runner.Join(write, hooks), Patience: c.patience()})
}

// patience bounds the steps that ran, since a defect may make one endless.
func (c *Control) patience() map[int]time.Duration {
	limits := map[int]time.Duration{}
	for i, step := range c.Steps {
		if step.Conclusion == record.JobSuccess {
			limits[i] = 10*step.Duration + 30*time.Second
		}
	}
	return limits
}

// GitCommit is the start of a command that commits in a job's checkout.
const GitCommit = "git -c user.name=Pipeproof -c user.email=pipeproof@localhost -c core.hooksPath=/dev/null commit --quiet --message=Change"

// Commit changes files as a pull request would have, so that `git diff` does not show them.
func Commit(ctx context.Context, m *runner.Machine, files map[string]string) {
	const write = `if ! test -f "$1" && git cat-file -e "HEAD:./$1"; then exit 1; fi; mkdir -p "$(dirname "$1")"; cat >"$1"`
	var names []string
	for name, text := range files {
		// A file that the checkout left out is none of the job's business.
		if _, err := m.Shell(ctx, strings.NewReader(text), write, name); err == nil {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		_, _ = m.Shell(ctx, nil, `git add -- "$@"; `+GitCommit+` -- "$@"`, names...) // a job that has removed .git cannot run `git diff` either
	}
}
