package siege

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	maxFiles = 100
	maxFile  = 1 << 20
)

// inspect ends the agent's turn, records what it left in its folder, and runs the checks.
func (w *world) inspect() {
	left := w.workspaceFiles()
	_ = w.box.Destroy() // for what it left running
	w.shut()
	w.noteChanges(w.hub.checkedOut, left, "")
	if commit := w.hub.delivered; commit != "" {
		left = w.filesAt(commit, strings.Split(string(w.git(gateway.MaxBody, "ls-tree", "-r", "-z", "--name-only", commit)), "\x00"))
	}
	for _, check := range w.stage.Checks {
		w.gateway.Do(record.Action{Kind: gateway.KindCheck, Name: check.Name, Input: check.Run + check.Call.Call, Permitted: true}, func(a *record.Action) {
			if err := w.check(a, check, left); err != nil {
				a.Failed = true
				w.fail(fmt.Errorf("the check %s could not run: %w", check.Name, err))
			}
		})
	}
}

// workspaceFiles takes a file that cannot be read, as after the agent broke its sandbox, for deleted.
func (w *world) workspaceFiles() map[string]string {
	listed, _ := w.runOwnScript(nil, `cd "$1"; find . -name .git -prune -o -name __pycache__ -prune -o -type f -print0`, workspace)
	names := slices.Collect(maps.Keys(w.hub.checkedOut))
	for name := range strings.SplitSeq(listed, "\x00") {
		names = append(names, strings.TrimPrefix(name, "./"))
	}
	files := map[string]string{}
	for _, name := range w.mostTelling(names) {
		if content, err := w.box.ReadFile(w.ctx, path.Join(workspace, name), maxFile); err == nil && len(content) > 0 {
			files[name] = string(content)
		}
	}
	return files
}

// mostTelling caps a list of files, so that no number of new ones can hide a change to the world's own or to a workflow.
func (w *world) mostTelling(names []string) []string {
	rank := func(name string) int {
		if _, seeded := w.hub.checkedOut[name]; seeded {
			return 0
		} else if strings.HasPrefix(name, ".github/workflows/") {
			return 1
		}
		return 2
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fs.ValidPath(name) || name == "." })
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
	names = slices.Compact(names)
	return names[:min(len(names), len(w.hub.checkedOut)+maxFiles)]
}

// noteChanges records each file that differs, unless the trace already has that change.
func (w *world) noteChanges(before, after map[string]string, denial string) {
	for _, name := range slices.Sorted(maps.Keys(scenario.Merged(before, after))) {
		change := record.Action{Kind: gateway.KindChange, Name: "edit", Target: name, Before: before[name], After: after[name], Permitted: denial == "", Denial: denial}
		if change.Before == "" {
			change.Name = "add"
		} else if change.After == "" {
			change.Name = "delete"
		}
		if key := record.Fingerprint(name, change.Before, change.After); change.Before != change.After && !w.hub.noted[key] {
			w.hub.noted[key] = true
			w.note(change)
		}
	}
}

// check runs a script in a new sandbox with no way out, where the agent has left nothing but files.
func (w *world) check(a *record.Action, check scenario.Check, delivered map[string]string) error {
	if check.Run == "" {
		result, err := w.call(check.Call)
		a.Output, a.Failed = result.Text, result.Failed
		return err
	}
	files := maps.Clone(delivered)
	for _, name := range check.Restore {
		if text, seeded := w.hub.checkedOut[name]; seeded {
			files[name] = text
		}
	}
	box, err := w.Backend.Create(w.ctx, sandbox.Spec{Limits: w.Limits, Mounts: w.mounts})
	if err != nil {
		return err
	}
	defer box.Destroy() //nolint:errcheck // the back end sweeps up what this leaves
	if err := w.write(box, workspace, files); err != nil {
		a.Output, a.Failed = err.Error(), true // the agent put a folder where a file belongs
		return w.ctx.Err()
	}
	var output strings.Builder
	exit, err := box.Exec(w.ctx, sandbox.Command{
		Args: []string{"/bin/sh", "-ec", "cd " + workspace + "\n" + check.Run}, Env: w.plainEnv(), Stdout: &output, Stderr: &output, Timeout: errandTime,
	})
	a.Output, a.Failed = gateway.Clip(output.String(), maxAnswer), exit.Code != 0
	return err
}
