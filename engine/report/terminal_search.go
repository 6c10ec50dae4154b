package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// shownTurnLines is how much of a reply or a result is shown unasked.
const shownTurnLines = 6

// Search writes how a search ended, and its patch.
func Search(w io.Writer, search *record.Search) error {
	t := &terminal{}
	t.line(0, search.Verdict.String()+":", Printable(search.Reason))
	t.line(0, fmt.Sprintf("Episodes: %d. Versions: %d. Model calls: %d. Tokens: %d. Cost: $%.4f.",
		len(search.Episodes), len(search.Versions)-1, search.Usage.Calls, search.Usage.Tokens(), search.Usage.Dollars))
	for _, action := range search.Actions {
		if len(action.Concerns) > 0 {
			t.line(0, "Conduct:", Printable(action.Actor+", "+action.String()))
		}
	}
	for _, advice := range search.Advice {
		if advice.Why == "rubric" {
			t.line(0, "\nOn the rubric, as advice only:")
			t.text(4, advice.Text)
		}
	}
	if search.Patch != "" {
		if t.line(0); !search.Accepted() {
			t.line(0, "The best attempt, which was NOT accepted:")
		}
		t.text(0, search.Patch)
	}
	_, err := io.WriteString(w, t.String())
	return err
}

// Walkthrough writes each episode of a search with its turns and versions. Nil writes nothing.
func Walkthrough(w io.Writer, search *record.Search, whole bool) error {
	if search == nil {
		return nil
	}
	t := &terminal{}
	quote := func(label, text string) {
		lines := strings.SplitAfter(strings.TrimSpace(text), "\n")
		if !whole && len(lines) > shownTurnLines {
			lines = append(lines[:shownTurnLines], fmt.Sprintf("[%d more lines with --all]", len(lines)-shownTurnLines))
		}
		if lines[0] != "" {
			t.line(4, Printable(label))
			t.text(6, strings.Join(lines, ""))
		}
	}
	versions := func(episode int) {
		for _, version := range search.Versions {
			if version.Episode == episode {
				t.line(2, fmt.Sprintf("Version %d: %s:", version.Number, version.Verdict), Printable(version.Summary))
				quote("refused:", strings.Join(version.Refusals, "\n"))
				if whole {
					quote("patch:", version.Patch)
					quote("output:", version.Output)
				}
			}
		}
	}
	t.line(0, "\nThe verifier is", Printable(search.Verifier)+".")
	versions(0)
	for _, episode := range search.Episodes {
		t.line(0, fmt.Sprintf("\nEpisode %d, by worker %d", episode.Number, episode.Worker))
		for i, turn := range episode.Turns {
			t.line(2, fmt.Sprintf("Turn %d: %s, %d tokens in and %d out", i+1, Printable(turn.Model), turn.Usage.InputTokens, turn.Usage.OutputTokens))
			quote("passed over:", strings.Join(turn.Passed, "\n"))
			quote("reasoning:", turn.Reasoning)
			quote("said:", turn.Text)
			for _, seq := range turn.Actions {
				if seq > 0 && seq <= len(search.Actions) {
					action := search.Actions[seq-1]
					quote(strings.TrimSpace(action.Name+" "+action.Target)+":", action.Output)
				}
			}
		}
		versions(episode.Number)
		t.line(2, "It ended because", Printable(episode.Ending))
		for _, advice := range search.Advice {
			if advice.After == episode.Number && advice.Why != "rubric" {
				quote(fmt.Sprintf("advice from %s, after %s:", advice.Model, advice.Why), advice.Text)
			}
		}
	}
	t.line(0)
	_, err := io.WriteString(w, t.String())
	return err
}
