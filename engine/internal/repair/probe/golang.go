package probe

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

const (
	maxGoTests = 150
	goBinary   = dir + "/tests"
)

var goResult = lazy.Regexp(`(?m)^\s*--- (PASS|FAIL): (\S+)`)

// Go measures the tests of one package, given by its import path. A test with
// subtests is measured one subtest at a time. The files' names start with an import path.
func Go(ctx context.Context, t Target, pkg string) (tests []Test, err error) {
	var tags []string
	for i, arg := range t.Call.Argv {
		if strings.HasPrefix(arg, "-tags=") {
			tags = []string{arg}
		} else if i > 0 && t.Call.Argv[i-1] == "-tags" {
			tags = []string{"-tags", arg}
		}
	}
	const build = `out=$1 pkg=$2; shift 2; go test "$@" -c -vet=off -cover -coverpkg="./...,$pkg" -o "$out" "$pkg" >/dev/null 2>&1 && go list "$@" -f '{{.Dir}}' "$pkg"`
	built, err := t.run(ctx, append([]string{"sh", "-c", build, "sh", goBinary, pkg}, tags...))
	if err != nil || built.Code != 0 {
		return nil, err
	}
	run := func(args ...string) (watch.Exit, error) {
		return t.run(ctx, append([]string{"env", "-C", strings.TrimSpace(built.Output), goBinary, "-test.timeout=20s"}, args...))
	}
	// A panic ends a run early, so the list comes from the binary too.
	all, err := run("-test.v")
	if err != nil {
		return nil, err
	}
	listed, err := run("-test.list=^(Test|Example|Fuzz)")
	for _, name := range goLeaves(t.Failed, all.Output, listed.Output) {
		if err != nil || len(tests) == maxGoTests || time.Now().After(t.Until) {
			break
		}
		var exit watch.Exit
		var profile string
		if exit, err = run("-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^")+"$", "-test.coverprofile="+dir+"/profile"); err == nil {
			profile, err = t.take(ctx, "profile")
			tests = append(tests, Test{Name: name, Outcome: outcomeOf(exit), Lines: parseProfile(profile)})
		}
	}
	return tests, err
}

// goLeaves lists the tests that have no subtests: those that failed, then their siblings, then the rest.
func goLeaves(failed []string, verbose, listed string) (leaves []string) {
	names := slices.Clone(failed)
	for _, match := range goResult().FindAllStringSubmatch(verbose, -1) {
		names = append(names, match[2])
	}
	names = append(names, strings.Fields(listed)...)
	skip := map[string]bool{}
	for _, name := range names {
		for at := strings.LastIndex(name, "/"); at > 0; at = strings.LastIndex(name[:at], "/") {
			skip[name[:at]] = true
		}
	}
	for _, name := range names {
		if !skip[name] && (strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Example") || strings.HasPrefix(name, "Fuzz")) {
			leaves, skip[name] = append(leaves, name), true
		}
	}
	distance := func(name string) int {
		if slices.Contains(failed, name) {
			return 0
		} else if slices.Contains(failed, strings.Split(name, "/")[0]) {
			return 1
		}
		return 2
	}
	slices.SortStableFunc(leaves, func(a, b string) int { return distance(a) - distance(b) })
	return leaves
}

var goBlock = lazy.Regexp(`(?m)^(.+):(\d{1,6})\.\d+,(\d{1,6})\.\d+ \d+ [1-9]\d*$`)

// maxBlock bounds the lines taken from one entry of a report.
const maxBlock = 500

func parseProfile(profile string) map[string][]int {
	lines := map[string][]int{}
	for _, match := range goBlock().FindAllStringSubmatch(profile, -1) {
		first, _ := strconv.Atoi(match[2]) // the pattern allows only digits
		last, _ := strconv.Atoi(match[3])
		for line := first; line <= min(last, first+maxBlock); line++ {
			lines[match[1]] = append(lines[match[1]], line)
		}
	}
	return lines
}
