package probe

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/template"
)

//go:embed pipeproof_probe.py
var pythonProbe string

// Python measures the tests of pytest or unittest.
func Python(ctx context.Context, t Target) ([]Test, error) {
	return runPython[Test](ctx, t, nil, nil)
}

// Screen runs the tests that [Python] measured against each edit in turn, until one has passed them
// all. It returns a verdict for each edit that it got to. An edit must lie in the body of a function.
func Screen(ctx context.Context, t Target, tests []Test, edits []template.Edit) (passed []bool, err error) {
	tests = slices.Clone(tests)
	for i := range tests {
		tests[i].Lines = nil
	}
	results, err := runPython[struct{ Survived bool }](ctx, t, tests, edits)
	for _, result := range results[:min(len(results), len(edits))] {
		passed = append(passed, result.Survived)
	}
	return passed, err
}

func runPython[Result any](ctx context.Context, t Target, tests []Test, edits []template.Edit) (results []Result, err error) {
	plan, err := json.Marshal(map[string]any{"root": t.Root, "seconds": time.Until(t.Until).Seconds(), "failed": t.Failed, "tests": tests, "edits": edits})
	if err != nil {
		return nil, err
	}
	argv, startUp := t.Call.Argv, "import pipeproof_probe\n\npipeproof_probe.patch_unittest()\n"
	if program := ecosystem.Program(t.Call.Tool()[0]); program == "pytest" || program == "py.test" {
		argv, startUp = slices.Concat(argv, []string{"-p", "pipeproof_probe"}), ""
	}
	for name, text := range map[string]string{"plan.json": string(plan), "pipeproof_probe.py": pythonProbe, "sitecustomize.py": startUp} {
		err = errors.Join(err, t.Machine.WriteFile(ctx, dir+"/"+name, text, 0o644))
	}
	if err != nil {
		return nil, err
	}
	if _, err := t.run(ctx, append([]string{"sh", "-c", `PYTHONPATH=$0${PYTHONPATH:+:$PYTHONPATH} exec "$@"`, dir}, argv...)); err != nil {
		return nil, err
	}
	out, err := t.take(ctx, "results")
	for line := range strings.Lines(out) {
		if result := new(Result); json.Unmarshal([]byte(line), result) == nil {
			results = append(results, *result)
		}
	}
	return results, err
}
