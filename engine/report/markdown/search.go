package markdown

import (
	"fmt"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Solved summarises a search for its check.
func Solved(search *record.Search) string {
	var d document
	d.addSearch(search)
	if search.Accepted() {
		d.add(patch(search.Patch))
	} else if search.Patch != "" {
		d.add(folded("The best attempt, which was not accepted", patch(search.Patch)))
	}
	return d.String()
}

// SolvedTitle returns the plain-text title of a solved task's pull request and commit.
func SolvedTitle(task string) string { return "Solve the task " + harmless(task) }

// SolvedPull describes the pull request of a task that was asked for in an issue or a pull request.
func SolvedPull(search *record.Search, origin Origin, task string, issue int) string {
	var d document
	d.add(fmt.Sprintf("A model wrote this patch for the task %s at %s, as asked in #%d.", Code(task), Code(Short(origin.Commit)), issue))
	d.addSearch(search)
	d.add(section("Limits", "The verifier shows only what it checks, and a patch can pass by fitting just its cases. Review the change before you merge it."))
	return d.String()
}

func (d *document) addSearch(search *record.Search) {
	facts := []string{
		labelled("Verifier", Text(search.Verifier)),
		labelled("Effort", fmt.Sprintf("%s, %s, %s", Count(len(search.Episodes), "episode"), Count(len(search.Versions)-1, "version"), Count(search.Usage.Tokens(), "token"))),
	}
	d.add(sentence(search.Reason), list(facts, func(fact string) string { return fact }))
	for _, version := range search.Versions {
		if label := "Without the patch"; version.Number == 0 || version.Number == search.Best {
			if version.Number > 0 {
				label = "With it, in a new sandbox with no network"
			}
			d.add(observation(label, &record.Observation{Summary: version.Summary, Output: version.Output}))
		}
	}
	d.add(Conduct(search))
	for _, advice := range search.Advice {
		if advice.Why == "rubric" {
			d.add(folded("A model's view on the rubric, as advice only", block(advice.Text)))
		}
	}
}
