package record_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/record"
)

func runOf(kind record.Kind, findings []record.Finding, experiments ...record.Experiment) *record.Run {
	return &record.Run{Kind: kind, Findings: findings, Experiments: experiments, Score: record.ScoreOf(findings, experiments)}
}

func static(severity record.Severity) []record.Finding {
	return []record.Finding{{Rule: "a", Severity: severity, Evidence: record.Static, File: "ci.yml", Fingerprint: "f", ContentHash: "c"}}
}

func TestAFindingThatGotWorseIsNew(t *testing.T) {
	low, high := runOf(record.KindAudit, static(record.Low)), runOf(record.KindAudit, static(record.High))
	assert.Len(t, record.Compare(low, high).Findings, 1)
	assert.Empty(t, record.Compare(high, low).Findings)
}

func TestWhatHeadCouldNotJudgeIsNotFixed(t *testing.T) {
	base := runOf(record.KindAudit, static(record.High))
	assert.Len(t, record.Compare(base, &record.Run{}).Fixed, 1)
	for _, head := range []*record.Run{{Skipped: []record.Skipped{{File: "ci.yml"}}}, {NotRun: []record.NotRun{{Rule: "a"}}}} {
		change := record.Compare(base, head)
		assert.Empty(t, change.Fixed)
		assert.Equal(t, change.BaseScore, change.Score)
	}
	hidden := record.Compare(base, &record.Run{Suppressed: base.Findings})
	assert.Empty(t, hidden.Fixed)
	assert.Len(t, hidden.Suppressed, 1)
}

func TestAttacksAreComparedOnWhatWasConclusiveOnBoth(t *testing.T) {
	attack := func(verdict record.Verdict) *record.Run {
		e := record.Experiment{Agent: record.FalseGreen, Workflow: "ci.yml", Job: "test", Fault: "pytest fails", Verdict: verdict}
		if verdict != record.Broke {
			return runOf(record.KindAttack, nil, e)
		}
		e.Finding = "p"
		return runOf(record.KindAttack, []record.Finding{{Rule: "masked-exit-code", Severity: record.High, Evidence: record.Proved, Fingerprint: "p"}}, e)
	}
	broke, held, unsure := attack(record.Broke), attack(record.Held), attack(record.Inconclusive)
	assert.Len(t, record.Compare(held, broke).Findings, 1)
	assert.Len(t, record.Compare(broke, held).Fixed, 1)
	assert.Len(t, record.Compare(runOf(record.KindAttack, nil), broke).Findings, 1, "a new job")
	for _, change := range []*record.Run{record.Compare(unsure, broke), record.Compare(broke, unsure)} {
		assert.Empty(t, change.Findings)
		assert.Empty(t, change.Fixed)
		assert.Equal(t, change.BaseScore, change.Score)
		assert.True(t, change.Score.StaticOnly)
	}
}

func TestGate(t *testing.T) {
	score := func(value int) *record.Score { return &record.Score{Value: value} }
	for want, run := range map[string]record.Run{
		"1 high or critical finding":                      {Findings: static(record.Critical), Score: score(99)},
		"the score is 69, which is below 70":              {Score: score(69)},
		"the score fell from 61 to 60, which is below 70": {Score: score(60), BaseScore: score(61)},
	} {
		passed, reason := run.Gate(70)
		assert.False(t, passed)
		assert.Equal(t, want, reason)
	}
	for _, run := range []record.Run{
		{Findings: static(record.Medium), Score: score(70)}, {Score: score(60), BaseScore: score(60)}, {Score: &record.Score{Partial: true}},
	} {
		passed, _ := run.Gate(70)
		assert.True(t, passed)
	}
}
