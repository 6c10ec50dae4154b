package record

import (
	"fmt"
	"slices"
	"strings"
)

// ProofGap says why a proof has no result, which is when the jobs that test were not green with no fault. It is "" otherwise.
func (r *Run) ProofGap() string {
	if slices.ContainsFunc(r.Experiments, func(e Experiment) bool { return e.Fault != ControlFault }) {
		return ""
	}
	anyTestRan := slices.ContainsFunc(r.Jobs, func(job Job) bool { return len(job.Tests) > 0 })
	for _, e := range r.Experiments {
		if e.RedControl || !anyTestRan {
			return strings.TrimPrefix(e.Job+": "+e.Reason, ": ")
		}
	}
	return ""
}

// ProofLine sums up a proof, such as "4 new tests ran, 3 fail without this change, 11 of 11 defects were noticed".
func (r *Run) ProofLine() string {
	if r.ProofGap() != "" {
		if slices.ContainsFunc(r.Experiments, func(e Experiment) bool { return e.RedControl }) {
			return "Nothing is proved, since the tests were not green with no fault"
		}
		return "Nothing is proved, since no job was seen to run a test"
	}
	var parts []string
	say := func(n int, one, many string) {
		if n == 1 {
			parts = append(parts, "1 "+one)
		} else if n > 1 {
			parts = append(parts, fmt.Sprint(n, " ", many))
		}
	}
	tests := func(match func(ChangedTest) bool) int {
		return len(slices.DeleteFunc(slices.Clone(r.Tests), func(t ChangedTest) bool { return !match(t) }))
	}
	say(tests(func(t ChangedTest) bool { return t.Change == TestSilenced }), "test was silenced", "tests were silenced")
	say(tests(func(t ChangedTest) bool { return t.Change == TestAdded && t.Ran }), "new test ran", "new tests ran")
	say(tests(func(t ChangedTest) bool { return t.Change == TestAdded && !t.Ran }), "new test was not seen to run", "new tests were not seen to run")
	say(tests(func(t ChangedTest) bool { return t.Change == TestEdited && t.Ran }), "edited test ran", "edited tests ran")
	say(tests(func(t ChangedTest) bool { return t.FailsWithoutChange }), "fails without this change", "fail without this change")
	say(tests(func(t ChangedTest) bool { return t.Change == TestRemoved }), "test was removed", "tests were removed")
	verdicts := map[Verdict]int{}
	for _, e := range r.Experiments {
		if e.Kind == ChangedLine {
			verdicts[e.Verdict]++
		}
	}
	if judged := verdicts[Held] + verdicts[Broke]; judged == 1 {
		parts = append(parts, fmt.Sprintf("%d of 1 defect was noticed", verdicts[Held]))
	} else if judged > 1 {
		parts = append(parts, fmt.Sprintf("%d of %d defects were noticed", verdicts[Held], judged))
	}
	say(verdicts[Inconclusive], "defect has no verdict", "defects have no verdict")
	if len(parts) == 0 {
		return "No test changed, and no changed line could take a defect"
	}
	return strings.Join(parts, ", ")
}
