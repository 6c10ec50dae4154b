package record

// Threat is one threat of a threat model, and what the pipeline showed of it.
type Threat struct {
	Title string `json:"title"`
	// Diagram and Element say where it stands in the model.
	Diagram string `json:"diagram,omitempty"`
	Element string `json:"element,omitempty"`
	// Type, Severity and Status are the model's own words. None affects the verdict.
	Type     string `json:"type,omitempty"`
	Severity string `json:"severity,omitempty"`
	Status   string `json:"status,omitempty"`

	Verdict ThreatVerdict `json:"verdict"`
	Reason  string        `json:"reason"`
	// Kinds and Rules are the kinds of fault and the rules that its words are about.
	Kinds []string `json:"kinds,omitempty"`
	Rules []string `json:"rules,omitempty"`
	// Experiments holds the ids, and Findings the fingerprints, of those in the run that bear on it.
	Experiments []string `json:"experiments,omitempty"`
	Findings    []string `json:"findings,omitempty"`
}

// ThreatVerdict says whether a pipeline withstands a threat.
type ThreatVerdict int

// The verdicts on a threat.
const (
	ThreatUntested ThreatVerdict = iota
	ThreatPass
	ThreatFail
)

var threatVerdictNames = []string{"untested", "pass", "fail"}

func (v ThreatVerdict) String() string { return enumName(threatVerdictNames, v) }

// MarshalText writes the name.
func (v ThreatVerdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads the name.
func (v *ThreatVerdict) UnmarshalText(text []byte) error {
	return parseEnum(threatVerdictNames, text, v)
}
