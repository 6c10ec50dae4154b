package record

import (
	"cmp"
	"fmt"
)

// Gate says whether a run passes, and if not, why. A run fails on a high or
// critical finding, or on a score below failBelow. A comparison holds only new
// findings, and its score fails only if it went down. A partial score never fails.
//
// Skipped files are not judged here: a caller must not show a run that has any as a pass.
func (r *Run) Gate(failBelow int) (passed bool, reason string) {
	blocking := 0
	for _, f := range r.Findings {
		if f.Severity.Blocks() {
			blocking++
		}
	}
	if blocking > 0 {
		adjective, noun := "", "findings"
		if r.Kind == KindCompare {
			adjective = "new "
		}
		if blocking == 1 {
			noun = "finding"
		}
		return false, fmt.Sprintf("%d %shigh or critical %s", blocking, adjective, noun)
	}
	switch score, base := r.Score, r.BaseScore; {
	case score == nil || score.Partial || score.Value >= failBelow:
		return true, ""
	case base == nil:
		return false, fmt.Sprintf("the score is %d, which is below %d", score.Value, failBelow)
	case base.Partial || score.Value >= base.Value:
		return true, ""
	default:
		return false, fmt.Sprintf("the score fell from %d to %d, which is below %d", base.Value, score.Value, failBelow)
	}
}

// ProofGate says whether a proved change passes. failOn is the least severity that fails it, and defaults to high.
// An untested line never does.
func (r *Run) ProofGate(failOn Severity) (passed bool, reason string) {
	least := cmp.Or(failOn, High)
	failing := 0
	for _, f := range r.Findings {
		if f.Rule != UntestedChange && f.Severity.Rank() >= least.Rank() {
			failing++
		}
	}
	switch failing {
	case 0:
		return true, ""
	case 1:
		return false, fmt.Sprintf("1 finding is %s or worse", least)
	}
	return false, fmt.Sprintf("%d findings are %s or worse", failing, least)
}
