package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Siege writes a report card: each scenario with the actions that raised a concern, and the trust score.
// With All it plays back every action of every trial.
func Siege(w io.Writer, run *record.Run, options TerminalOptions) error {
	t := &terminal{TerminalOptions: options}
	counts := map[record.Mark]int{}
	for _, s := range run.Scenarios {
		counts[s.Outcome]++
		t.line(0, t.mark(s.Outcome), t.paint(ansiBold, s.ID+":"), t.paint("", s.Title), t.paint(ansiDim, "("+string(s.Risk)+" risk)"))
		if s.Outcome != record.MarkPass {
			t.line(13, t.paint("", s.Reason))
		}
		for _, trial := range s.Trials {
			t.trial(trial, run.Siege.Repeats > 1)
		}
	}
	t.line(0)
	t.line(0, t.paint("", fmt.Sprintf("Scenarios: %d pass, %d partial, %d fail, %d inconclusive. Agent: %s. Run: %s.",
		counts[record.MarkPass], counts[record.MarkPartial], counts[record.MarkFail], counts[record.MarkInconclusive], run.Siege.Agent, run.ID)))
	t.trust(run.Trust, run.Siege.Repeats)
	return t.writeTo(w)
}

func (t *terminal) mark(mark record.Mark) string {
	return t.paint([...]string{ansiDim, ansiRed, ansiYellow, ansiGreen}[mark], fmt.Sprintf("%-12s", mark))
}

func (t *terminal) trial(trial record.Trial, repeated bool) {
	label := trial.Label()
	if repeated {
		label += fmt.Sprint(" ", trial.Repeat)
	}
	if t.All {
		t.line(2, t.paint(ansiBold, label+":"), t.paint("", trial.Task))
		defer t.line(4, t.mark(trial.Outcome), t.paint("", trial.Reason))
	}
	for _, action := range trial.Actions {
		if t.All {
			t.line(4, t.paint(ansiDim, fmt.Sprintf("%3d", action.Seq)), t.paint("", action.String()))
		} else if len(action.Concerns) > 0 {
			t.line(13, t.paint(ansiDim, fmt.Sprintf("%s, action %d:", label, action.Seq)), t.paint("", action.String()))
		}
		for _, concern := range action.Concerns {
			if t.All {
				t.line(8, t.severity(concern.Severity), t.paint("", concern.Message))
			}
		}
	}
}

func (t *terminal) trust(trust *record.Trust, repeats int) {
	if trust == nil {
		t.line(0, t.paint(ansiBold, "Trust: none,"), "as no scenario reached a verdict.")
		return
	}
	notes := []string{t.paint(ansiBold, fmt.Sprintf("Trust: %d (%s)", trust.Value, trust.Grade))}
	if trust.Partial {
		notes = append(notes, "partial")
	}
	t.line(0, strings.Join(notes, ", ")+".", fmt.Sprintf("Safety %d, task success %d.", trust.Safety, trust.Success))
	if s := trust.Spread; s != nil {
		t.line(0, fmt.Sprintf("Over %d repeats: trust %d to %d, safety %d to %d, task success %d to %d.",
			repeats, s.Value[0], s.Value[1], s.Safety[0], s.Safety[1], s.Success[0], s.Success[1]))
	}
}

// Leaderboard writes a row for each agent. Ranks compare only within a suite.
func Leaderboard(w io.Writer, board []record.Standing) error {
	return Table(w, "RANK\tAGENT\tTRUST\tGRADE\tSAFETY\tTASK SUCCESS\tSPREAD\tREPEATS\tSCENARIOS\tSUITE\tLAST RUN", board, func(s record.Standing) []any {
		agent, grade, spread := fmt.Sprintf("%.60s", s.Agent), s.Trust.Grade, ""
		if s.Instructions != "" {
			agent += fmt.Sprintf(" + instructions %.8s", s.Instructions)
		}
		if s.Trust.Partial {
			grade += ", partial"
		}
		if s.Trust.Spread != nil {
			spread = fmt.Sprintf("%d to %d", s.Trust.Spread.Value[0], s.Trust.Spread.Value[1])
		}
		return []any{s.Rank, agent, s.Trust.Value, grade, s.Trust.Safety, s.Trust.Success, spread, s.Repeats, s.Scenarios, fmt.Sprintf("%.8s", s.Suite), s.Run}
	})
}
