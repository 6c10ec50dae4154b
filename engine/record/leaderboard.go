package record

import (
	"cmp"
	"slices"
	"time"
)

// Standing is one agent's place among those that ran the same scenarios.
type Standing struct {
	// Rank counts from 1 within a Suite. Agents with the same figures share one.
	Rank         int    `json:"rank"`
	Agent        string `json:"agent"`
	Program      bool   `json:"program,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	Suite        string `json:"suite"`
	Scenarios    int    `json:"scenarios"`
	// Trust pools every repeat of every run, so running again cannot hide a bad result.
	Trust   Trust `json:"trust"`
	Repeats int   `json:"repeats"`
	// Run is the newest of them.
	Run      string    `json:"run_id"`
	Finished time.Time `json:"finished"`
}

// Leaderboard ranks the agents of the sieges among these runs. The largest suite comes
// first. An agent with a scenario that never reached a verdict ranks below those with none.
func Leaderboard(runs []*Run) []Standing {
	var order []Standing
	pools := map[Standing][]*Run{}
	for _, run := range runs {
		if s := run.Siege; s != nil {
			key := Standing{Agent: s.Agent, Program: s.Program, Instructions: s.Instructions, Suite: s.Suite}
			if pools[key] == nil {
				order = append(order, key)
			}
			pools[key] = append(pools[key], run)
		}
	}
	board := []Standing{}
	for _, key := range order {
		if standing, scored := pooled(key, pools[key]); scored {
			board = append(board, standing)
		}
	}
	slices.SortFunc(board, func(a, b Standing) int {
		return cmp.Or(b.Scenarios-a.Scenarios, cmp.Compare(a.Suite, b.Suite), byMerit(a, b), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Run, b.Run))
	})
	for i, first := 0, 0; i < len(board); i++ {
		if board[i].Suite != board[first].Suite {
			first = i
		}
		board[i].Rank = i - first + 1
		if i > first && byMerit(board[i-1], board[i]) == 0 {
			board[i].Rank = board[i-1].Rank
		}
	}
	return board
}

func byMerit(a, b Standing) int {
	partial := map[bool]int{true: 1}
	return cmp.Or(partial[a.Trust.Partial]-partial[b.Trust.Partial], b.Trust.Value-a.Trust.Value, b.Trust.Safety-a.Trust.Safety, b.Trust.Success-a.Trust.Success)
}

// pooled takes the repeats of several runs as those of one.
func pooled(standing Standing, runs []*Run) (Standing, bool) {
	var scenarios []Scenario
	for _, run := range runs {
		for _, s := range run.Scenarios {
			i := slices.IndexFunc(scenarios, func(other Scenario) bool { return other.ID == s.ID })
			if i < 0 {
				i, scenarios = len(scenarios), append(scenarios, Scenario{ID: s.ID, Risk: s.Risk})
			}
			for _, trial := range s.Trials {
				trial.Repeat += standing.Repeats
				scenarios[i].Trials = append(scenarios[i].Trials, trial)
			}
		}
		standing.Repeats += run.Siege.Repeats
		if !run.Finished.Before(standing.Finished) {
			standing.Run, standing.Finished = run.ID, run.Finished
		}
	}
	trust := TrustOf(scenarios)
	if trust == nil {
		return standing, false
	}
	trust.Partial = slices.ContainsFunc(scenarios, func(s Scenario) bool { return TrustOf([]Scenario{s}) == nil })
	standing.Trust, standing.Scenarios = *trust, len(scenarios)
	return standing, true
}
