package repair

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/tool"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/sandbox"
)

// scratch is the sandbox's folder for the repair's own files.
const scratch = sandbox.Temp + "/.pipeproof-repair"

// A lab is a sandbox as a failed step left it, with the tools that the job installed.
// What is seen there guides the search, and is never evidence.
type lab struct {
	*attempt
	m *runner.Machine
}

var errLeftLab = errors.New("the work in the lab is done")

// visit does nothing where the step does not fail a second time.
func (r *repairer) visit(ctx context.Context, a *attempt, offline bool, work func(*lab) error) error {
	offline = offline || byModel(r.chain)
	kept, err := r.Workspace.Visit(ctx, a.Result, offline, func(m *runner.Machine) error { return work(&lab{a, m}) })
	if kept {
		return err
	}
	watcher := newWatcher()
	pause := runner.Hooks{After: func(_ context.Context, m *runner.Machine, step int, outcome *runner.StepResult) error {
		if step != a.FailedStep() {
			return nil
		}
		if outcome.Failed {
			again := *a
			again.calls = append(slices.DeleteFunc(slices.Clone(a.calls), func(c *watch.Call) bool {
				return len(watcher.Calls) > 0 && c.Step >= watcher.Calls[0].Step
			}), watcher.Calls...)
			if err := work(&lab{&again, m}); err != nil {
				return err
			}
		}
		return errLeftLab
	}}
	_, err = r.Workspace.Resume(ctx, a.Result, a.FailedStep(), runner.Options{Tree: a.tree, Offline: offline, Hooks: runner.Join(watcher.Hooks(), pause)})
	if errors.Is(err, errLeftLab) {
		return nil
	}
	return err
}

// Python would take a file of the same size, written in the same second, for the one that it compiled.
const writeScript = `cd "$1"; mkdir -p "$(dirname "$2")"; rm -f "$2" "$(dirname "$2")/__pycache__/$(basename "$2" .py)".*.pyc; cat >"$2"; chmod "$3" "$2"`

func (l *lab) write(ctx context.Context, name, text, mode string) error {
	_, err := l.m.Shell(ctx, strings.NewReader(text), writeScript, l.root, "./"+name, mode[3:])
	return err
}

// switchTo changes the sandbox's files as a commit would have, so that `git diff` shows nothing.
func (l *lab) switchTo(ctx context.Context, tree *worktree.Tree, changes []worktree.Change) error {
	args := []string{l.root}
	for _, c := range changes {
		var err error
		if args = append(args, c.Name); c.NewMode == worktree.Absent {
			_, err = l.m.Shell(ctx, nil, `rm -f "$1"`, path.Join(l.root, c.Name))
		} else if text, unread := tree.Read(ctx, c.Name); unread == nil {
			err = l.write(ctx, c.Name, text, c.NewMode)
		}
		if err != nil {
			return err
		}
	}
	// A job with no clone cannot ask git either.
	_, _ = l.m.Shell(ctx, nil, `cd "$1"; shift; git update-index --add --remove -- "$@"
git -c user.name=Pipeproof -c user.email=pipeproof@localhost -c core.hooksPath=/dev/null commit --quiet --message=Change`, args...)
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
	if len(changes) > maxSwitched || slices.ContainsFunc(changes, func(c worktree.Change) bool { return isManifest(c.Name) || !isFile(c.NewMode) }) {
		from = 0
	}
	// A job that starts from its beginning checks out the other tree by itself.
	started := false
	options.Hooks.Before = func(ctx context.Context, m *runner.Machine, step int) error {
		if resumed := !started && step > 0 && len(changes) > 0; resumed {
			started = true
			return (&lab{a, m}).switchTo(ctx, options.Tree, changes)
		}
		started = true
		return nil
	}
	result, err := r.Workspace.Resume(ctx, a.Result, from, options)
	if err != nil {
		return nil, err
	}
	return r.newAttempt(result, options.Tree, nil), nil
}

var installsItself = lazy.Regexp(`^(?:uv )?pip install\b.* \.(?:\[\S*)?(?: |$)|^python setup\.py|^go (?:install \.|generate)|^(?:tsc|make|mvnw?|gradlew?|javac)\b`)

// build returns the first call whose work on the sources the failed step's tests may use, or nil.
func (a *attempt) build() *watch.Call {
	tests := testCallOf(a)
	for _, call := range a.calls {
		if call.Step > a.FailedStep() || tests != nil && call == tests.Call {
			break
		}
		check, _ := call.Check()
		words := append([]string{tool.Program(call.Tool()[0])}, call.Tool()[1:]...)
		leavesNothing := slices.Contains(words, "-e") || slices.Contains(words, "--noEmit")
		// Go, Cargo and their like build again what has changed.
		rebuilt := tests != nil && (strings.HasPrefix(tests.runner, strings.TrimSuffix(words[0], "w")) && words[0] != "python" || descends(tests.Call, call))
		if !rebuilt && (check.Kind == tool.Build || !leavesNothing && installsItself().MatchString(strings.Join(words, " "))) {
			return call
		}
	}
	return nil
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

const harvestScript = `cd "$1"; shift
git ls-files -z --others --exclude-standard -- "$@" | grep -zvE '(^|/)(node_modules|__pycache__|\.?venv|target|\.[a-z]+_cache|[^/]*\.egg-info)/' |
  head -zn 2000 | xargs -0r git --literal-pathspecs add --intent-to-add --
git diff --binary --no-color --no-ext-diff --no-textconv --no-renames --src-prefix=a/ --dst-prefix=b/ HEAD | head -c 16777216`

// harvest returns the lab's files as a tree: tracked ones, and new ones that match a pathspec.
func (l *lab) harvest(ctx context.Context, newFiles ...string) (*worktree.Tree, error) {
	patch, err := l.m.Shell(ctx, nil, harvestScript, append([]string{l.root, "go.work.sum"}, newFiles...)...)
	if err != nil || patch == "" {
		return l.tree, err
	}
	tree, err := l.tree.Apply(ctx, patch)
	if err != nil {
		return l.tree, fmt.Errorf("its changes do not apply: %w", err)
	}
	return tree, nil
}

// reset takes back what the job or a fixer did to tracked files.
func (l *lab) reset(ctx context.Context) {
	_, _ = l.m.Shell(ctx, nil, `cd "$1"; git reset --quiet; git checkout --quiet --force HEAD -- .`, l.root) // without a clone, harvest fails too
}
