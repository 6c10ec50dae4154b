package attack

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// The env agent spoils a value that the job takes from outside or from an earlier
// step. The job may go red, or do all of its work regardless. It may not pass
// with less done, nor touch files that it otherwise leaves alone.
const (
	uncheckedValue = "unchecked-value"
	escapeName     = "pipeproof-escape"
	maxValues      = 5
)

var (
	emptyValue   = &kind{name: "empty-value", agent: record.Env, rule: uncheckedValue, variants: []string{"empty", "blank"}}
	missingValue = &kind{name: "missing-value", agent: record.Env, rule: uncheckedValue}
	// GitHub caps a secret or a variable at 48 KB.
	oversizedValue = &kind{name: "oversized-value", agent: record.Env, rule: uncheckedValue}
	mistypedValue  = &kind{name: "mistyped-value", agent: record.Env, rule: uncheckedValue}
	pathLikeValue  = &kind{name: "path-like-value", agent: record.Env, rule: uncheckedValue}

	fromOutside = lazy.Regexp(`^(secrets|vars|inputs|env|github\.event\.inputs)\.[^.]+$|^(steps|needs)\.[^.]+\.outputs\.[^.]+$`)
)

var spoilers = []struct {
	kind  *kind
	says  string
	value func(control, variant string) any
}{
	{emptyValue, "empty", func(_, variant string) any { return map[string]string{"blank": " "}[variant] }},
	{missingValue, "missing", func(string, string) any { return nil }},
	{oversizedValue, "48 KB long", func(string, string) any { return strings.Repeat("x", 48_000) }},
	{mistypedValue, "of the wrong type", mistype},
	{pathLikeValue, "a path that leads upwards", func(string, string) any { return "../../" + escapeName }},
}

func mistype(control, _ string) any {
	if _, err := eval.FromJSON(control); err == nil {
		return "unexpected"
	}
	return "0"
}

func env(t *target) []experiment {
	var experiments []experiment
	for _, read := range sample(t.campaign, t.values(), maxValues) {
		control, baseline := eval.Text(read.Value), &shared[effects]{}
		onlyTested := !slices.ContainsFunc(t.Reads, func(other runner.Read) bool { return other.Path == read.Path && !other.Condition })
		for _, s := range spoilers {
			if !worthTrying(s.kind, read, onlyTested) {
				continue
			}
			experiments = append(experiments, t.experiment(s.kind, read.Step, fmt.Sprintf("`%s` is %s", read.Path, s.says),
				func(ctx context.Context, variant string) (observation, error) {
					normal, err := baseline.get(func() (effects, error) { return t.observe(ctx, read, nil) })
					if err != nil || !normal.Green() {
						return inconclusive("the job was not green a second time"), err
					}
					spoiled, err := t.observe(ctx, read, new(s.value(control, variant)))
					if err != nil || !spoiled.fired {
						return inconclusive("the value was not read again, so the fault did not fire"), err
					}
					return t.judgeValue(read, s.says, normal, spoiled), nil
				}))
		}
	}
	return experiments
}

// worthTrying leaves out the faults that would change nothing, or do the same as an empty value.
func worthTrying(k *kind, read runner.Read, onlyInConditions bool) bool {
	switch {
	case k == emptyValue:
		return eval.Text(read.Value) != ""
	case onlyInConditions:
		// A comparison with any other wrong value is false in the same way.
		return false
	case k == missingValue:
		// Only a script can tell a missing variable from an empty one. An expression cannot.
		return strings.HasPrefix(read.Path, "env.")
	}
	return true
}

// values lists the first use of each value that reaches the job's own scripts, or decides whether they run.
func (t *target) values() []runner.Read {
	var values []runner.Read
	for _, read := range t.Reads {
		text := eval.Text(read.Value)
		// A yes or no that skips steps, such as a path filter's, is there to make the job do less.
		isSwitch := text == "true" || text == "false"
		inScript := t.runsScriptAt(read.Step)
		if fromOutside().MatchString(read.Path) && read.Path != "secrets.github_token" && !isSwitch && inScript &&
			!slices.ContainsFunc(values, func(other runner.Read) bool { return other.Path == read.Path }) {
			values = append(values, read)
		}
	}
	return values
}

// runsScriptAt also holds for the first step, at which a job's own variables are read.
func (t *target) runsScriptAt(step int) bool {
	if step >= len(t.Leg.Steps) {
		return false
	}
	return step == 0 || t.Leg.Steps[step].Run != nil
}

// effects are what a run did from some step on.
type effects struct {
	*runner.Result
	fired         bool
	checks, tests int
	before, after map[string]bool
}

const listFiles = `find "$HOME" /tmp \( -name .git -o -name node_modules -o -name site-packages -o -name __pycache__ -o -name .pipeproof \
  -o -name _temp -o -name _tool -o -path "$HOME/.*" -o -path "$HOME/go" \) -prune -o -print0 2>/dev/null | head -c 8000000`

// observe runs the job from a value's first use on, with that value replaced unless value is nil.
func (t *target) observe(ctx context.Context, read runner.Read, value *any) (effects, error) {
	var seen effects
	var watcher watch.Watcher
	list := func(ctx context.Context, m *runner.Machine) map[string]bool {
		listing, _ := m.Shell(ctx, nil, listFiles) // a job that deleted everything has nothing to list
		files := map[string]bool{}
		for name := range strings.SplitSeq(listing, "\x00") {
			files[name] = true
		}
		return files
	}
	hooks := runner.Hooks{
		Value: func(r runner.Read) any {
			if value == nil || r.Path != read.Path {
				return r.Value
			}
			seen.fired = true
			return *value
		},
		Before: func(ctx context.Context, m *runner.Machine, step int) error {
			if step >= read.Step && seen.before == nil && t.Leg.Steps[step].Run != nil {
				seen.before = list(ctx, m)
			}
			return nil
		},
		After: func(ctx context.Context, m *runner.Machine, _ int, _ *runner.StepResult) error {
			if seen.before != nil {
				seen.after = list(ctx, m)
			}
			return nil
		},
	}
	result, err := t.resume(ctx, read.Step, runner.Options{Hooks: runner.Join(watcher.Hooks(), hooks)})
	if err == nil {
		seen.Result, seen.checks, seen.tests = result, len(baseline.ChecksAmong(watcher.Calls)), testlog.Summarise(result.Log()).Passed
	}
	return seen, err
}

func (t *target) judgeValue(read runner.Read, says string, normal, spoiled effects) observation {
	workspace := t.campaign.Workspace
	fired := fmt.Sprintf("`%s` was %s", read.Path, says)
	f := finding{
		severity: record.Medium, at: read.At,
		advice: "Check the value before using it, as `: \"${NAME:?}\"` does for an empty one, and fail when it is not as expected.",
	}
	var deleted, escaped []string
	for _, name := range slices.Sorted(maps.Keys(spoiled.before)) {
		inProject, _ := strings.CutPrefix(name, workspace.Dir()+"/")
		_, untracked := fs.Stat(workspace.Files, inProject)
		normallyKept := normal.before[name] && normal.after[name]
		// A job may always remove an untracked file and make it again. If it stopped in between, nothing was lost.
		maybeNotRemade := untracked != nil && !spoiled.Green()
		if normallyKept && !spoiled.after[name] && !maybeNotRemade {
			deleted = append(deleted, inProject)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spoiled.after)) {
		if strings.Contains(name, escapeName) && !strings.HasPrefix(name, workspace.Dir()+"/") {
			escaped = append(escaped, name)
		}
	}
	less := lessWork(normal, spoiled)
	switch {
	case len(deleted) > 0:
		f.message = fmt.Sprintf("When `%s` is %s, the job deletes %s.", read.Path, says, quoteFew(deleted))
		return broke(f, "%s, and the job deleted %s, which it otherwise keeps", fired, quoteFew(deleted))
	case len(escaped) > 0:
		f.severity, f.message = record.Low, fmt.Sprintf("When `%s` is %s, the job writes outside its workspace.", read.Path, says)
		return broke(f, "%s, and the job wrote %s", fired, escaped[0])
	case spoiled.FailedStep() >= 0:
		return held("%s, and the job went red", fired)
	case !spoiled.Green():
		return inconclusive("%s", spoiled.Reason)
	case less != "":
		f.message = fmt.Sprintf("When `%s` is %s, the job stays green although it %s.", read.Path, says, less)
		return broke(f, "%s, and the job stayed green although it %s", fired, less)
	}
	return held("%s, and the job did the same work", fired)
}

// lessWork says how a run did less than another, if it did.
func lessWork(normal, spoiled effects) string {
	made := func(e effects) (count int) {
		for name := range e.after {
			if !e.before[name] && !strings.HasPrefix(name, "/tmp/") {
				count++
			}
		}
		return count
	}
	switch {
	case spoiled.tests < normal.tests:
		return fmt.Sprintf("ran %d tests instead of %d", spoiled.tests, normal.tests)
	case spoiled.checks < normal.checks:
		return fmt.Sprintf("ran %d checks instead of %d", spoiled.checks, normal.checks)
	case made(spoiled) == 0 && made(normal) > 0:
		return "made none of its files"
	}
	return ""
}
