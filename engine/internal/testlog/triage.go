// Package testlog reads what test runners, compilers and linters print.
package testlog

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	maxExcerpt     = 60
	maxFailedSteps = 10
	// maxHits bounds the lines kept for each kind of signal.
	maxHits = 200
)

// Failure is what a failed job's log says.
type Failure struct {
	record.Triage
	// Script is what the failed step was told to run, as its header shows it.
	Script string
	// Later are the steps that failed after it.
	Later []Failure
	// causes are the lines that decided the category, without what is incidental.
	causes []string
}

// A step is the part of a log that one step printed.
type step struct {
	title    string
	script   []string
	inHeader bool
	hits     map[int][]record.LogLine
	tail     []record.LogLine
}

// Triage finds the first step that failed, and its cause. A log that marks no
// step as failed is read as the output of one command.
func Triage(log io.Reader) (Failure, error) {
	var failed []*step
	var flagged *step
	current := &step{hits: map[int][]record.LogLine{}}
	err := eachLine(log, func(number int, text string) {
		title, starts := strings.CutPrefix(text, "##[group]Run ")
		switch {
		case len(failed) == maxFailedSteps:
		case starts || text == "Post job cleanup.":
			current = &step{title: title, inHeader: starts, hits: map[int][]record.LogLine{}}
		case current.inHeader:
			if current.inHeader = text != "##[endgroup]"; current.inHeader && len(current.script) < maxHits {
				current.script = append(current.script, text)
			}
		default:
			current.add(record.LogLine{Line: number, Text: text})
			if strings.HasPrefix(text, "##[error]Process completed with exit code") {
				failed, current = append(failed, current), &step{hits: map[int][]record.LogLine{}}
			} else if strings.HasPrefix(text, "##[error]") {
				flagged = current
			}
		}
	})
	if len(failed) == 0 {
		return cmp.Or(flagged, current).explain(), err
	}
	first := failed[0].explain()
	for _, later := range failed[1:] {
		first.Later = append(first.Later, later.explain())
	}
	return first, err
}

func (s *step) add(line record.LogLine) {
	if line.Text == "" {
		return
	}
	if s.tail = append(s.tail, line); len(s.tail) > maxExcerpt {
		s.tail = s.tail[1:]
	}
	for i, signal := range signals {
		if len(s.hits[i]) < maxHits && signal.pattern.MatchString(line.Text) {
			s.hits[i] = append(s.hits[i], line)
			return
		}
	}
}

func (s *step) explain() Failure {
	failure := Failure{Triage: record.Triage{Category: record.CategoryUnknown, FailedStep: s.title, Tests: []string{}}}
	if end := slices.IndexFunc(s.script, func(line string) bool { return strings.HasPrefix(line, "shell: ") }); end >= 0 {
		failure.Script = strings.Join(s.script[:end], "\n")
	}
	var hits []record.LogLine
	for i, signal := range signals {
		if hits = s.hits[i]; len(hits) == 0 {
			continue
		}
		failure.Category = signal.category
		for _, hit := range hits {
			cause := strings.Join(strings.Fields(incidental.ReplaceAllString(hit.Text, "")), " ")
			if name := cmp.Or(signal.pattern.FindStringSubmatch(hit.Text)[1:]...); name != "" && signal.category == record.CategoryTest {
				cause, failure.Tests = name, append(failure.Tests, name)
			}
			failure.causes = append(failure.causes, cause)
		}
		break
	}
	failure.Tests = slices.Compact(slices.Sorted(slices.Values(failure.Tests)))
	failure.causes = slices.Compact(slices.Sorted(slices.Values(failure.causes)))
	if failure.Tests == nil {
		failure.Tests = []string{}
	}
	failure.Excerpt = excerpt(hits, s.tail)
	identity := failure.causes
	if len(identity) == 0 {
		identity = []string{incidental.ReplaceAllString(s.title, "")}
	}
	failure.Fingerprint = record.Fingerprint(append([]string{string(failure.Category)}, identity...)...)
	return failure
}

// excerpt gives up to half its lines to the first signals, and the rest to the end of the step.
func excerpt(hits, tail []record.LogLine) []record.LogLine {
	lines := append([]record.LogLine{}, hits[:min(len(hits), maxExcerpt/2)]...)
	for _, line := range slices.Backward(tail) {
		if len(lines) < maxExcerpt && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	slices.SortFunc(lines, func(a, b record.LogLine) int { return a.Line - b.Line })
	return lines
}

// Same reports whether two logs show the same failure: a cause in common, or,
// where neither names one, the same step.
func (f Failure) Same(other Failure) bool {
	if len(f.causes) == 0 && len(other.causes) == 0 {
		return incidental.ReplaceAllString(f.FailedStep, "") == incidental.ReplaceAllString(other.FailedStep, "") ||
			f.FailedStep == "" || other.FailedStep == ""
	}
	return slices.ContainsFunc(f.causes, func(cause string) bool { return slices.Contains(other.causes, cause) })
}

// Text is the excerpt as plain lines.
func (f Failure) Text() string {
	var text strings.Builder
	for _, line := range f.Excerpt {
		text.WriteString(line.Text + "\n")
	}
	return text.String()
}
