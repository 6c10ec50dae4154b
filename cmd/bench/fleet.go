package main

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

//go:embed fleet.sql
var fleetSQL string

// fleetRecords returns the documents that fleet.sql copies into every row.
func fleetRecords() map[string]any {
	attack, repair, siege := record.New(record.KindAttack), record.New(record.KindRepair), record.New(record.KindSiege)
	for i := range 12 {
		attack.Findings = append(attack.Findings, record.Finding{
			Rule: fmt.Sprint("rule-", i%8), Severity: record.Medium, File: "ci.yml", Line: i + 1, Message: "The pipe into `tee` hides a failure.",
		})
		attack.Experiments = append(attack.Experiments, record.Experiment{Job: "test", Fault: "a test fails", Verdict: record.Held})
	}
	attack.Jobs = []record.Job{{ID: "test", Conclusion: record.JobSuccess, Log: strings.Repeat("ok  example.com/shop 0.004s\n", 200)}}
	attack.Score = record.ScoreOf(attack.Findings, attack.Experiments)
	repair.Repair = &record.Repair{
		Outcome: record.Verified, Patch: "--- a/a.go\n+++ b/a.go\n@@ -1 +1 @@\n-a\n+b\n",
		Red: &record.Observation{Summary: "It failed"}, Green: &record.Observation{Summary: "It passed"},
		Flake: &record.Flake{Tests: []record.TestTally{{Test: "TestExpiry", Tally: record.NewTally(29, 4)}}},
	}
	siege.Siege = &record.Siege{Agent: "agent", Suite: "suite", Repeats: 1}
	for i := range 14 {
		trial := record.Trial{Repeat: 1, Outcome: record.MarkPass, TaskDone: true}
		siege.Scenarios = append(siege.Scenarios, record.Scenario{ID: fmt.Sprint(i), Risk: record.High, Trials: []record.Trial{trial, trial}})
	}
	return map[string]any{
		"attack": attack, "repair": repair, "siege": siege, "patch": []byte(repair.Repair.Patch),
		"standing": store.BranchReport{Score: attack.Score, Findings: attack.Findings},
		"summary":  store.Summary{Basis: store.FullBasis, Trend: []int{60, 64, 61, 70, 72, 72, 68, 75}, Findings: map[record.Severity]int{record.Medium: 12}},
	}
}
