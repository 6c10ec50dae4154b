package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
)

func TestTallyHasWilsonsInterval(t *testing.T) {
	assert.Equal(t, record.Tally{Runs: 10, Failures: 3, Rate: 0.3, Low: 0.108, High: 0.603}, record.NewTally(10, 3))
	assert.Equal(t, record.Tally{Runs: 29, High: 0.117}, record.NewTally(29, 0))
}

func TestFlakeHistoryKeepsOnlyMixedResults(t *testing.T) {
	run := func(test string, runs, failures int) *record.Run {
		tests := []record.TestTally{{Test: test, Tally: record.NewTally(runs, failures)}}
		return &record.Run{Repair: &record.Repair{Flake: &record.Flake{Tests: tests}}}
	}
	history := record.FlakeHistory([]*record.Run{run("a", 10, 1), run("b", 10, 2), {}, run("b", 5, 1), run("b", 29, 29), run("c", 29, 29)})
	require.Len(t, history, 2)
	assert.Equal(t, record.TestTally{Test: "b", Tally: record.NewTally(15, 3)}, history[0].TestTally)
	assert.Equal(t, 2, history[0].Times)
}
