package record

// Experiment is one fault injected into one job, and what came of it.
type Experiment struct {
	Agent    Agent   `json:"agent"`
	Workflow string  `json:"workflow"`
	Job      string  `json:"job"`
	Fault    string  `json:"fault"`
	Verdict  Verdict `json:"verdict"`
	Reason   string  `json:"reason"`
	// RedControl is set when the job failed before any fault was injected.
	RedControl bool `json:"red_control,omitempty"`
	// Finding is the fingerprint of the finding that the experiment proved.
	Finding string  `json:"finding,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
}

// Verdict says whether the pipeline did the right thing under a fault.
type Verdict int

// The verdicts.
const (
	Inconclusive Verdict = iota
	Held
	Broke
)

var verdictNames = []string{"inconclusive", "held", "broke"}

func (v Verdict) String() string { return enumName(verdictNames, v) }

// MarshalText writes the name.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads the name.
func (v *Verdict) UnmarshalText(text []byte) error { return parseEnum(verdictNames, text, v) }
