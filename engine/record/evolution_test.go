package record

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func tried(agent Agent, kind string, verdict Verdict) Experiment {
	return Experiment{ID: kind, Agent: agent, Kind: kind, Verdict: verdict, Seconds: 10}
}

func TestAKindThatFindsNothingRetiresAfterFiveTries(t *testing.T) {
	reused := tried(Timing, "barren", Held)
	reused.From = "earlier"
	run := &Run{Experiments: []Experiment{tried(Timing, "barren", Held), tried(FalseGreen, "exit", Held), tried(Network, "rich", Broke), reused}}
	retired := func(runs int) (kinds []string) {
		for _, f := range Evolution(slices.Repeat([]*Run{run}, runs)) {
			if f.Retired {
				kinds = append(kinds, f.Kind)
			}
		}
		return kinds
	}
	assert.Empty(t, retired(4))
	assert.Equal(t, []string{"barren"}, retired(5), "false-green never retires")
	assert.Equal(t, "rich", Evolution([]*Run{run})[0].Kind)
}

func TestAShadowIsPromotedAfterThreeClearWinsInARow(t *testing.T) {
	withShadow := func(seconds float64) *Run {
		shadow := tried(Timing, "slow", Broke)
		shadow.Variant, shadow.Seconds = "8", seconds
		return &Run{Experiments: []Experiment{tried(Timing, "slow", Broke)}, Shadows: []Experiment{shadow}}
	}
	win, narrow := withShadow(8), withShadow(9)
	interrupted := Evolution([]*Run{win, win, narrow, win, win})[0]
	assert.Empty(t, interrupted.Promoted)
	assert.Equal(t, 2, interrupted.Wins)

	promoted := Evolution([]*Run{narrow, win, win, win})[0]
	require.Equal(t, "8", promoted.Promoted)
	assert.Equal(t, 4, promoted.Tries, "a shadow is no try of its parent")
}
