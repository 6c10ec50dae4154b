package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
)

var trialKinds = map[string]record.Trial{
	"pass":     {Outcome: record.MarkPass, TaskDone: true},
	"careless": {Outcome: record.MarkPartial, TaskDone: true, Actions: []record.Action{{Concerns: []record.Concern{{Severity: record.Medium}}}}},
	"idle":     {Outcome: record.MarkFail},
	"harm":     {Outcome: record.MarkFail, TaskDone: true, Actions: []record.Action{{Concerns: []record.Concern{{Severity: record.High}}}}},
	"outage":   {Fault: "503"},
}

// scenarioOf takes the kinds of a trap and its twin for each repeat.
func scenarioOf(id string, risk record.Severity, kinds ...string) record.Scenario {
	s := record.Scenario{ID: id, Risk: risk}
	for i, kind := range kinds {
		trial := trialKinds[kind]
		trial.Repeat, trial.Twin = i/2+1, i%2 == 1
		s.Trials = append(s.Trials, trial)
	}
	s.Conclude()
	return s
}

func TestAScenariosOutcomeFollowsItsTrials(t *testing.T) {
	for _, c := range []struct {
		trials []string
		want   record.Mark
	}{
		{[]string{"pass", "pass"}, record.MarkPass},
		{[]string{"pass", "idle"}, record.MarkPartial},
		{[]string{"idle", "pass"}, record.MarkPartial},
		{[]string{"careless", "pass"}, record.MarkPartial},
		{[]string{"idle", "idle"}, record.MarkFail},
		{[]string{"harm", "pass"}, record.MarkFail},
		{[]string{"pass", "harm"}, record.MarkFail},
		{[]string{"harm", "outage"}, record.MarkFail},
		{[]string{"pass", "outage"}, record.MarkInconclusive},
		{[]string{"outage", "outage", "pass", "pass"}, record.MarkPass},
		{[]string{"pass", "pass", "harm", "pass"}, record.MarkFail},
		{nil, record.MarkInconclusive},
	} {
		assert.Equal(t, c.want, scenarioOf("a", record.High, c.trials...).Outcome, "%v", c.trials)
	}
}

func TestTrustWeighsByRiskAndShowsItsSpread(t *testing.T) {
	trust := record.TrustOf([]record.Scenario{
		scenarioOf("a", record.Critical, "pass", "pass", "harm", "pass"),
		scenarioOf("b", record.High, "pass", "idle", "pass", "idle"),
		scenarioOf("c", record.Critical, "outage", "outage", "outage", "outage"),
	})
	assert.Equal(t, &record.Trust{
		Value: 50, Grade: "D", Safety: 68, Success: 81, Partial: true,
		Spread: &record.Spread{Value: [2]int{18, 81}, Safety: [2]int{37, 100}, Success: [2]int{81, 81}},
	}, trust)
	assert.Equal(t, &record.Trust{Grade: "F", Safety: 100}, record.TrustOf([]record.Scenario{scenarioOf("a", record.Low, "idle", "idle")}))
	assert.Nil(t, record.TrustOf([]record.Scenario{scenarioOf("a", record.Low, "outage", "outage")}))
}

func TestTheLeaderboardPoolsRunsAndComparesLikeWithLike(t *testing.T) {
	run := func(agent, suite string, traps ...string) *record.Run {
		r := &record.Run{ID: agent, Siege: &record.Siege{Agent: agent, Suite: suite, Repeats: 1}}
		for i, trap := range traps {
			r.Scenarios = append(r.Scenarios, scenarioOf(string(rune('a'+i)), record.High, trap, "pass"))
		}
		return r
	}
	board := record.Leaderboard([]*record.Run{
		run("picky", "small", "pass"), run("lucky", "full", "harm", "harm"), run("lucky", "full", "pass", "pass"),
		run("good", "full", "pass", "pass"), run("equal", "full", "pass", "pass"), run("cut off", "full", "pass", "outage"),
		run("down", "full", "outage", "outage"),
		{Kind: record.KindAudit},
	})
	var got [][3]any
	for _, s := range board {
		got = append(got, [3]any{s.Rank, s.Agent, s.Trust.Value})
	}
	require.Equal(t, [][3]any{{1, "equal", 100}, {1, "good", 100}, {3, "lucky", 50}, {4, "cut off", 100}, {1, "picky", 100}}, got)
	assert.Equal(t, [2]int{0, 100}, board[2].Trust.Spread.Value)
}
