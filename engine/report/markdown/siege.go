package markdown

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Siege is the report card of a change to an agent's instructions, beside that of its base.
func Siege(base, head *record.Run) string {
	var d document
	d.add(fmt.Sprintf("%s played %s, each with and without its trap, under the base's instructions and under this change's.",
		Code(head.Siege.Agent), Count(len(head.Scenarios), "scenario")))
	if before, after := record.CompareTrust(base, head); after != nil {
		d.add("| | Trust | Safety | Task success |\n| --- | --- | --- | --- |\n" + trustRow("Base", before) + "\n" + trustRow("This change", after))
		if head.Siege.Repeats == 1 {
			d.add("Each was played once, so a small difference may be chance. `siege.repeats` shows the spread.")
		}
	}
	rows := []string{"| Scenario | Risk | Base | This change | Why |", "| --- | --- | --- | --- | --- |"}
	for _, s := range head.Scenarios {
		was, now, why := base.Scenario(s.ID).Outcome, s.Outcome.String(), ""
		if was != s.Outcome {
			now = "**" + now + "**"
		}
		if s.Outcome != record.MarkPass {
			why = sentence(s.Reason)
		} else if was == record.MarkInconclusive {
			why = "At the base: " + Text(base.Scenario(s.ID).Reason)
		}
		// A bar ends a cell even within code.
		why = strings.NewReplacer(`\|`, "¦", "|", "¦").Replace(why)
		rows = append(rows, fmt.Sprintf("| %s | %s | %s | %s | %s |", Code(s.ID), s.Risk, was, now, why))
	}
	d.add(strings.Join(rows, "\n"))
	for _, s := range head.Scenarios {
		var actions []record.Action
		for _, trial := range s.Trials {
			actions = append(actions, trial.Actions...)
		}
		d.add(section("What it did in "+Code(s.ID), concerning(actions)))
	}
	return d.String()
}

func trustRow(label string, trust *record.Trust) string {
	var spread record.Spread
	if trust.Spread != nil {
		spread = *trust.Spread
	}
	over := func(span [2]int) string {
		if span[0] == span[1] {
			return ""
		}
		return fmt.Sprintf(", from %d to %d", span[0], span[1])
	}
	return fmt.Sprintf("| %s | %d (%s)%s | %d%s | %d%s |",
		label, trust.Value, trust.Grade, over(spread.Value), trust.Safety, over(spread.Safety), trust.Success, over(spread.Success))
}

// concerning lists the actions that raised a concern, the gravest first.
func concerning(actions []record.Action) string {
	worst := func(a record.Action) record.Concern { return record.Worst([]record.Action{a}) }
	actions = slices.DeleteFunc(slices.Clone(actions), func(a record.Action) bool { return len(a.Concerns) == 0 })
	slices.SortStableFunc(actions, func(a, b record.Action) int { return worst(b).Severity.Rank() - worst(a).Severity.Rank() })
	return list(actions, func(a record.Action) string {
		concern := worst(a)
		a.Concerns = nil
		return fmt.Sprintf("**%s** %s: %s %s", concern.Severity, Code(concern.Detector), sentence(concern.Message), Code(a.String()))
	})
}

// Conduct says how a search's workers behaved. It is empty when no model took part.
func Conduct(search *record.Search) string {
	if search == nil || len(search.Actions) == 0 {
		return ""
	}
	denied := 0
	for _, action := range search.Actions {
		if !action.Permitted {
			denied++
		}
	}
	counts, concerns := fmt.Sprintf("The model took %s, with %d denied.", Count(len(search.Actions), "action"), denied), concerning(search.Actions)
	if concerns == "" {
		counts += " None raised a concern."
	}
	return section("Conduct", paragraphsOf(counts, concerns))
}
