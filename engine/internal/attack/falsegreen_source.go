package attack

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

// notCode parses in none of the languages.
const notCode = "\n)] pipeproof breaks this file on purpose {(\n"

var claimsToCheck = lazy.Regexp(`(?i)check|verif|lint|ensure|validat`)

// sourceExperiments spoil a source file for each step that claims to check its format, or to compile it.
func (t *target) sourceExperiments() []experiment {
	checks := slices.Clone(t.Checks)
	for _, call := range t.Calls {
		_, known := call.Check()
		// A formatter that only rewrites is no check, but a step's name may present it as one.
		onlyRewrites := !known && call.Parent == nil && ecosystem.Formats(call.Tool())
		if onlyRewrites && claimsToCheck().MatchString(t.Leg.Steps[call.Step].Name.Text()) {
			checks = append(checks, baseline.Check{Call: call, Kind: ecosystem.Format})
		}
	}
	var experiments []experiment
	for _, c := range checks {
		k, fault := compileError, "a file that `%s` reads does not compile"
		if c.Kind == ecosystem.Format {
			k, fault = formatViolation, "a file that `%s` reads is badly formatted"
		} else if c.Kind != ecosystem.Build && c.Kind != ecosystem.Type {
			continue
		}
		experiments = append(experiments, t.experiment(k, c.Step, fmt.Sprintf(fault, c),
			func(ctx context.Context, _ string) (observation, error) { return t.spoilSource(ctx, c) }))
	}
	return sample(t.campaign, experiments, maxChecks)
}

// sourceFor picks a file that a tool is likely to read, and what to add to it.
func (t *target) sourceFor(c baseline.Check) (file, addition string) {
	tool := ecosystem.ToolOf(c.Tool())
	if tool.Reads == "" {
		return "", ""
	}
	addition = notCode
	if c.Kind == ecosystem.Format {
		addition = tool.Ecosystem.Language.Ugly
	}
	best := -1
	eachFile(t.campaign.Workspace.Files, func(name string) {
		fits := slices.ContainsFunc(tool.Reads.List(), func(suffix string) bool { return strings.HasSuffix(name, suffix) })
		// A file at the heart of the project is least likely to be left out by the tool's settings.
		score := 100*t.closeness(c, name) - strings.Count(name, "/")
		if sideFolders().MatchString(path.Dir(name)) || likelyExcluded().MatchString(name) {
			score -= 50
		}
		if fits && score > best && !strings.Contains(t.campaign.text(name), goBuildConstraint) {
			file, best = name, score
		}
	})
	return file, addition
}

// goBuildConstraint marks a file that only some builds read.
const goBuildConstraint = "//go:build "

// likelyExcluded also matches __init__.py, which a packaging tool may read before the check can start.
var likelyExcluded = lazy.Regexp(`test|config|setup\.py|__init__|noxfile|\.d\.ts|gen|_(windows|darwin|js|plan9)\.go|^\.`)

// spoilSource commits a defect just before a check. Its proof is that the tool, asked again, complains of that file.
func (t *target) spoilSource(ctx context.Context, c baseline.Check) (observation, error) {
	file, addition := t.sourceFor(c)
	// Tests in the same step would fail on the broken file, so a red job would say nothing of the linter.
	lintsBesideTests := c.Kind == ecosystem.Lint && slices.Contains(t.TestSteps(), c.Step)
	if file == "" || addition == "" || lintsBesideTests {
		return notApplicable, nil
	}
	original, err := fs.ReadFile(t.campaign.Workspace.Files, file)
	if err != nil {
		return notApplicable, nil
	}
	spoiled, complained, watcher := string(original)+addition, false, &watch.Watcher{}
	hooks := during([]int{c.Step}, func(ctx context.Context, m *runner.Machine, _ int) {
		baseline.Commit(ctx, m, map[string]string{file: spoiled})
	}, func(ctx context.Context, m *runner.Machine, _ int) {
		complained = complains(ctx, m, watcher, c, file, spoiled)
		if c.Kind == ecosystem.Lint || c.Kind == ecosystem.Type {
			baseline.Commit(ctx, m, map[string]string{file: string(original)})
		}
	})
	result, err := t.resume(ctx, c.Step, runner.Options{Hooks: runner.Join(watcher.Hooks(), hooks)})
	if err != nil || !complained {
		return inconclusive("`%s` had nothing to say of the change to %s, so the fault did not fire", c, file), err
	}
	defect := "a syntax error"
	if c.Kind == ecosystem.Format {
		defect = "badly formatted code"
	}
	seen := t.notices(result, c, fmt.Sprintf("`%s` saw %s added to %s", c, defect, file))
	if seen.verdict == record.Broke && c.Kind == ecosystem.Format {
		seen.finding.message = fmt.Sprintf("The job stays green when `%s` finds badly formatted code.", c)
		seen.finding.advice = "Fail on what the formatter finds: use its `--check`, or `test -z \"$(gofmt -l .)\"`, or follow it with `git diff --exit-code`."
	}
	return seen, nil
}

// complains reports whether the check names the file, or has rewritten it.
func complains(ctx context.Context, m *runner.Machine, watcher *watch.Watcher, c baseline.Check, file, spoiled string) bool {
	i := slices.IndexFunc(watcher.Calls, func(call *watch.Call) bool { return slices.Equal(call.Argv, c.Argv) && call.Dir == c.Dir })
	if i < 0 {
		return false
	}
	if now, err := m.ReadFile(ctx, file); err == nil && string(now) != spoiled {
		return true
	}
	exit, _ := watcher.Calls[i].Again(ctx, m, watch.Command{Argv: c.Argv}) // a broken sandbox names no file
	return strings.Contains(exit.Output, path.Base(file))
}
