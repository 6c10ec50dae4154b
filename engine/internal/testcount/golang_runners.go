package testcount

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/record"
)

var goTest = &testRunner{
	starts: func(call *watch.Call) bool {
		return checkName(call) == "go test" && len(only(argsOf(call), "-c", "-list")) == 0
	},
	read: readGoTest, match: matchGo,
}

const (
	// goExtraWork are the flags that ask for more than tests.
	goExtraWork ecosystem.Words = "-bench -benchtime -fuzz -fuzztime --bench --benchtime --fuzz --fuzztime"
	// goSwitches and goValues decide which files a package has.
	goSwitches ecosystem.Words = "-race -msan -asan --race"
	goValues   ecosystem.Words = "-tags -mod -modfile -overlay --tags --mod --modfile"
	// goFilesOnly is what go calls the package of the files that are named on its command line.
	goFilesOnly = "command-line-arguments"
	goListing   = `{{.ImportPath}}{{range .TestGoFiles}}	{{$.Dir}}/{{.}}{{end}}{{range .XTestGoFiles}}	{{$.Dir}}/{{.}}{{end}}`
)

func readGoTest(ctx context.Context, r *reading) (run, error) {
	all := argsOf(r.Call)
	args := without(all, "", goExtraWork)
	// -C must come before all other flags.
	folder := only(args, "", "-C")
	rest := without(args, "", "-C")
	rest = rest[min(slices.Index(rest, "test")+1, len(rest)):]
	ran, err := r.again(ctx, rerun{
		args: slices.Concat([]string{"test"}, folder, []string{"-json"}, rest), prints: true, filter: `grep -av '"Action":"output"'`,
		left: gotestsumReport(r.launcher), skipsChecks: len(args) < len(all), parse: parseGoEvents,
	})
	if err != nil || len(ran.cases) == 0 {
		return ran, err
	}
	var packages []string
	for _, c := range ran.cases {
		packages = append(packages, c.files[0])
	}
	slices.Sort(packages)
	packages = slices.Compact(packages)
	if slices.Contains(packages, goFilesOnly) {
		packages = slices.DeleteFunc(slices.Clone(rest), func(arg string) bool { return path.Ext(arg) != ".go" || strings.HasPrefix(arg, "-") })
	}
	listing := slices.Concat([]string{"list"}, folder, []string{"-e", "-f", goListing}, only(rest, goSwitches, goValues), packages)
	_, err = r.again(ctx, rerun{args: listing, prints: true, parse: func(list string) run {
		ran.placeGoPackages(list)
		return run{}
	}})
	return ran, err
}

// gotestsumReport is the file in which gotestsum keeps the events of the `go test` that it has started, or "".
func gotestsumReport(call *watch.Call) string {
	if call.Parent == nil || programOf(call.Parent) != "gotestsum" {
		return ""
	}
	return pathGiven(argsOf(call.Parent), "--jsonfile", call.Parent.Dir)
}

// parseGoEvents reads the output of `go test -json`. Each case has its package in place of a file.
func parseGoEvents(report string) (ran run) {
	type id struct{ Package, Test string }
	var started []id
	outcomes, failedPackages := map[id]record.TestOutcome{}, map[string]bool{}
	ends := map[string]record.TestOutcome{"pass": record.TestPassed, "fail": record.TestFailed, "skip": record.TestSkipped}
	for line := range strings.Lines(report) {
		var event struct {
			id
			Action string
		}
		if json.Unmarshal([]byte(line), &event) != nil || event.Package == "" {
			continue
		}
		if _, known := outcomes[event.id]; !known {
			started = append(started, event.id)
		}
		outcomes[event.id] = worse(outcomes[event.id], ends[event.Action])
		if event.Action == "fail" && event.Test != "" {
			failedPackages[event.Package] = true
		}
	}
	for _, test := range started {
		outcome := outcomes[test]
		switch {
		case outcomes[id{Package: test.Package}] == "":
			ran.miss(reportCutShort)
		case test.Test == "" && outcome == record.TestFailed && !failedPackages[test.Package]:
			ran.addFailedFixture(test.Package, test.Package)
			ran.miss("%s failed outside its tests", test.Package)
		case test.Test == "":
		case outcome == "":
			// Its process ended under it, or its output hid its end.
			ran.add(test.Package, test.Test, 0, outcomes[id{Package: test.Package}])
		default:
			ran.add(test.Package, test.Test, 0, outcome)
		}
	}
	return ran
}

// placeGoPackages gives each case the files of its package's tests, from lines in the form of goListing.
func (r *run) placeGoPackages(listing string) {
	files := map[string][]string{}
	for line := range strings.Lines(listing) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		files[fields[0]] = fields[1:]
	}
	for i, c := range r.cases {
		r.cases[i].files, r.cases[i].isOfPackage = files[c.files[0]], true
		if len(r.cases[i].files) == 0 {
			r.miss("the files of %s could not be listed", c.files[0])
		}
	}
}

func matchGo(m *matching, c testCase) (found []*Test) {
	top, subtests, _ := strings.Cut(c.name, "/")
	var methods []*Test
	for _, file := range c.files {
		tests := m.testsIn(file)
		found = append(found, named(tests, top)...)
		// testify runs a suite's methods as subtests.
		for subtest := range strings.SplitSeq(subtests, "/") {
			for _, test := range tests {
				if strings.HasPrefix(subtest, "Test") && strings.HasSuffix(test.Name, "."+subtest) {
					methods = append(methods, test)
				}
			}
		}
	}
	if len(methods) > 1 && len(found) > 0 {
		beside := slices.DeleteFunc(slices.Clone(methods), func(method *Test) bool { return method.File != found[0].File })
		if len(beside) > 0 {
			return beside
		}
	}
	if len(methods) > 0 {
		return methods
	}
	return found
}
