package record

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var anyFinding = rapid.Custom(func(t *rapid.T) Finding {
	return Finding{
		Rule:     rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "rule"),
		Agent:    rapid.SampledFrom([]Agent{SupplyChain, FalseGreen, Timing, Network}).Draw(t, "agent"),
		Severity: rapid.SampledFrom([]Severity{Low, Medium, High, Critical}).Draw(t, "severity"),
		Evidence: rapid.SampledFrom([]Evidence{Static, Proved}).Draw(t, "evidence"),
		Reach:    Reach{Jobs: rapid.IntRange(0, 5).Draw(t, "jobs"), Secrets: rapid.Bool().Draw(t, "secrets")},
	}
})

func TestScoreProperties(t *testing.T) {
	for seed := range 300 {
		findings := rapid.SliceOfN(anyFinding, 1, 12).Example(seed)
		score := ScoreOf(findings, nil)
		require.GreaterOrEqual(t, score.Value, 0)
		require.Less(t, score.Value, 100, "every finding costs something")
		require.GreaterOrEqual(t, ScoreOf(findings[1:], nil).Value, score.Value, "fixing a finding lowered the score")

		shuffled := slices.Clone(findings)
		rand.New(rand.NewPCG(uint64(seed), 0)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		require.Equal(t, score, ScoreOf(shuffled, nil), "the order of findings matters")
	}
}

func TestHidingAFailureCostsMoreThanAnyAmountOfHygiene(t *testing.T) {
	hygiene := slices.Repeat([]Finding{{Rule: "unpinned-uses", Agent: SupplyChain, Severity: Medium}}, 200)
	hidden := []Finding{{Rule: "masked-exit-code", Agent: FalseGreen, Severity: High}}
	assert.Greater(t, ScoreOf(hygiene, nil).Value, ScoreOf(hidden, nil).Value)
}

func TestScoreSaysWhatItRestsOn(t *testing.T) {
	held, red := Experiment{Agent: FalseGreen, Verdict: Held}, Experiment{Agent: FalseGreen, RedControl: true}
	assert.True(t, ScoreOf(nil, []Experiment{red}).StaticOnly)
	assert.True(t, ScoreOf(nil, []Experiment{held, red}).Partial)
	assert.Equal(t, 100, ScoreOf(nil, []Experiment{held}).Value)
	assert.Less(t, ScoreOf(nil, []Experiment{held, {Agent: Timing}}).Value, 100, "an agent with no verdict costs coverage")
}

func TestAResultThatNobodySetIsInconclusive(t *testing.T) {
	data, err := json.Marshal([]any{Experiment{}.Verdict, Job{}.Conclusion, Repair{}.Outcome})
	require.NoError(t, err)
	assert.JSONEq(t, `["inconclusive", "inconclusive", "inconclusive"]`, string(data))
	assert.ErrorContains(t, json.Unmarshal([]byte(`"fine"`), new(Verdict)), `"fine" is not one of`)
}
