package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

const maxFindingsPerRule, maxLinksPerRule = 20, 500

// findingList is findings by rule, the worst first.
type findingList struct {
	Total int
	Rules []ruleFindings
}

type ruleFindings struct {
	Rule       string
	Severity   record.Severity
	Proved     bool
	Count, New int
	// Shown are the first of Count.
	Shown []shownFinding
	// Rest are listed by their place alone.
	Rest []shownFinding
}

type shownFinding struct {
	record.Finding
	// New is set when the base did not have it, and URL when GitHub has its line.
	New bool
	URL string
}

// blobURL returns what goes before a path to show it on GitHub, or "" if the commit is unknown.
func blobURL(gitHub, repository, commit string) string {
	if commit == "" {
		return ""
	}
	return gitHub + "/" + repository + "/blob/" + commit + "/"
}

func listFindings(findings []record.Finding, isNew map[string]bool, blob string) findingList {
	shown := make([]shownFinding, len(findings))
	for i, f := range findings {
		shown[i] = shownFinding{Finding: f, New: isNew[f.Fingerprint]}
		if blob != "" {
			shown[i].URL = fmt.Sprint(blob, escapePath(f.File), "#L", max(1, f.Line))
		}
	}
	one := map[bool]int{true: 1}
	slices.SortStableFunc(shown, func(a, b shownFinding) int {
		return cmp.Or(one[b.New]-one[a.New], b.Severity.Rank()-a.Severity.Rank(), one[b.Evidence == record.Proved]-one[a.Evidence == record.Proved])
	})
	list, places := findingList{Total: len(findings)}, map[string]int{}
	for _, f := range shown {
		if _, known := places[f.Rule]; !known {
			places[f.Rule], list.Rules = len(list.Rules), append(list.Rules, ruleFindings{Rule: f.Rule})
		}
		rule := &list.Rules[places[f.Rule]]
		rule.Count, rule.New, rule.Proved = rule.Count+1, rule.New+one[f.New], rule.Proved || f.Evidence == record.Proved
		if f.Severity.Rank() > rule.Severity.Rank() {
			rule.Severity = f.Severity
		}
		if rule.Count <= maxFindingsPerRule {
			rule.Shown = append(rule.Shown, f)
		} else if rule.Count <= maxLinksPerRule {
			rule.Rest = append(rule.Rest, f)
		}
	}
	return list
}
