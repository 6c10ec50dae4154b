package testcount

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

var (
	cargoTest = &testRunner{starts: startsCargoTest, read: readCargoTest, match: matchRust, readsFirstRun: true}
	nextest   = &testRunner{starts: startsNextest, read: readNextest, match: matchRust, readsFirstRun: true}
)

func onlyCompilesTests(call *watch.Call) bool {
	return programOf(call) == "cargo" && slices.Contains(argsOf(call), "--no-run")
}

func startsCargoTest(call *watch.Call) bool {
	return isTestCall(call) && ecosystem.Words("test t").Has(strings.TrimPrefix(checkName(call), "cargo "))
}

func startsNextest(call *watch.Call) bool {
	return isTestCall(call) && checkName(call) == "cargo nextest" && ecosystem.Words("run r").AnyIn(argsOf(call))
}

var rustTestProgram = lazy.Regexp(`/(?:deps|examples|out)/[^/]+-[0-9a-f]{16}$`)

// testPrograms returns the programs of tests that a runner started, without those that they started in turn.
func (r *reading) testPrograms() (programs []*watch.Call) {
	for _, call := range r.below {
		isDoctests := ecosystem.Program(call.Argv[0]) == "rustdoc" && slices.Contains(call.Argv, "--test")
		// A call's descendants follow it directly.
		isTestsOwn := len(programs) > 0 && call.DescendsFrom(programs[len(programs)-1])
		holdsTests := isDoctests || rustTestProgram().MatchString(call.Path)
		if holdsTests && !isTestsOwn {
			programs = append(programs, call)
		}
	}
	return programs
}

// libtestJSON needs unstable options. They are given to each program and not to cargo, which would build again.
var libtestJSON = []string{"-Zunstable-options", "--format=json"}

func readCargoTest(ctx context.Context, r *reading) (all run, err error) {
	programs := r.testPrograms()
	if len(programs) == 0 && r.Call.Code != 0 {
		all.miss("it started no program of tests")
	}
	for _, program := range programs {
		plan := rerun{env: []string{"RUSTC_BOOTSTRAP=1"}, prints: true, parse: parseLibtestEvents}
		if rustTestProgram().MatchString(program.Path) {
			args := without(program.Argv[1:], "-q --quiet --nocapture --no-capture", "--format")
			plan.argv = slices.Concat(program.Argv[:1], libtestJSON, args)
			plan.env = append(plan.env, "RUST_TEST_NOCAPTURE=0")
		} else {
			plan.argv = append(slices.Clone(program.Argv), "--test-args", strings.Join(libtestJSON, " "))
		}
		ran, _, err := r.againAs(ctx, program, plan)
		if err != nil {
			return all, err
		}
		if len(ran.cases) == 0 && ran.hasNoReport {
			// A target with `harness = false` is one test, which its exit code judges.
			ran = run{}
			ran.add("", programName(program), 0, outcomeOfExit(program.Code))
		}
		if err := r.placeRustCases(ctx, program, ran.cases); err != nil {
			return all, err
		}
		all.cases = append(all.cases, ran.cases...)
		all.miss("%s", ran.missed)
	}
	return all, nil
}

func programName(program *watch.Call) string {
	name, _, _ := strings.Cut(path.Base(program.Path), "-")
	return name
}

func outcomeOfExit(code int) record.TestOutcome {
	if code > 0 {
		return record.TestFailed
	}
	return record.TestPassed
}

// readNextest needs no second run: nextest starts a process for each test, and judges it by its exit code.
func readNextest(ctx context.Context, r *reading) (ran run, err error) {
	type id struct{ program, test string }
	places, sources := map[id]int{}, map[string][]string{}
	for _, program := range r.testPrograms() {
		at := slices.Index(program.Argv, "--exact") + 1
		if at == 0 || at == len(program.Argv) || slices.Contains(program.Argv, "--list") {
			continue
		}
		if program.Code == sandbox.UnknownCode && r.Call.Code != 0 {
			ran.miss("this kernel does not tell how each test's process ended")
		}
		if sources[program.Path] == nil {
			if sources[program.Path], err = r.rustSources(ctx, program); err != nil {
				return ran, err
			}
		}
		c := testCase{files: sources[program.Path], isOfPackage: true, name: program.Argv[at], outcome: outcomeOfExit(program.Code)}
		// Of a test that is tried again, the last try counts.
		if place, isRetry := places[id{program.Path, c.name}]; isRetry {
			ran.cases[place] = c
			continue
		}
		places[id{program.Path, c.name}] = len(ran.cases)
		ran.cases = append(ran.cases, c)
	}
	if len(ran.cases) == 0 && r.Call.Code != 0 {
		ran.miss("it started no program of tests")
	}
	return ran, nil
}

func parseLibtestEvents(report string) (ran run) {
	outcomes := map[string]record.TestOutcome{"ok": record.TestPassed, "failed": record.TestFailed, "ignored": record.TestSkipped}
	open := 0
	ran.hasNoReport = true
	for line := range strings.Lines(report) {
		var event struct{ Type, Event, Name string }
		// What a test's own children print may stand before an event.
		if json.Unmarshal([]byte(line[max(strings.Index(line, `{ "type"`), 0):]), &event) != nil {
			continue
		}
		switch {
		case event.Type == "suite" && event.Event == "started":
			open, ran.hasNoReport = open+1, false
		case event.Type == "suite":
			open--
		case event.Type == "test" && outcomes[event.Event] != "":
			ran.add("", event.Name, 0, outcomes[event.Event])
		}
	}
	if open > 0 {
		ran.miss(reportCutShort)
	}
	return ran
}

func (r *reading) placeRustCases(ctx context.Context, program *watch.Call, cases []testCase) error {
	sources, err := r.rustSources(ctx, program)
	for i := range cases {
		cases[i].files, cases[i].isOfPackage = sources, true
	}
	return err
}

// rustSources lists the files that a program was built from, with its root first. The compiler writes that list beside it.
func (r *reading) rustSources(ctx context.Context, program *watch.Call) ([]string, error) {
	rules, _, err := r.shell(ctx, `head -n 1 "$1.d"`, program.Path)
	return parseDepInfo(rules, program.Dir), err
}

// parseDepInfo reads a rule of a Makefile. Its paths start at the workspace's folder, which is at or above the package's.
func parseDepInfo(rule, packageDir string) (files []string) {
	_, list, _ := strings.Cut(rule, ": ")
	base := packageDir
	for i, file := range strings.Fields(strings.ReplaceAll(list, `\ `, "\x00")) {
		file = strings.ReplaceAll(file, "\x00", " ")
		for dir := packageDir; i == 0 && dir != path.Dir(dir); dir = path.Dir(dir) {
			if strings.HasPrefix(path.Join(dir, file), packageDir+"/") {
				base = dir
			}
		}
		if !path.IsAbs(file) {
			file = path.Join(base, file)
		}
		files = append(files, file)
	}
	return files
}

// matchRust goes by the end of a test's path, and prefers the file whose own path fits the rest.
func matchRust(m *matching, c testCase) []*Test {
	// Macros such as rstest put their cases in a module with the name of the function.
	for name := c.name; ; {
		var best []*Test
		bestScore := -1
		for i, file := range c.files {
			for _, test := range m.testsAt(file) {
				written := writtenName(*test)
				modules, fits := strings.CutSuffix("::"+name, "::"+written)
				if !fits {
					continue
				}
				score := len(written) + moduleFit(modules, file, i == 0)
				if score > bestScore {
					best, bestScore = nil, score
				}
				if score == bestScore {
					best = append(best, test)
				}
			}
		}
		at := strings.LastIndex(name, "::")
		if len(best) > 0 || at < 0 {
			return best
		}
		name = name[:at]
	}
}

// moduleFit measures how much of the end of a path of modules is spelt by a file's path.
func moduleFit(modules, file string, isRoot bool) (fit int) {
	if isRoot && modules == "" {
		return 1
	}
	folders := strings.Split(strings.TrimSuffix(strings.TrimSuffix(file, ".rs"), "/mod"), "/")
	for _, folder := range slices.Backward(folders) {
		rest, fits := strings.CutSuffix(modules, "::"+folder)
		if !fits {
			break
		}
		modules, fit = rest, fit+len("::"+folder)
	}
	if modules == "" && fit > 0 {
		fit++
	}
	return fit
}
