package testcount

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	scratch    = sandbox.Temp + "/.pipeproof-count"
	reportFile = scratch + "/report"
	// maxReport bounds what is read from a sandbox for one call.
	maxReport = 64 << 20
	// notFound is the exit code for a program that is not there.
	notFound = 127
)

// A testCase is one entry of a runner's report.
type testCase struct {
	// files are those that may declare it, as the sandbox names them. Most runners name one.
	files []string
	// isOfPackage is set where files are all those of a package or a program, so that the first says nothing.
	isOfPackage bool
	// name is written as that of a [Test], as far as the report allows. line is 0 if the report has none.
	name string
	line int
	// alias is another name by which it may be declared.
	alias   string
	outcome record.TestOutcome
	// isFixture is set for what failed around the tests, such as a hook or a whole file.
	isFixture bool
}

// A run is what a runner reported.
type run struct {
	cases []testCase
	// missed says why cases may be incomplete.
	missed string
	// hasNoReport is set by the readers for which that is no fault.
	hasNoReport bool
}

const (
	noReport       = "its runner wrote no report"
	reportCutShort = "its report ends early"
	failedOutside  = "it failed outside its tests"
)

func (r *run) miss(format string, args ...any) {
	r.missed = cmp.Or(r.missed, fmt.Sprintf("%.300s", fmt.Sprintf(format, args...)))
}

func (r *run) add(file, name string, line int, outcome record.TestOutcome) {
	r.cases = append(r.cases, testCase{files: []string{file}, name: name, line: line, outcome: outcome})
}

// notLoaded records a file or a package whose tests could not start.
func (r *run) notLoaded(file, name string) {
	r.addFailedFixture(file, name)
	r.miss("%s could not be loaded", name)
}

func (r *run) addFailedFixture(file, name string) {
	r.cases = append(r.cases, testCase{files: []string{file}, name: name, outcome: record.TestFailed, isFixture: true})
}

// count is the number of cases that passed or failed.
func (r *run) count() (ran int) {
	for _, c := range r.cases {
		if !c.isFixture && outcomeRank[c.outcome] > outcomeRank[record.TestSkipped] {
			ran++
		}
	}
	return ran
}

func (r *run) failed() bool {
	return slices.ContainsFunc(r.cases, func(c testCase) bool { return c.outcome == record.TestFailed })
}

// A reading is the work on one call's report, in one machine.
type reading struct {
	*choice
	machine *runner.Machine
	timeout time.Duration
}

func (r *reading) prepare(ctx context.Context) error {
	_, _, err := r.shell(ctx, `rm -rf "$1"; mkdir -p "$1"`, scratch)
	return err
}

// shell returns what a script prints, and whether that is all. A script that fails prints what it could.
func (r *reading) shell(ctx context.Context, script string, args ...string) (out string, isWhole bool, err error) {
	var kept firstBytes
	_, err = r.machine.Exec(ctx, sandbox.Command{
		Args: slices.Concat([]string{"/bin/sh", "-c", script, "sh"}, args), Env: []string{"PATH=/usr/bin:/bin"}, Stdout: &kept, Timeout: spareTime,
	})
	return kept.text.String(), !kept.overflowed, err
}

type firstBytes struct {
	text       strings.Builder
	overflowed bool
}

func (b *firstBytes) Write(data []byte) (int, error) {
	room := min(maxReport-b.text.Len(), len(data))
	b.text.Write(data[:room])
	b.overflowed = b.overflowed || room < len(data)
	return len(data), nil
}

// A rerun is a call's command with a reporter added.
type rerun struct {
	// args replace the tool's arguments, and env adds to the call's variables.
	args, env []string
	// argv, when set, replaces all of the call's words.
	argv []string
	// files are written to the scratch folder first.
	files map[string]string
	// prints is set where the report is the command's output. Otherwise the command writes reportFile.
	prints bool
	// left, when set, is a file to which the call itself may have written the same report. It then need not run again.
	left string
	// filter is a command that takes reportFile and prints what is needed of it. The default prints all.
	filter string
	// skipsChecks is set where the first run may have failed on something that this one leaves out, such as a coverage threshold.
	skipsChecks bool
	parse       func(report string) run
}

// picksByLastRun are the flags with which a runner picks its tests by what its last run did.
const picksByLastRun ecosystem.Words = "--lf --last-failed --sw --stepwise --testmon --onlyFailures --rerun-failed"

// again reads the report that the chosen call left, or else runs it a second time for one.
func (r *reading) again(ctx context.Context, plan rerun) (run, error) {
	if ran, isTrusted, err := r.leftReport(ctx, plan); isTrusted || err != nil {
		return ran, err
	}
	if flags := only(argsOf(r.Call), picksByLastRun, ""); len(flags) > 0 {
		return run{missed: "with " + flags[0] + ", a second run would pick other tests"}, nil
	}
	ran, exit, err := r.againAs(ctx, r.Call, plan)
	// A launcher such as `uv run --with` removes the program that it has run.
	if err == nil && exit.Code == notFound && r.launcher != r.Call && plan.argv == nil {
		ran, _, err = r.againAs(ctx, r.launcher, plan)
	}
	return ran, err
}

func (r *reading) againAs(ctx context.Context, call *watch.Call, plan rerun) (ran run, exit watch.Exit, err error) {
	for name, text := range plan.files {
		if err := r.machine.WriteFile(ctx, path.Join(scratch, name), text, 0o644); err != nil {
			return ran, exit, err
		}
	}
	argv := plan.argv
	if argv == nil {
		argv = withArgs(call, plan.args)
	}
	if plan.prints {
		argv = slices.Concat([]string{"/bin/sh", "-c", `exec "$@" >"$0"`, reportFile, programFile(call)}, argv[1:])
	}
	// Of two variables with one name, most programs read the first.
	changed := *call
	changed.Env = slices.DeleteFunc(slices.Clone(call.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(plan.env, func(added string) bool { return strings.HasPrefix(added, name+"=") })
	})
	exit, err = changed.Again(ctx, r.machine, watch.Command{Argv: argv, Env: plan.env, Timeout: r.timeout})
	if err != nil {
		return ran, exit, err
	}
	report, isWhole, err := r.shell(ctx, cmp.Or(plan.filter, "cat")+` "$1"; rm -f "$1"`, reportFile)
	ran = plan.parse(report)
	if !isWhole {
		ran.missed = fmt.Sprintf("its report is larger than %d MiB", maxReport>>20)
	}
	if endsOtherwise(call.Code, exit.Code, &ran, plan) {
		ran.missed = fmt.Sprintf("run again for its report, it ended otherwise, with the exit code %d", exit.Code)
	}
	if exit.Code != 0 && len(ran.cases) == 0 && !ran.hasNoReport {
		ran.miss(failedOutside)
	}
	return ran, exit, err
}

func endsOtherwise(first, second int, ran *run, plan rerun) bool {
	switch first {
	case sandbox.UnknownCode:
		return second != 0 && !ran.failed()
	case 0:
		return second != 0
	}
	return second == 0 && !plan.skipsChecks
}

// programFile is the file that a call ran, which need not be on its PATH.
func programFile(call *watch.Call) string {
	if path.Base(call.Argv[0]) == path.Base(call.Path) {
		return call.Path
	}
	return call.Argv[0]
}

func withArgs(call *watch.Call, args []string) []string {
	return slices.Concat(call.Argv[:len(call.Argv)-len(argsOf(call))], args)
}

// withFlags adds flags after the others, so that they win, and before a `--`.
func withFlags(args []string, flags ...string) []string {
	end := slices.Index(args, "--")
	if end < 0 {
		end = len(args)
	}
	return slices.Concat(args[:end], flags, args[end:])
}

// without drops some switches, and some flags with their values.
func without(args []string, switches, valued ecosystem.Words) (kept []string) {
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		switch {
		case valued.Has(name) && !hasValue:
			i++
		case !valued.Has(name) && !switches.Has(name):
			kept = append(kept, args[i])
		}
	}
	return kept
}

// only keeps just what [without] would drop.
func only(args []string, switches, valued ecosystem.Words) (kept []string) {
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		switch {
		case valued.Has(name) && !hasValue && i+1 < len(args):
			kept = append(kept, args[i], args[i+1])
			i++
		case valued.Has(name), switches.Has(name):
			kept = append(kept, args[i])
		}
	}
	return kept
}

func variable(call *watch.Call, name string) string {
	for _, entry := range slices.Backward(call.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
