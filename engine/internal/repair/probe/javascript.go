package probe

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/pipeproof/pipeproof/engine/internal/testlog"
)

const maxScriptTests = 30

// JavaScript measures tests one process at a time. only gives the command for one test, and read the
// text of a file of the sandbox. Jest and Vitest rewrite what they load, so their own reports are used.
func JavaScript(ctx context.Context, t Target, runner string, names []string, only func(test string) []string, read func(file string) string) (tests []Test, err error) {
	for _, name := range names[:min(len(names), maxScriptTests)] {
		if time.Now().After(t.Until) {
			break
		}
		argv, env := only(name), []string{"NODE_V8_COVERAGE=" + dir}
		switch runner {
		case "jest":
			argv, env = append(argv, "--coverage", "--coverageReporters=json", "--coverageThreshold={}", "--coverageDirectory="+dir), nil
		case "vitest":
			argv, env = append(argv, "--coverage.enabled", "--coverage.reporter=json", "--coverage.reportOnFailure", "--coverage.reportsDirectory="+dir), nil
		}
		exit, err := t.run(ctx, argv, env...)
		if err != nil {
			return tests, err
		}
		reports, err := t.take(ctx, "coverage-*.json")
		if err != nil || reports == "" {
			return tests, err
		}
		if exit.Code != 0 || testlog.Ran(exit.Output) > 0 {
			tests = append(tests, Test{Name: name, Outcome: outcomeOf(exit), Lines: parseCoverage(reports, read)})
		}
	}
	return tests, nil
}

type v8Script struct {
	URL       string
	Functions []struct {
		Ranges []v8Range
	}
}

type v8Range struct{ StartOffset, EndOffset, Count int }

type istanbulFile struct {
	StatementMap map[string]struct{ Start struct{ Line int } }
	S            map[string]int
}

// parseCoverage reads a series of V8's reports or of Istanbul's.
func parseCoverage(reports string, read func(string) string) map[string][]int {
	lines := map[string][]int{}
	for decoder := json.NewDecoder(strings.NewReader(reports)); ; {
		var report map[string]json.RawMessage
		if decoder.Decode(&report) != nil {
			return lines
		}
		var scripts []v8Script
		if json.Unmarshal(report["result"], &scripts) == nil {
			for _, script := range scripts {
				if file, local := strings.CutPrefix(script.URL, "file://"); local {
					lines[file] = append(lines[file], script.lines(read(file))...)
				}
			}
			continue
		}
		for file, entry := range report {
			var measured istanbulFile
			_ = json.Unmarshal(entry, &measured) // what cannot be read covers nothing
			for id, statement := range measured.StatementMap {
				if measured.S[id] > 0 {
					lines[file] = append(lines[file], statement.Start.Line)
				}
			}
		}
	}
}

// lines lists those whose first character ran. V8 counts in UTF-16, and an inner range overrides an outer one.
func (s v8Script) lines(text string) (lines []int) {
	var ranges []v8Range
	for _, function := range s.Functions {
		ranges = append(ranges, function.Ranges...)
	}
	slices.SortStableFunc(ranges, func(a, b v8Range) int { return (a.EndOffset - a.StartOffset) - (b.EndOffset - b.StartOffset) })
	offset := 0
	for i, line := range strings.SplitAfter(text, "\n") {
		start := offset + strings.IndexFunc(line, func(r rune) bool { return !unicode.IsSpace(r) })
		inner := slices.IndexFunc(ranges, func(r v8Range) bool { return r.StartOffset <= start && start < r.EndOffset })
		if start >= offset && inner >= 0 && ranges[inner].Count > 0 {
			lines = append(lines, i+1)
		}
		offset += len(utf16.Encode([]rune(line)))
	}
	return lines
}
