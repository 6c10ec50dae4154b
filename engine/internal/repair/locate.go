package repair

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/repair/probe"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/verify"
)

const (
	maxSuspects, shownSuspects = 80, 10
	// The shares of a suspect's score.
	ochiaiShare, tarantulaShare, traceShare, changeShare = 0.55, 0.1, 0.1, 0.25
	// nearShare is for a line that the evidence only comes close to.
	nearShare = 0.05
)

// A location is what is known of where a failure's cause lies.
type location struct {
	suspects []record.Suspect
	tests    []probe.Test
}

type spot struct {
	file string
	line int
}

// suspects ranks the lines that may cause the failure that is left.
func (r *repairer) suspects(ctx context.Context) (*location, error) {
	if r.red.located != nil {
		return r.red.located, nil
	}
	sources, err := openSources(ctx, r.red)
	if err != nil {
		return nil, err
	}
	defer sources.Close()
	found := &location{}
	if !isDeterministic(r.red.category()) && testCallOf(r.red) != nil {
		r.Workspace.Progress("measuring which lines each test runs")
		// Without coverage the log and the change are still there to go by.
		_ = r.atFailure(ctx, r.red, offline, func(job *pausedJob) (err error) {
			found.tests, err = r.measure(ctx, job, sources)
			return err
		})
	}
	authors, err := r.authorsHunks(ctx)
	if err != nil {
		return nil, err
	}
	found.suspects = rank(sources, found.tests, authors)
	r.red.located, r.result.Suspects = found, append([]record.Suspect{}, found.suspects[:min(len(found.suspects), shownSuspects)]...)
	if len(found.suspects) > 0 && r.red.failsInTests() && r.red == r.first {
		r.result.Cause = strings.TrimSpace(fmt.Sprintf("%s (the likeliest place is %s:%d)", r.result.Cause, found.suspects[0].File, found.suspects[0].Line))
	}
	return found, ctx.Err()
}

var (
	failedPackage = lazy.Regexp(`(?m)^FAIL\s+(\w\S*)\s+[\d.]+s$`)
	scriptTest    = lazy.Regexp("\\b(?:test|it)\\(\\s*(?:'([^'\\\\]+)'|\"([^\"\\\\]+)\"|`([^`$\\\\]+)`)")
)

func (job *pausedJob) target(r *repairer, call *testCall) probe.Target {
	return probe.Target{Machine: job.m, Call: call.Call, Root: job.root, Failed: job.failure.Tests, Until: r.allowance(locateShare)}
}

func (r *repairer) measure(ctx context.Context, job *pausedJob, sources *sourceFiles) ([]probe.Test, error) {
	call := testCallOf(job.attempt)
	if call == nil {
		return nil, nil
	}
	switch call.runner.Name {
	case "pytest", "unittest", "python":
		tests, err := probe.Python(ctx, job.target(r, call))
		// If the log names the failed tests, any other that fails here is only slow, or depends on the tests before it.
		return slices.DeleteFunc(tests, func(test probe.Test) bool {
			named := slices.ContainsFunc(job.failure.Tests, func(name string) bool {
				return strings.HasSuffix(test.Name, ecosystem.ShortTestName(cmp.Or(ecosystem.UnittestID(name), name)))
			})
			failed := test.Outcome == probe.Failed || test.Outcome == probe.Hung
			matchesLog := named || len(job.failure.Tests) == 0
			isRealFailure := failed && matchesLog
			return test.Outcome != probe.Passed && !isRealFailure
		}), err
	case "go test":
		if match := failedPackage().FindStringSubmatch(job.output()); match != nil {
			return probe.Go(ctx, job.target(r, call), match[1])
		}
	case "node --test", "jest", "vitest", "mocha":
		names := slices.Clone(job.failure.Tests[:min(len(job.failure.Tests), 5)])
		for _, file := range sources.failedTestFiles() {
			for _, match := range scriptTest().FindAllStringSubmatch(sources.read(file), -1) {
				if name := cmp.Or(match[1:]...); !slices.ContainsFunc(names, func(known string) bool { return strings.HasSuffix(known, name) }) {
					names = append(names, name)
				}
			}
		}
		only := func(test string) []string { return call.only([]string{test}) }
		return probe.JavaScript(ctx, job.target(r, call), call.runner.Name, names, only, func(file string) string { return sources.read(sources.resolve(file)) })
	}
	return nil, nil
}

// failedTestFiles are the files of tests that the log points into.
func (s *sourceFiles) failedTestFiles() (files []string) {
	for _, place := range s.places {
		if ecosystem.IsTest(place.File) && !slices.Contains(files, place.File) {
			files = append(files, place.File)
		}
	}
	return files[:min(len(files), 5)]
}

// spectrum gives each line that a failing test ran its Ochiai and Tarantula scores.
func spectrum(tests []probe.Test, resolve func(string) string) map[spot]*record.Suspect {
	counts, totals, resolved := map[spot][2]float64{}, [2]float64{}, map[string]string{}
	for _, test := range tests {
		failed := 0
		if test.Outcome != probe.Passed {
			failed = 1
		}
		ran := map[spot]bool{}
		for name, lines := range test.Lines {
			if _, known := resolved[name]; !known {
				resolved[name] = resolve(name)
			}
			for _, line := range lines {
				ran[spot{resolved[name], line}] = true
			}
		}
		for at := range ran {
			count := counts[at]
			count[failed]++
			counts[at] = count
		}
		totals[failed] += min(float64(len(ran)), 1)
	}
	scores := map[spot]*record.Suspect{}
	for at, count := range counts {
		if passed, failed := count[0], count[1]; failed > 0 && at.file != "" {
			failRate, passRate := failed/totals[1], passed/max(totals[0], 1)
			scores[at] = &record.Suspect{Ochiai: failed / math.Sqrt(totals[1]*(failed+passed)), Tarantula: failRate / (failRate + passRate)}
		}
	}
	return scores
}

// rank joins coverage with the lines that the log names and those that the author changed.
func rank(sources *sourceFiles, tests []probe.Test, authors []hunk) (ranked []record.Suspect) {
	found, inTests := spectrum(tests, sources.resolveCovered), !isDeterministic(sources.red.category())
	mayHoldCause := func(file string) bool {
		isProductCode := ecosystem.IsSource(file) && !ecosystem.IsTest(file) && !verify.IsSetup(file)
		return isProductCode || !inTests
	}
	maps.DeleteFunc(found, func(at spot, _ *record.Suspect) bool { return !mayHoldCause(at.file) })
	measured := len(found) > 0
	at := func(file string, line int) *record.Suspect {
		if found[spot{file, line}] == nil {
			found[spot{file, line}] = &record.Suspect{}
		}
		return found[spot{file, line}]
	}
	for _, place := range sources.places {
		at(place.File, place.Line).InTrace = true
	}
	for _, h := range authors {
		lines := max(len(h.added), 1)
		if h.whole {
			lines = strings.Count(sources.read(h.Name), "\n")
		}
		for line := h.newAt + 1; line <= h.newAt+min(lines, 2000) && mayHoldCause(h.Name); line++ {
			// A changed line that no failing test runs may still be a constant that one reads.
			if inTests || found[spot{h.Name, line}] != nil {
				at(h.Name, line).Changed = true
			}
		}
	}
	if inTests {
		for _, near := range nearby(sources, measured) {
			at(near.file, near.line).Score = nearShare
		}
	}
	// Of lines with one score, the one with more in it to get wrong comes first.
	weights := map[string]map[int]int{}
	for place, suspect := range found {
		if !mayHoldCause(place.file) {
			continue
		}
		if weights[place.file] == nil {
			weights[place.file] = template.Density(place.file, sources.read(place.file))
		}
		if inTests && weights[place.file][place.line] == 0 {
			continue
		}
		score, most := suspect.Score+ochiaiShare*suspect.Ochiai+tarantulaShare*suspect.Tarantula, 1.0
		if suspect.InTrace {
			score += traceShare
		}
		if suspect.Changed && (suspect.Ochiai > 0 || !measured) {
			score += changeShare
		} else if suspect.Changed {
			score += nearShare
		}
		if !measured {
			most = traceShare + changeShare + nearShare
		}
		round := func(x float64) float64 { return math.Round(min(x, 1)*1000) / 1000 }
		suspect.File, suspect.Line = place.file, place.line
		suspect.Score, suspect.Ochiai, suspect.Tarantula = round(score/most), round(suspect.Ochiai), round(suspect.Tarantula)
		ranked = append(ranked, *suspect)
	}
	slices.SortFunc(ranked, func(a, b record.Suspect) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), weights[b.File][b.Line]-weights[a.File][a.Line], cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return ranked[:min(len(ranked), maxSuspects)]
}

// resolveCovered also takes the names in Go's profiles, which start with the module's path.
func (s *sourceFiles) resolveCovered(name string) string {
	for rest, more := name, path.Ext(name) == ".go"; more; _, rest, more = strings.Cut(rest, "/") {
		if file := s.resolve(rest); file != "" {
			return file
		}
	}
	return s.resolve(name)
}

// nearby lists the lines of the functions that the trace passes through or that the failed tests call.
// With coverage it lists only what coverage misses: the constants of the files that those tests name.
func nearby(sources *sourceFiles, measured bool) (spots []spot) {
	text, traced := sources.red.output(), map[string][]int{}
	for _, place := range sources.places {
		traced[place.File] = append(traced[place.File], place.Line)
	}
	files := slices.Sorted(maps.Keys(traced))
	// A test that never ends leaves no trace, but the command may name it.
	for _, call := range sources.red.stepCalls(sources.red.FailedStep()) {
		for _, arg := range call.Argv {
			if file, _ := sources.red.inRepo(call.Dir, arg); ecosystem.IsSource(file) && sources.has(file) {
				files = append(files, file)
			}
		}
	}
	if len(files) == 0 {
		files = slices.DeleteFunc(slices.Clone(sources.names), func(name string) bool { return !ecosystem.IsSource(name) || !ecosystem.IsTest(name) })
	}
	languages, dirs := map[*ecosystem.Ecosystem]bool{}, map[string]bool{}
	for _, file := range files[:min(len(files), 10)] {
		text, languages[ecosystem.OfSource(file)], dirs[path.Dir(file)] = text+sources.read(file), true, true
	}
	words, read := map[string]bool{}, 0
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !template.InName(r) }) {
		words[word] = true
	}
	for _, file := range sources.names {
		language := ecosystem.OfSource(file)
		if language == nil || !languages[language] {
			continue
		}
		inSameGoPackage := language == ecosystem.Go && dirs[path.Dir(file)]
		related := words[stem(file)] || traced[file] != nil || inSameGoPackage || language.Language.IndexFiles.Has(stem(file))
		if !related || ecosystem.IsTest(file) || ecosystem.IsVendored(file) {
			continue
		}
		read++
		if read > 30 {
			break
		}
		for _, line := range template.Reach(file, sources.read(file), words, traced[file], measured) {
			spots = append(spots, spot{file, line})
		}
	}
	return spots
}
