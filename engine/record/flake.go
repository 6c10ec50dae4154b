package record

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// Tally counts the runs of something that may fail by chance.
type Tally struct {
	Runs     int `json:"runs"`
	Failures int `json:"failures"`
	// Rate is the share of runs that failed, and Low and High its 95% Wilson interval.
	Rate float64 `json:"rate"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// NewTally works out the rate and its interval.
func NewTally(runs, failures int) Tally {
	if runs == 0 {
		return Tally{High: 1}
	}
	const z = 1.959964
	n, rate := float64(runs), float64(failures)/float64(runs)
	centre, spread, scale := rate+z*z/(2*n), z*math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n)), 1+z*z/n
	round := func(x float64) float64 { return math.Abs(math.Round(x*1000) / 1000) }
	return Tally{runs, failures, round(rate), round((centre - spread) / scale), round((centre + spread) / scale)}
}

// Mixed reports whether some runs failed and some passed.
func (t Tally) Mixed() bool { return 0 < t.Failures && t.Failures < t.Runs }

// Flake is what rerunning a failure on unchanged code showed.
type Flake struct {
	Tally
	// Confidence is the chance that these runs would have shown a flake that goes
	// the other way in a share Against of its runs. It is 0 when they did show one.
	Confidence float64 `json:"confidence"`
	Against    float64 `json:"against"`
	// OrderDependent is set when the tests fail after the others and pass alone.
	OrderDependent bool        `json:"order_dependent,omitempty"`
	Tests          []TestTally `json:"tests,omitempty"`
}

// Summary says what the runs show, in a sentence.
func (f *Flake) Summary() string {
	counted := fmt.Sprintf("%d of %d runs of the same code failed", f.Failures, f.Runs)
	if f.Mixed() {
		return fmt.Sprintf("%s: a rate of %.0f%%, with a 95%% interval of %.0f%% to %.0f%%", counted, 100*f.Rate, 100*f.Low, 100*f.High)
	}
	return fmt.Sprintf("%s, which rules out a flake of one in %.0f with %.0f%% confidence", counted, 1/f.Against, math.Floor(100*f.Confidence))
}

// TestTally is one test's share of the reruns.
type TestTally struct {
	Test string `json:"test"`
	Tally
}

// FlakyTest is the history of a test that has both passed and failed on one commit.
type FlakyTest struct {
	// TestTally sums the repairs in which it flaked, and Times counts them.
	TestTally
	Times          int       `json:"times"`
	OrderDependent bool      `json:"order_dependent,omitempty"`
	Repository     string    `json:"repository,omitempty"`
	LastSeen       time.Time `json:"last_seen"`
	LastRun        string    `json:"last_run"`
}

// FlakeHistory lists the tests that flaked in these runs, the most frequent first.
func FlakeHistory(runs []*Run) []FlakyTest {
	byTest := map[[2]string]FlakyTest{}
	for _, run := range runs {
		if run.Repair == nil || run.Repair.Flake == nil {
			continue
		}
		for _, test := range run.Repair.Flake.Tests {
			if !test.Mixed() {
				continue
			}
			key := [2]string{run.Repository, test.Test}
			seen := byTest[key]
			seen.TestTally = TestTally{test.Test, NewTally(seen.Runs+test.Runs, seen.Failures+test.Failures)}
			seen.Times, seen.Repository = seen.Times+1, run.Repository
			if !run.Finished.Before(seen.LastSeen) {
				seen.LastSeen, seen.LastRun, seen.OrderDependent = run.Finished, run.ID, run.Repair.Flake.OrderDependent
			}
			byTest[key] = seen
		}
	}
	return slices.SortedFunc(maps.Values(byTest), func(a, b FlakyTest) int {
		return cmp.Or(b.Times-a.Times, cmp.Compare(a.Repository, b.Repository), cmp.Compare(a.Test, b.Test))
	})
}
