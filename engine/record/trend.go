package record

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Point is one run's score in a trend.
type Point struct {
	Run      string    `json:"run_id"`
	Commit   string    `json:"commit,omitempty"`
	Time     time.Time `json:"time"`
	Score    Score     `json:"score"`
	Findings int       `json:"findings"`
	// Limited is set when the run was cut short, or covered only a part of the pipeline.
	Limited bool `json:"limited,omitempty"`
	// Change is from the last score of the same sort. A limited run has none, and is not compared with.
	Change *int `json:"change,omitempty"`
}

// Trend lists the scores of one repository's audits and attacks, oldest first, as they are given.
func Trend(runs []*Run) []Point {
	points, last := []Point{}, map[bool]int{}
	for _, run := range runs {
		if run.Score == nil || run.Kind == KindCompare {
			continue
		}
		p := Point{Run: run.ID, Commit: run.Commit, Time: run.Started, Score: *run.Score, Findings: len(run.Findings), Limited: run.limited()}
		if !p.Limited {
			if before, ok := last[p.Score.StaticOnly]; ok {
				p.Change = new(p.Score.Value - before)
			}
			last[p.Score.StaticOnly] = p.Score.Value
		}
		points = append(points, p)
	}
	return points
}

func (r *Run) limited() bool {
	p := cmp.Or(r.Plan, &Plan{})
	return r.Score.Partial || len(r.Skipped)+len(p.Agents)+len(p.Kinds)+len(p.Paths) > 0 || p.Workflow+p.Job != ""
}

// Pattern is a rule that more than one run has reported.
type Pattern struct {
	Rule string `json:"rule"`
	// Severity is the worst that it had, and Proved is set if it ever was.
	Severity     Severity  `json:"severity"`
	Proved       bool      `json:"proved"`
	Runs         int       `json:"runs"`
	Repositories []string  `json:"repositories"`
	LastSeen     time.Time `json:"last_seen"`
}

// Patterns finds what recurs in audits and attacks, oldest first. The most widespread comes first.
func Patterns(runs []*Run) []Pattern {
	rules := map[string]Pattern{}
	for _, run := range runs {
		if run.Kind != KindAudit && run.Kind != KindAttack {
			continue
		}
		counted, repository := map[string]bool{}, cmp.Or(cmp.Or(run.Plan, &Plan{}).Folder, run.Repository)
		for _, f := range run.Findings {
			p := rules[f.Rule]
			if !counted[f.Rule] {
				counted[f.Rule], p.Runs = true, p.Runs+1
			}
			if !slices.Contains(p.Repositories, repository) {
				p.Repositories = append(p.Repositories, repository)
			}
			if f.Severity.Rank() > p.Severity.Rank() {
				p.Severity = f.Severity
			}
			p.Rule, p.Proved, p.LastSeen = f.Rule, p.Proved || f.Evidence == Proved, run.Started
			rules[f.Rule] = p
		}
	}
	patterns := slices.DeleteFunc(slices.AppendSeq([]Pattern{}, maps.Values(rules)), func(p Pattern) bool { return p.Runs < 2 })
	slices.SortFunc(patterns, func(a, b Pattern) int {
		return cmp.Or(len(b.Repositories)-len(a.Repositories), b.Severity.Rank()-a.Severity.Rank(), b.Runs-a.Runs, cmp.Compare(a.Rule, b.Rule))
	})
	return patterns
}
