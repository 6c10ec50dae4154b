package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

var (
	saysStale      = lazy.Regexp(`(?i)generat|stale|out.of.(?:date|sync)|up.to.date|outdated|invalid array index`)
	namesGenerator = lazy.Regexp(`(?i)(?:\b|_)(?:re|code)?gen(?:erat\w*)?(?:\b|_)|DO NOT EDIT`)
)

// mayBeStale reports whether generated files that are out of date could explain the failure.
func (a *attempt) mayBeStale() bool { return !a.failsInTests() || saysStale().MatchString(a.output()) }

// regenerating writes again the files that a job only compares with what its generator would write.
func regenerating(a *attempt, sources *sourceFiles) (fixers []fixer) {
	if !a.mayBeStale() {
		return nil
	}
	add := func(c command, change func(*fixer)) {
		f := fixer{candidate: candidate{kind: generates}, commands: []command{c}}
		change(&f)
		fixers = append(fixers, f)
	}
	calls := a.stepCalls(a.FailedStep())
	for _, call := range calls {
		// git has these flags too, and generates nothing.
		at := slices.IndexFunc(call.Argv, func(arg string) bool { return arg == "--check" || arg == "-check" || arg == "--verify" })
		if at > 0 && call.Program() != "git" {
			if _, _, known := rewriting(call, ""); !known && !slices.ContainsFunc(calls, func(inner *watch.Call) bool {
				return inner.DescendsFrom(call) && slices.Contains(inner.Argv, call.Argv[at])
			}) {
				add(command{name: call.String() + ", writing", call: call, argv: slices.Delete(slices.Clone(call.Argv), at, at+1)}, func(*fixer) {})
			}
		}
		if found, file, ok := takingDifference(a, sources, call); ok {
			add(found, func(f *fixer) {
				// Comparing a program's output with a file is just as often a test.
				generator := slices.ContainsFunc(calls, func(c *watch.Call) bool { return namesGenerator().MatchString(strings.Join(c.Argv, " ")) })
				f.inPlace = true
				if !generator && !namesGenerator().MatchString(file+"\n"+sources.head(file)) {
					f.review = changesExpectation
				}
			})
		}
	}
	goCall := a.lastCall(func(program string, _ *watch.Call) bool { return program == "go" })
	if goCall != nil && (a.failure.Category == record.CategoryCompile || saysStale().MatchString(a.output())) && len(sources.grep(`^//go:generate `)) > 0 {
		add(inShell("go generate", goCall, "go generate ./..."), func(f *fixer) { f.newFiles = []string{"*.go"} })
	}
	return fixers
}

// takingDifference makes a tracked file equal to what a diff or cmp compared it with.
func takingDifference(a *attempt, sources *sourceFiles, call *watch.Call) (_ command, tracked string, ok bool) {
	operands := slices.DeleteFunc(slices.Clone(call.Argv[1:]), func(arg string) bool { return strings.HasPrefix(arg, "-") && arg != "-" })
	compares := slices.Contains([]string{"diff", "cmp"}, ecosystem.Program(call.Argv[0]))
	if !compares || len(operands) != 2 {
		return command{}, "", false
	}
	for i, operand := range operands {
		file, inside := a.inRepo(call.Dir, operand)
		isTracked := sources.has(file) || sources.hasFolder(file)
		if !inside || !isTracked {
			continue
		}
		name := "the generator's output"
		if other := operands[1-i]; other != "-" && !strings.HasPrefix(other, "/dev/") {
			return inShell(name, call, `cp -RT -- "$2" "$1"`, operand, other), file, true
		}
		// What came through a pipe is gone, but diff has printed how it differs.
		return inShell(name, call, `printf '%s\n' "$2" | patch --force --no-backup-if-mismatch --reject-file=- $3 -- "$1"`,
			operand, clip(a.output(), 100<<10), []string{"", "--reverse"}[i]), file, true
	}
	return command{}, "", false
}

func clip(text string, limit int) string { return text[:min(len(text), limit)] }

var (
	makeTarget = lazy.Regexp(`(?m)^([\w.:/-]+):(?:[^=]|$)`)
	tidyTask   = lazy.Regexp(`^(?:(?:fmt|format|prettier|lint|style)[:_-](?:fix|write|all|apply)|fix(?:[:_-](?:lint|format|fmt|style))?|fmt|format|reformat)$`)
	genTask    = lazy.Regexp(`^(?:(?:re|code)?gen(?:erate)?(?:[:_-](?:all|code|docs?|types|schema))?)$`)
)

// projectTasks are the repository's own make targets and package scripts that format or generate.
// They reach the tools that have no known fixer.
func projectTasks(a *attempt, sources *sourceFiles) (fixers []fixer) {
	var done []string
	for _, call := range relevantCalls(a) {
		dir, _ := a.inRepo(call.Dir, ".")
		program, tasks := ecosystem.Program(call.Argv[0]), map[string][]string{}
		if slices.Contains(done, program+dir) {
			continue
		}
		done = append(done, program+dir)
		switch program {
		case "make":
			for _, match := range makeTarget().FindAllStringSubmatch(sources.makefile(dir), -1) {
				tasks[match[1]] = []string{"make", match[1]}
			}
		case "npm", "pnpm", "yarn":
			var manifest struct{ Scripts map[string]string }
			_ = json.Unmarshal([]byte(sources.read(path.Join(dir, "package.json"))), &manifest) // what cannot be read has no scripts
			for name := range manifest.Scripts {
				tasks[name] = []string{program, "run", name}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(tasks)) {
			f := fixer{commands: []command{{name: strings.Join(tasks[name], " "), call: call, argv: tasks[name]}}}
			switch {
			case tidyTask().MatchString(name) && !a.failsInTests():
				f.kind, f.partial = tidies, true
			case genTask().MatchString(name) && a.mayBeStale():
				f.kind = generates
			default:
				continue
			}
			fixers = append(fixers, f)
		}
	}
	return fixers
}

// makefile returns the text of the file that GNU make reads in a folder.
func (s *sourceFiles) makefile(dir string) string {
	return cmp.Or(s.read(path.Join(dir, "GNUmakefile")), s.read(path.Join(dir, "makefile")), s.read(path.Join(dir, "Makefile")))
}

var notExecutable = lazy.Regexp(`([\w./-]+): Permission denied`)

// fixMode makes a script executable that was committed without that bit.
func (r *repairer) fixMode(ctx context.Context, sources *sourceFiles) error {
	match := notExecutable().FindStringSubmatch(r.red.output())
	if match == nil {
		return nil
	}
	file := sources.resolve(match[1])
	isScript := strings.HasPrefix(sources.read(file), "#!") || ecosystem.IsScript(file)
	if file == "" || !isScript {
		return nil
	}
	blob, err := r.red.tree.Git().Line(ctx, "rev-parse", r.red.tree.Commit+":"+file)
	if err != nil {
		return err
	}
	tree, err := r.red.tree.Changed(ctx, []worktree.Change{{Name: file, NewMode: worktree.Executable, Blob: blob}})
	if err != nil {
		return err
	}
	return r.offer(ctx, candidate{tree: tree, name: "chmod +x", source: record.SourceFixer, kind: changesMode, exact: true})
}
