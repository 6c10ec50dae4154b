package record

import (
	"math"
	"slices"
)

// Score is a pipeline's resilience, from 0 to 100.
type Score struct {
	Value int    `json:"value"`
	Grade string `json:"grade"`
	// StaticOnly is set when no experiment reached a verdict. Such a score is
	// compared only with its like.
	StaticOnly bool `json:"static_only"`
	// Partial is set when something was not read or not run: a file, a remote workflow, a
	// job, or experiments that the budget left out. A partial score never gates.
	Partial bool  `json:"partial,omitempty"`
	Parts   Parts `json:"parts"`
}

// Parts are the points left of each weight: 40, 25, 20 and 15.
type Parts struct {
	Survival    float64 `json:"survival"`
	Containment float64 `json:"containment"`
	Recovery    float64 `json:"recovery"`
	Coverage    float64 `json:"coverage"`
}

const (
	survivalWeight    = 40
	containmentWeight = 25
	recoveryWeight    = 20
	coverageWeight    = 15
	// Each repeat of a rule costs this share of the occurrence before it.
	repeatShare = 0.4
)

// ScoreOf scores a set of findings and experiments. Each part loses points for
// distinct findings, so adding one never raises the score.
func ScoreOf(findings []Finding, experiments []Experiment) *Score {
	parts := Parts{
		Survival:    pointsLeft(survivalWeight, findings, survivalCost),
		Containment: pointsLeft(containmentWeight, findings, containmentCost),
		Recovery:    pointsLeft(recoveryWeight, findings, recoveryCost),
		Coverage:    coverageWeight,
	}
	conclusive := map[Agent]bool{}
	score := &Score{StaticOnly: true}
	for _, e := range experiments {
		conclusive[e.Agent] = conclusive[e.Agent] || e.Verdict != Inconclusive
		score.StaticOnly = score.StaticOnly && e.Verdict == Inconclusive
		score.Partial = score.Partial || e.leavesGap()
	}
	if score.StaticOnly {
		score.Partial = false
	} else {
		for _, reached := range conclusive {
			if !reached {
				parts.Coverage = max(0, parts.Coverage-coverageWeight/6.0)
			}
		}
	}
	if noDefectWasSettled(experiments) {
		parts.Coverage = 0
	}
	score.Parts = parts
	// Rounding down keeps 100 for a pipeline with no finding at all.
	score.Value = int(math.Floor(parts.Survival + parts.Containment + parts.Recovery + parts.Coverage + 1e-9))
	score.Grade = grade(score.Value)
	return score
}

// leavesGap reports whether the entry stands for something that should have been seen, and was not.
func (e Experiment) leavesGap() bool {
	unsettledDefect := e.Kind == BrokenSource && e.Verdict == Inconclusive
	return e.RedControl || e.OutOfBudget || e.Fault == ControlFault || unsettledDefect
}

// noDefectWasSettled holds when broken code passed all that could be run, and only what could not be run might stop it.
func noDefectWasSettled(experiments []Experiment) bool {
	defects := slices.DeleteFunc(slices.Clone(experiments), func(e Experiment) bool { return e.Kind != BrokenSource || e.OutOfBudget })
	return len(defects) > 0 && !slices.ContainsFunc(defects, func(e Experiment) bool { return e.Verdict != Inconclusive })
}

// CutShort reports whether the budget or a red control ended the attack early, so that another try may get further.
func (r *Run) CutShort() bool {
	return slices.ContainsFunc(r.Experiments, func(e Experiment) bool { return e.RedControl || e.OutOfBudget })
}

// MarkPartial makes the score partial if the run has left anything out.
func (r *Run) MarkPartial() {
	if len(r.Skipped)+len(r.UnreadCalls) > 0 || slices.ContainsFunc(r.Experiments, Experiment.leavesGap) {
		r.Score.Partial = true
	}
}

// GradeOf returns the letter for a score or a trust from 0 to 100.
func GradeOf(value int) string { return grade(value) }

func grade(value int) string {
	switch {
	case value >= 90:
		return "A"
	case value >= 75:
		return "B"
	case value >= 60:
		return "C"
	case value >= 40:
		return "D"
	default:
		return "F"
	}
}

// pointsLeft charges each rule's costliest occurrence in full and the others less and less.
func pointsLeft(weight float64, findings []Finding, cost func(Finding) float64) float64 {
	costs := map[string][]float64{}
	var rules []string
	for _, f := range findings {
		if costs[f.Rule] == nil {
			rules = append(rules, f.Rule)
		}
		costs[f.Rule] = append(costs[f.Rule], cost(f))
	}
	slices.Sort(rules) // a fixed order of addition gives the same float every time
	penalty := 0.0
	for _, rule := range rules {
		slices.Sort(costs[rule])
		share := 1.0
		for _, c := range slices.Backward(costs[rule]) {
			penalty += c * share
			share *= repeatShare
		}
	}
	return math.Floor(max(0, weight-penalty)*100+1e-6) / 100
}

func survivalCost(f Finding) float64 {
	cost := [...]float64{0, 1, 4, 20, 36}[f.Severity.Rank()]
	if f.Evidence == Proved {
		cost *= 1.25
	}
	return cost
}

func containmentCost(f Finding) float64 {
	reach := float64(min(f.Reach.Jobs, 3))
	for _, reached := range []bool{f.Reach.RequiredCheck, f.Reach.Secrets, f.Reach.WriteToken} {
		if reached {
			reach += 4
		}
	}
	// Even a fault that reaches nothing else spoils its own job.
	return (4 + reach) * [...]float64{0, 0, 0.15, 1, 2}[f.Severity.Rank()]
}

// recoveryCost charges the time that a fault wastes. A failure that CI hides is
// found latest of all, by someone else.
func recoveryCost(f Finding) float64 {
	switch f.Agent {
	case FalseGreen:
		return [...]float64{0, 0, 2, 10, 16}[f.Severity.Rank()]
	case Timing, Network:
		return [...]float64{0, 1, 3, 6, 10}[f.Severity.Rank()]
	default:
		return 0
	}
}
