package report

import (
	"fmt"

	"github.com/pipeproof/pipeproof/engine/record"
)

func (t *terminal) proof(run *record.Run) {
	if len(run.Tests) > 0 {
		t.line(0, t.paint(ansiBold, "Tests"))
	}
	for _, test := range run.Tests {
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
	if len(run.Tests) > 0 {
		t.line(0)
	}
	t.line(0, t.paint(ansiBold, run.ProofLine()+"."))
}
