// Package testlog reads what test runners, compilers and linters print.
package testlog

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/record"
)

const maxFailedSteps = 10

// Triage explains the step that most likely failed the job. A log that marks no
// step as failed is read as the output of one command.
func Triage(log io.Reader) (record.Triage, error) {
	failures, err := Failures(log)
	return failures[0], err
}

// Of is [Triage] for a log that is in memory.
func Of(log string) record.Triage {
	failure, _ := Triage(strings.NewReader(log)) // reading a string cannot fail
	return failure
}

// Failures explains every failed step, since one with continue-on-error looks like any other
// in a log. The likeliest comes first, and there is always one. The log may be JUnit XML.
func Failures(log io.Reader) ([]record.Triage, error) {
	lines := decoded(log)
	if isJUnit(lines) {
		s, err := readJUnit(lines)
		return []record.Triage{s.explain(record.LogLine{})}, err
	}
	j := &stepCutter{current: newStep(record.LogLine{})}
	err := eachLine(lines, func(number int, text string) { j.read(record.LogLine{Line: number, Text: text}) })
	j.next(nil)
	if len(j.failed) == 0 {
		j.failed = []*step{cmp.Or(j.flagged, j.last, newStep(record.LogLine{}))}
	}
	var failures []record.Triage
	for _, s := range j.failed {
		failures = append(failures, s.explain(j.name))
	}
	// A job goes on after a failure that it tolerates, and after a real one only to report it.
	telling := slices.IndexFunc(failures, func(f record.Triage) bool {
		return f.Category != record.CategoryUnknown && !reports().MatchString(f.FailedStep)
	})
	if telling > 0 {
		failures[0], failures[telling] = failures[telling], failures[0]
	}
	return failures, err
}

var reports = lazy.Regexp(`(?i)upload|report|comment|codecov|coveralls|notify|slack|publish|github-script|\bcat\b|\blogs\b`)

const jobNamePrefix = "Complete job name: "

// A stepCutter cuts a log into steps, and keeps those that failed.
type stepCutter struct {
	name    record.LogLine
	current *step
	failed  []*step
	// flagged is the last step with an error that did not end it, and last the last with any output.
	flagged, last *step
	inHeader      bool
}

func (j *stepCutter) read(line record.LogLine) {
	switch text := line.Text; {
	case len(j.failed) == maxFailedSteps:
	case strings.HasPrefix(text, "##[group]Run "):
		j.next(newStep(line))
		j.inHeader = true
	case j.inHeader && !strings.HasPrefix(text, "##[error]"):
		j.inHeader = text != "##[endgroup]"
		j.current.isScript = j.current.isScript || strings.HasPrefix(text, "shell: ")
	case text == "Post job cleanup." || text == "Cleaning up orphan processes":
		j.next(newStep(record.LogLine{}))
		j.current.cleansUp = true
	case strings.HasPrefix(text, jobNamePrefix) && j.name.Line == 0:
		j.name = line
	default:
		j.inHeader = false
		j.current.add(line)
		if endsStep(text) {
			j.current.ended = true
			j.next(newStep(record.LogLine{}))
		}
	}
}

func endsStep(text string) bool {
	wasStopped := strings.HasPrefix(text, "##[error]The ") && (strings.Contains(text, "timed out") || strings.Contains(text, "was canceled"))
	return wasStopped || strings.HasPrefix(text, "##[error]Process completed with exit code") || strings.HasPrefix(text, "ERROR: Job failed")
}

// next closes the current step. An action fails with an error line of its own, and a script with an exit code.
func (j *stepCutter) next(following *step) {
	switch s := j.current; {
	case s.ended, s.hasError && !s.isScript:
		j.failed = append(j.failed, s)
	case s.hasError:
		j.flagged = s
	case len(s.tail) > 0 && !s.cleansUp:
		j.last = s
	}
	j.current = following
}

// Same reports whether two logs show the same failure: a sign in common, or,
// where one has none to compare, the same step.
func Same(a, b record.Triage) bool {
	if len(a.Signs) > 0 && len(b.Signs) > 0 {
		return slices.ContainsFunc(a.Signs, func(sign string) bool { return slices.Contains(b.Signs, sign) })
	}
	mayBeSameStep := a.FailedStep == "" || b.FailedStep == "" || essence(a.FailedStep) == essence(b.FailedStep)
	return a.Category == b.Category && mayBeSameStep
}

var gone = lazy.Regexp(`(?i)logs?\b.*\bexpired|BlobNotFound|\b410\b|"message": *"(?:Gone|Not Found)"`)

// Expired reports whether a log is empty, or only GitHub's answer that it has it no more.
func Expired(failure record.Triage) bool {
	isShortAnswer := failure.Category == record.CategoryUnknown && failure.FailedStep == "" && len(failure.Excerpt) < 10
	saysGone := isShortAnswer && gone().MatchString(Text(failure))
	return len(failure.Excerpt) == 0 || saysGone
}

// Text is a failure's excerpt as plain lines.
func Text(failure record.Triage) string {
	var text strings.Builder
	for _, line := range failure.Excerpt {
		text.WriteString(line.Text + "\n")
	}
	return text.String()
}
