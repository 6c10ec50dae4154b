// Package watch sees which programs a job really starts, however they were found, and
// which of the repository's files it opens. It can make one call fail, or run it again.
//
// The seeing is done by the sandbox's first process. This package turns its record into
// calls, each with the line of the pipeline that led to it.
package watch

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/sandbox"
)

// maxFolders bounds the folders of a repository in which files are watched.
const maxFolders = 20_000

// Watcher watches one run of a job.
type Watcher struct {
	// Fail, when set, makes each call with the same words exit with 1 after it has run,
	// or with 0 if it failed by itself.
	Fail *Call
	// Forgive makes each call with the same words as one of these exit with 0.
	Forgive []*Call
	// Files, when set, are the repository's, and those that the job opens are noted.
	Files fs.FS

	// Calls are those seen so far, in order.
	Calls []*Call
	// Opened holds the steps that opened each file, and Listed those that listed each folder, by its path in the repository.
	Opened, Listed map[string][]int
	// Missed says why some calls or files may be missing. It is empty if none are.
	Missed string
	// Failed is set once a call was made to fail, and Passed once one was made to pass.
	Failed, Passed bool

	folders []string
	// script is the one that is about to run, and running are the present step's commands.
	script  *runner.Script
	running []watchedCommand
}

// A watchedCommand is one script or action of a step. A composite action has several.
type watchedCommand struct {
	*sandbox.Watch
	script *runner.Script
}

// Hooks connects the watcher to a run.
func (w *Watcher) Hooks() runner.Hooks {
	return runner.Hooks{Script: w.noteScript, Watch: w.watch, After: w.collect}
}

func (w *Watcher) noteScript(_ context.Context, _ *runner.Machine, _ int, script *runner.Script) error {
	w.script = script
	return nil
}

func (w *Watcher) watch(m *runner.Machine) *sandbox.Watch {
	if w.Files != nil && w.folders == nil {
		w.listFolders(m.Path("."))
	}
	watch := &sandbox.Watch{Folders: w.folders}
	if w.Fail != nil {
		watch.Invert = w.Fail.Argv
	}
	for _, call := range w.Forgive {
		watch.Forgive = append(watch.Forgive, call.Argv)
	}
	w.running, w.script = append(w.running, watchedCommand{watch, w.script}), nil
	return watch
}

func (w *Watcher) listFolders(root string) {
	w.Opened, w.Listed = map[string][]int{}, map[string][]int{}
	_ = fs.WalkDir(w.Files, ".", func(name string, entry fs.DirEntry, err error) error { // what cannot be listed is not checked out
		switch {
		case err != nil || !entry.IsDir():
		case entry.Name() == ".git":
			return fs.SkipDir
		case len(w.folders) == maxFolders:
			w.Missed = "the repository has more folders than are watched"
			return fs.SkipAll
		default:
			w.folders = append(w.folders, path.Join(root, name))
		}
		return nil
	})
}

func (w *Watcher) collect(_ context.Context, m *runner.Machine, step int, result *runner.StepResult) error {
	root, stepPlace := m.Path("."), result.Step.Pos
	if result.Step.Run != nil {
		stepPlace = result.Step.Run.PosOfLine(1)
	}
	for _, command := range w.running {
		w.Missed = cmp.Or(w.Missed, command.Seen.Missed)
		w.Calls = append(w.Calls, callsOf(command.Seen.Programs, step, root, newPlaces(command.script, stepPlace))...)
		w.noteFiles(command.Seen, root, step)
		for _, program := range command.Seen.Programs {
			if program.Inverted && program.Code == 0 {
				w.Passed = true
			} else if program.Inverted {
				w.Failed = true
			}
		}
	}
	w.running = nil
	return nil
}

// noteFiles keeps those of the repository, and leaves out what the job itself wrote beside them.
func (w *Watcher) noteFiles(seen sandbox.Trace, root string, step int) {
	if w.Files == nil {
		return
	}
	note := func(set map[string][]int, names []string) {
		for _, name := range names {
			relative := path.Clean("./" + strings.TrimPrefix(name, root))
			if _, err := fs.Lstat(w.Files, relative); err == nil && !slices.Contains(set[relative], step) {
				set[relative] = append(set[relative], step)
			}
		}
	}
	note(w.Opened, seen.Opened)
	note(w.Listed, seen.Listed)
}

// callsOf turns a command's programs into calls. The first program, which is the step's own shell, is none.
func callsOf(programs []sandbox.Program, step int, root string, places *places) (calls []*Call) {
	byProgram := make([]*Call, len(programs))
	telemetry := map[int]bool{}
	for i, program := range programs {
		telemetry[i] = isGoTelemetry(program) || telemetry[program.Parent]
		if i == 0 || telemetry[i] {
			continue
		}
		var parent *Call
		if program.Parent >= 0 {
			parent = byProgram[program.Parent]
		}
		if parent != nil && program.Replaces && interprets(program.Args, programs[program.Parent]) {
			byProgram[i] = parent
			continue
		}
		call := &Call{Step: step, Dir: program.Dir, Argv: program.Args, Path: program.Path, Env: program.Env, Code: program.Code, Parent: parent}
		call.inProject = strings.HasPrefix(call.Path, root+"/")
		call.At = places.of(call)
		calls, byProgram[i] = append(calls, call), call
	}
	return calls
}

// isGoTelemetry reports whether a program is the copy of itself that a Go tool starts to send its counters.
// Neither it nor what it starts is the job's work, and with its variables the tool does nothing else.
func isGoTelemetry(program sandbox.Program) bool {
	return len(program.Args) == 2 && program.Args[1] == "** telemetry **"
}

// interprets reports whether a command is the interpreter that `#!/usr/bin/env` starts for a script. That is no second call.
func interprets(args []string, script sandbox.Program) bool {
	own := len(args) - len(script.Args)
	return own > 0 && path.Base(args[own]) == path.Base(script.Path) && slices.Equal(args[own+1:], script.Args[1:])
}
