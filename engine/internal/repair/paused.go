package repair

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/sandbox"
)

// scratch is the sandbox's folder for the repair's own files.
const scratch = sandbox.Temp + "/.pipeproof-repair"

// A pausedJob is a sandbox as a failed step left it, with the tools that the job installed.
// What is seen there guides the search, and is never evidence.
type pausedJob struct {
	*attempt
	m *runner.Machine
}

// network says whether a sandbox may download what has not been recorded.
type network bool

const (
	online  network = true
	offline network = false
)

// errWorkDone ends the job whose sandbox was borrowed.
var errWorkDone = errors.New("the work in the paused job is done")

// atFailure runs work in the sandbox that a failed step left. If that was not kept, the step is run again, and must fail again for work to be called.
func (r *repairer) atFailure(ctx context.Context, a *attempt, access network, work func(*pausedJob) error) error {
	return r.visitFailure(ctx, a, runner.Options{Offline: access == offline || isUntrusted(r.chain)}, work)
}

func (r *repairer) visitFailure(ctx context.Context, a *attempt, options runner.Options, work func(*pausedJob) error) error {
	kept, err := r.Workspace.Visit(ctx, a.Result, options, func(m *runner.Machine) error { return work(&pausedJob{a, m}) })
	if kept {
		return err
	}
	pause := runner.Hooks{After: func(_ context.Context, m *runner.Machine, step int, outcome *runner.StepResult) error {
		if step != a.FailedStep() {
			return nil
		}
		if outcome.Failed {
			if err := work(&pausedJob{a, m}); err != nil {
				return err
			}
		}
		return errWorkDone
	}}
	options.Tree, options.Hooks = a.tree, pause
	_, err = r.Workspace.Resume(ctx, a.Result, a.FailedStep(), options)
	if errors.Is(err, errWorkDone) {
		return nil
	}
	return err
}

// writeScript also removes Python's compiled copy, which is reused if the new file has the same size and second.
const writeScript = `cd "$1"; mkdir -p "$(dirname "$2")"; rm -f "$2" "$(dirname "$2")/__pycache__/$(basename "$2" .py)".*.pyc; cat >"$2"; chmod "$3" "$2"`

func (job *pausedJob) write(ctx context.Context, name, text, mode string) error {
	_, err := job.m.Shell(ctx, strings.NewReader(text), writeScript, job.root, "./"+name, mode[3:])
	return err
}

// showAsCommitted undoes what attributes such as eol=crlf did to some files at checkout,
// since an edit counts its bytes in the text that git stores.
func (job *pausedJob) showAsCommitted(ctx context.Context, sources *sourceFiles, files []string) error {
	if !slices.ContainsFunc(sources.names, func(name string) bool { return path.Base(name) == ".gitattributes" }) {
		return nil
	}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		if err := job.write(ctx, file, sources.read(file), sources.mode(file)); err != nil {
			return err
		}
	}
	return nil
}

// switchTo changes the sandbox's files as a commit would have, so that `git diff` shows nothing.
func (job *pausedJob) switchTo(ctx context.Context, tree *worktree.Tree, changes []worktree.Change) error {
	args := []string{job.root}
	for _, c := range changes {
		var err error
		args = append(args, c.Name)
		if c.NewMode == worktree.Absent {
			_, err = job.m.Shell(ctx, nil, `rm -f "$1"`, path.Join(job.root, c.Name))
		} else if text, unread := tree.Read(ctx, c.Name); unread == nil {
			err = job.write(ctx, c.Name, text, c.NewMode)
		}
		if err != nil {
			return err
		}
	}
	// A job with no clone cannot ask git either.
	_, _ = job.m.Shell(ctx, nil, `cd "$1"; shift; git update-index --add --remove -- "$@"
git -c user.name=Pipeproof -c user.email=pipeproof@localhost -c core.hooksPath=/dev/null commit --quiet --message=Change
for name; do # as a checkout would write it
  if git check-attr eol ident working-tree-encoding -- "$name" | grep -qv ': unspecified$'; then rm -f "$name"; git checkout-index --index -- "$name" || :; fi
done`, args...)
	return ctx.Err()
}

// maxSwitched is the number of files beyond which a new checkout is quicker.
const maxSwitched = 30

// trial runs a job on another tree, from the first step that the difference could affect.
func (r *repairer) trial(ctx context.Context, a *attempt, options runner.Options) (*attempt, error) {
	changes, err := a.tree.Changes(ctx, options.Tree)
	if err != nil {
		return nil, err
	}
	from := a.firstBuild()
	if len(changes) > maxSwitched || slices.ContainsFunc(changes, func(c worktree.Change) bool { return ecosystem.ListsDependencies(c.Name) || !isFile(c.NewMode) }) {
		from = 0
	}
	// A job that starts from its beginning checks out the other tree by itself.
	atFirstStep := true
	options.Hooks.Before = func(ctx context.Context, m *runner.Machine, step int) error {
		hasOldFiles := atFirstStep && step > 0 && len(changes) > 0
		atFirstStep = false
		if hasOldFiles {
			return (&pausedJob{a, m}).switchTo(ctx, options.Tree, changes)
		}
		return nil
	}
	result, err := r.Workspace.Resume(ctx, a.Result, from, options)
	if err != nil {
		return nil, err
	}
	return r.newAttempt(result, options.Tree, nil), nil
}

// build returns the first call whose work on the sources the failed step's tests may use, or nil.
func (a *attempt) build() *watch.Call {
	tests := testCallOf(a)
	for _, call := range a.calls {
		reachedTests := tests != nil && call == tests.Call
		if call.Step > a.FailedStep() || reachedTests {
			break
		}
		check, _ := call.Check()
		builds := check.Kind == ecosystem.Build || ecosystem.InstallsOwnCode(call.Tool())
		if builds && !tests.buildsAgain(call) {
			return call
		}
	}
	return nil
}

// buildsAgain reports whether running the tests repeats a call's work, as `go test` does that of `go build`.
func (c *testCall) buildsAgain(call *watch.Call) bool {
	if c == nil {
		return false
	}
	builder := ecosystem.ToolOf(call.Tool())
	sameBuildTool := builder == ecosystem.ToolOf(c.Tool()) && builder.Takes != ecosystem.ScriptFile
	return sameBuildTool || c.DescendsFrom(call)
}

// firstBuild is the first step that a change to the sources could affect.
func (a *attempt) firstBuild() int {
	if call := a.build(); call != nil {
		return call.Step
	}
	return a.FailedStep()
}

func isFile(mode string) bool {
	return mode == worktree.Regular || mode == worktree.Executable || mode == worktree.Absent
}

// collectScript takes the root and a commit, and then the arguments with which git lists the new files to keep.
const collectScript = `cd "$1"; since=$2; shift 2
git ls-files -z --others --exclude-standard "$@" | head -zn 2000 | xargs -0r git --literal-pathspecs add --intent-to-add --
git diff --binary --no-color --no-ext-diff --no-textconv --no-renames --src-prefix=a/ --dst-prefix=b/ "$since" -- | head -c 16777216`

// collect returns the sandbox's files as a tree: tracked ones, and new ones that match a pathspec.
func (job *pausedJob) collect(ctx context.Context, newFiles ...string) (*worktree.Tree, error) {
	return job.collectSince(ctx, "HEAD", newFiles...)
}

func (job *pausedJob) collectSince(ctx context.Context, commit string, newFiles ...string) (*worktree.Tree, error) {
	args := []string{job.root, commit}
	for _, folder := range ecosystem.OutputFolders() {
		args = append(args, "--exclude="+folder+"/")
	}
	// With no pathspec git would list every file, so the first is one that matches none.
	args = slices.Concat(args, []string{"--", ".git"}, newFiles)
	patch, err := job.m.Shell(ctx, nil, collectScript, args...)
	if err != nil || patch == "" {
		return job.tree, err
	}
	tree, err := job.tree.Apply(ctx, patch)
	if err != nil {
		return job.tree, fmt.Errorf("its changes do not apply: %w", err)
	}
	return tree, nil
}

// reset takes back what the job or a fixer did to tracked files.
func (job *pausedJob) reset(ctx context.Context) {
	_, _ = job.m.Shell(ctx, nil, `cd "$1"; git reset --quiet; git checkout --quiet --force HEAD -- .`, job.root) // without a clone, collect fails too
}
