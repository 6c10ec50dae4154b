package markdown

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/record"
)

func TestAttackListsWhatDidNotHoldAndCountsTheRest(t *testing.T) {
	hidden := []record.Finding{{Rule: "masked-exit-code", Agent: record.FalseGreen, Severity: record.High, Evidence: record.Proved}}
	change := &record.Run{Kind: record.KindCompare, Score: record.ScoreOf(hidden, nil), BaseScore: record.ScoreOf(nil, nil)}
	for i := range 20 {
		change.Experiments = append(change.Experiments,
			record.Experiment{Agent: record.Env, Job: "test", Fault: "a harmless fault", Verdict: record.Held},
			record.Experiment{Agent: record.Timing, Job: "test", Fault: fmt.Sprint("fault ", i), Reason: "it went red", Verdict: record.Broke})
	}
	control := record.Experiment{Agent: record.FalseGreen, Job: "lint", Fault: "none: the control run", Reason: "the job is red"}
	change.Experiments = append(change.Experiments, control)

	summary := Plain(Attack(change, origin))
	for _, line := range []string{
		"- Survival: 15 of 40, and 40 at the base\n", "- Coverage: 15 of 15\n", "41 experiments: 20 broke, 20 held, 1 inconclusive.",
		"- Job `test`, `timing`: Fault 19. It went red.", "- Job `lint`, with no fault injected: The job is red.", "- `env`: 20 experiments",
	} {
		assert.Contains(t, summary, line)
	}
	assert.NotContains(t, summary, "harmless fault")
	assert.Equal(t, "No fault could be injected", Tally([]record.Experiment{control}))
}
