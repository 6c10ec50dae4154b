package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

const shownTests, shownSuspects = 20, 5

// Repair writes a repair's outcome, its evidence and its patch.
func Repair(w io.Writer, repair *record.Repair) error {
	t := &terminal{}
	t.line(0, fmt.Sprintf("%s (%s):", repair.Outcome, repair.Category), Printable(repair.Reason))
	t.line(0)
	t.fact("Cause", repair.Cause)
	for _, suspect := range repair.Suspects[:min(len(repair.Suspects), shownSuspects)] {
		t.fact("Suspect", fmt.Sprintf("%s:%d (%.2f)", suspect.File, suspect.Line, suspect.Score))
	}
	if repair.Flake != nil && repair.Outcome != record.Flaky {
		t.fact("Reruns", repair.Flake.Summary())
	}
	if repair.Patch != "" {
		t.fact("Patch from", repair.Provenance()+": "+repair.Fixer)
	}
	if repair.AddsDependency {
		t.fact("Adds", strings.Join(repair.AddedDependencies, ", ")+". Check that this is the dependency you meant.")
	}
	t.fact("Same in", strings.Join(repair.SameCause, ", "))
	t.fact("Still green", strings.Join(repair.StayedGreen, ", "))
	for _, limit := range repair.Limits {
		t.fact("Limit", limit)
	}
	t.fact("What to do", repair.Advice)
	for _, seen := range []*record.Observation{repair.Red, repair.Green} {
		if seen != nil {
			t.line(0)
			t.line(0, Printable(seen.Summary))
			t.text(4, seen.Output)
		}
	}
	if repair.Patch != "" {
		t.line(0)
		t.text(0, repair.Patch)
	}
	if repair.UnverifiedPatch != "" {
		t.line(0)
		t.line(0, "This patch was not verified:")
		t.text(0, repair.UnverifiedPatch)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

// Triage writes what a log says of its failure.
func Triage(w io.Writer, triage record.Triage) error {
	t := &terminal{}
	t.fact("Category", string(triage.Category))
	t.fact("Job", triage.Job)
	t.fact("Failed step", cmp.Or(triage.FailedStep, "not marked in the log"))
	t.fact("Cause", triage.Cause)
	for _, test := range triage.Tests[:min(len(triage.Tests), shownTests)] {
		t.fact("Failed test", test)
	}
	if rest := len(triage.Tests) - shownTests; rest > 0 {
		t.fact("Failed test", fmt.Sprintf("and %d more, which --json lists", rest))
	}
	t.fact("Fingerprint", triage.Fingerprint)
	t.line(0)
	for _, line := range triage.Excerpt {
		t.text(0, fmt.Sprintf("%6d | %s", line.Line, line.Text))
	}
	_, err := io.WriteString(w, t.String())
	return err
}

// fact writes a labelled line, unless there is nothing to say.
func (t *terminal) fact(label, text string) {
	if text != "" {
		t.line(0, fmt.Sprintf("%-12s", label+":"), Printable(text))
	}
}
