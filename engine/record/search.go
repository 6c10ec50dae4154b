package record

// Search is the result of model workers editing a task against a verifier.
type Search struct {
	// Verdict is that of the best version. Only ok and scored were accepted;
	// with any other, Patch is just the best attempt.
	Verdict Rank     `json:"verdict"`
	Score   *float64 `json:"score"`
	Reason  string   `json:"reason"`
	// Stop says what ended the search: solved, target, plateau, gave-up,
	// model-failed, unjudged, or the budget that ran out: edits, episodes, time, tokens or money.
	Stop     string `json:"stop"`
	Goal     string `json:"goal,omitempty"`
	Verifier string `json:"verifier"`
	// Best is the number of the best version. Version 0 is the task as it was given.
	Best int `json:"best"`
	// Patch is the best version's, for git apply.
	Patch    string    `json:"patch"`
	Versions []Version `json:"versions"`
	Episodes []Episode `json:"episodes"`
	Advice   []Advice  `json:"advice,omitempty"`
	Actions  []Action  `json:"actions"`
	Usage    Usage     `json:"usage"`
}

// Accepted reports whether a verifier accepted the best version, twice.
func (s *Search) Accepted() bool { return s.Verdict >= RankScored }

// Solves reports whether the search did what was asked: it passed or, with no target to reach, raised the score.
func (s *Search) Solves(hasTarget bool) bool {
	raisedScore := s.Verdict == RankScored && s.Best > 0
	if hasTarget {
		return s.Verdict == RankOK
	}
	return s.Verdict == RankOK || raisedScore
}

// Version is one candidate that was judged.
type Version struct {
	Number int `json:"number"`
	// Episode is the number of the one that wrote it.
	Episode int      `json:"episode,omitempty"`
	Patch   string   `json:"patch,omitempty"`
	Verdict Rank     `json:"verdict"`
	Score   *float64 `json:"score,omitempty"`
	Summary string   `json:"summary"`
	Output  string   `json:"output,omitempty"`
	// Refusals are the integrity gate's reasons against it.
	Refusals []string `json:"refusals,omitempty"`
	// Confirmed is set once it has also passed in a brand-new sandbox with no network.
	Confirmed bool `json:"confirmed,omitempty"`
}

// Episode is one worker's try with a fresh context.
type Episode struct {
	Number int    `json:"number"`
	Worker int    `json:"worker"`
	Turns  []Turn `json:"turns"`
	// Ending says how it ended, and Lesson what later episodes were told of it.
	Ending string `json:"ending"`
	Lesson string `json:"lesson,omitempty"`
}

// Advice is what a model that only advises said.
type Advice struct {
	// After is the number of episodes that had ended.
	After int `json:"after"`
	// Why is failures, plateau or rubric.
	Why string `json:"why"`
	Turn
}

// Rank is a verifier's verdict. A higher one is better.
type Rank int

// The ranks.
const (
	// RankInconclusive means that the verifier could not judge.
	RankInconclusive Rank = iota
	RankFail
	// RankPartial means that some of the checks passed.
	RankPartial
	// RankScored is a valid result with a score that has not reached the target.
	RankScored
	RankOK
)

var rankNames = []string{"inconclusive", "fail", "partial", "scored", "ok"}

func (r Rank) String() string { return enumName(rankNames, r) }

// MarshalText writes the name.
func (r Rank) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads the name.
func (r *Rank) UnmarshalText(text []byte) error { return parseEnum(rankNames, text, r) }
