package report

import (
	"fmt"

	"github.com/pipeproof/pipeproof/engine/record"
)

// soundTestsShown bounds the tests that are listed although nothing is wrong with them.
const soundTestsShown = 10

func (t *terminal) proof(run *record.Run) {
	if len(run.Tests) > 0 {
		t.line(0, t.paint(ansiBold, "Tests"))
	}
	sound := 0
	for _, test := range run.Tests {
		if test.Ran && test.Change == record.TestAdded && !t.All {
			if sound++; sound > soundTestsShown {
				continue
			}
		}
		seen := ""
		switch {
		case test.FailsWithoutChange:
			seen = "ran, and fails without this change"
		case test.Ran:
			seen = "ran"
		case test.Change != record.TestRemoved:
			seen = "was not seen to run"
		}
		if test.Note != "" {
			seen += " (" + test.Note + ")"
		}
		t.line(2, fmt.Sprintf("%-9s", t.paint("", string(test.Change))), t.paint("", terminalPlace(test.File, test.Line)+" "+test.Name), t.paint(ansiDim, seen))
	}
	if sound > soundTestsShown {
		t.line(2, t.paint(ansiDim, fmt.Sprintf("and %d more new tests that ran; --all lists them", sound-soundTestsShown)))
	}
	if len(run.Tests) > 0 {
		t.line(0)
	}
	t.line(0, t.paint(ansiBold, run.ProofLine()+"."))
}
