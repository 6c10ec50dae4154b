package record

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Fitness is how well one kind of fault has paid in one repository.
type Fitness struct {
	Agent Agent  `json:"agent"`
	Kind  string `json:"kind"`
	// Tries counts the experiments that really ran, and Proved those that broke the pipeline.
	Tries   int     `json:"tries"`
	Proved  int     `json:"proved"`
	Minutes float64 `json:"minutes"`
	// Value is from 0 to 100. It is 50 for one finding a sandbox minute, and for a kind that is untried.
	Value int `json:"fitness"`
	// Retired kinds keep their last verdict for a job until that job changes.
	Retired bool `json:"retired"`
	// Promoted is the variant that took the default's place, if one did.
	Promoted string `json:"promoted,omitempty"`
	// Shadow is the variant last tried beside it, and Wins the runs in a row in which that did better.
	Shadow string `json:"shadow,omitempty"`
	Wins   int    `json:"wins,omitempty"`
}

// UntriedFitness is the value of a kind that has no history.
const UntriedFitness = 50

const (
	retireBelow = 20
	retireAfter = 5
	// leastMinutes is charged for any try, so that a quick kind that never finds anything also retires.
	leastMinutes = 0.25
	shadowMargin = 1.2
	promoteAfter = 3
)

// Evolution works out each kind's fitness from one repository's attacks, oldest
// first. The fittest kind comes first.
func Evolution(runs []*Run) []Fitness {
	kinds := map[string]*Fitness{}
	for _, run := range runs {
		for _, e := range run.Experiments {
			if !e.ran() {
				continue
			}
			if kinds[e.Kind] == nil {
				kinds[e.Kind] = &Fitness{Agent: e.Agent, Kind: e.Kind}
			}
			f := kinds[e.Kind]
			f.Tries, f.Minutes = f.Tries+1, f.Minutes+max(e.Seconds/60, leastMinutes)
			if e.Verdict == Broke {
				f.Proved++
			}
		}
		for _, f := range kinds {
			f.judgeShadow(run)
		}
	}
	all := []Fitness{}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		f := *kinds[kind]
		rate := (float64(f.Proved) + leastMinutes) / (f.Minutes + leastMinutes)
		f.Value = int(math.Round(100 * rate / (rate + 1)))
		// A hidden failure costs too much ever to stop looking for one.
		f.Retired = f.Value < retireBelow && f.Tries >= retireAfter && f.Agent != FalseGreen
		all = append(all, f)
	}
	slices.SortStableFunc(all, func(a, b Fitness) int { return cmp.Compare(b.Value, a.Value) })
	return all
}

func (e Experiment) ran() bool { return e.Kind != "" && e.From == "" && !e.OutOfBudget }

// judgeShadow compares a shadow with its parent on the experiments that both ran.
func (f *Fitness) judgeShadow(run *Run) {
	var shadows, parents []Experiment
	for _, shadow := range run.Shadows {
		i := slices.IndexFunc(run.Experiments, func(e Experiment) bool { return e.ID == shadow.ID && e.ran() })
		if shadow.Kind == f.Kind && shadow.ran() && i >= 0 {
			shadows, parents = append(shadows, shadow), append(parents, run.Experiments[i])
		}
	}
	if len(shadows) == 0 {
		return
	}
	if shadows[0].Variant != f.Shadow {
		f.Shadow, f.Wins = shadows[0].Variant, 0
	}
	if rate := findingsPerSecond(shadows); rate == 0 || rate < shadowMargin*findingsPerSecond(parents) {
		f.Wins = 0
	} else if f.Wins++; f.Wins == promoteAfter {
		f.Promoted, f.Shadow, f.Wins = f.Shadow, "", 0
	}
}

func findingsPerSecond(experiments []Experiment) float64 {
	found, seconds := 0.0, 0.001
	for _, e := range experiments {
		seconds += e.Seconds
		if e.Verdict == Broke {
			found++
		}
	}
	return found / seconds
}
