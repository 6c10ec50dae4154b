package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

func init() { actions["re-actors/alls-green"] = action(step.allGreen) }

// allGreen fails unless every needed job passed, or may fail or be skipped.
func (s step) allGreen(context.Context) error {
	jobs, _ := parseJSON(s.input("jobs")).(*eval.Object)
	if jobs.Len() == 0 {
		return running.Failure("The input `jobs` must be toJSON(needs), with at least one job.")
	}
	// An input is a JSON list, or names with commas between them.
	lists := func(input, job string) bool {
		return slices.Contains(strings.FieldsFunc(s.input(input), func(r rune) bool { return strings.ContainsRune(`[]", `+"\n", r) }), job)
	}
	for name, job := range jobs.All {
		result := textAt(job, "result")
		allowedSkip := result == "skipped" && lists("allowed-skips", name)
		if result != "success" && !allowedSkip && !lists("allowed-failures", name) {
			return running.Failure(fmt.Sprintf("The job %s ended as %s.", name, result))
		}
	}
	return nil
}
