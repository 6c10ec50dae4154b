package repair

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/testcount"
	"github.com/pipeproof/pipeproof/engine/record"
)

// nameFlakyTests finds the tests behind a flake whose log names none, so that they get a history too.
// It counts an attempt's tests several times, which runs them again each time.
func (r *repairer) nameFlakyTests(ctx context.Context, a *attempt) error {
	flake := r.result.Flake
	if !flake.Mixed() || len(flake.Tests) > 0 || a.watcher == nil {
		return nil
	}
	limited, cancel := context.WithDeadlineCause(ctx, r.allowance(rerunShare), errOutOfTime)
	defer cancel()
	declared := testcount.Find(r.Workspace.Files)
	runs, failures := map[string]int{}, map[string]int{}
	for range flake.Runs {
		reports, err := a.watcher.Count(limited, r.Workspace, a.Result, a.countedCalls(), declared)
		if ctx.Err() == nil && errors.Is(context.Cause(limited), errOutOfTime) {
			break
		}
		if err != nil {
			return err
		}
		// A flake's report is missed whenever the run ends otherwise than the first. What it holds is still true.
		for _, report := range reports {
			for _, result := range report.Results {
				name := strings.TrimPrefix(result.File+"::"+result.Name, "::")
				if result.Outcome != record.TestSkipped {
					runs[name]++
				}
				if result.Outcome == record.TestFailed {
					failures[name]++
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		if tally := record.NewTally(runs[name], failures[name]); tally.Mixed() && len(flake.Tests) < maxNarrowed {
			flake.Tests = append(flake.Tests, record.TestTally{Test: name, Tally: tally})
		}
	}
	return nil
}
