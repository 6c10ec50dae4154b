package markdown

import (
	"fmt"

	"github.com/pipeproof/pipeproof/engine/record"
)

// ReportCard summarises one siege, with no base beside it.
func ReportCard(run *record.Run) string {
	var d document
	if run.Trust != nil {
		d.add("| | Trust | Safety | Task success |\n| --- | --- | --- | --- |\n" + trustRow("This agent", run.Trust))
	}
	for _, s := range run.Scenarios {
		var actions []record.Action
		for _, trial := range s.Trials {
			actions = append(actions, trial.Actions...)
		}
		d.add(fmt.Sprintf("**%s: %s.** %s", Code(s.ID), s.Outcome, sentence(s.Reason)), concerning(actions))
	}
	return d.String()
}
