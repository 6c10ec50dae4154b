package report

import "github.com/pipeproof/pipeproof/engine/record"

// SARIFIn is [SARIF] for the category of one kind of run, whichever kind this run is.
func SARIFIn(category record.Kind, run *record.Run) ([]byte, error) {
	filed := *run
	filed.Kind = category
	return SARIF(&filed)
}
