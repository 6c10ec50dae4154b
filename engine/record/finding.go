package record

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// Severity says how much a finding matters.
type Severity string

// The severities, from least to most.
const (
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
)

// Rank orders severities from 1 (low) to 4 (critical). Anything else is 0.
func (s Severity) Rank() int {
	return slices.Index([]Severity{Low, Medium, High, Critical}, s) + 1
}

// Blocks reports whether a finding of this severity fails the gate.
func (s Severity) Blocks() bool { return s.Rank() >= High.Rank() }

// Evidence says how a finding is known.
type Evidence string

// The kinds of evidence.
const (
	Static Evidence = "static" // read from the files
	Proved Evidence = "proved" // seen in an experiment
)

// Agent names the family of faults that a finding or experiment belongs to.
type Agent string

// The agents.
const (
	SupplyChain Agent = "supply-chain"
	FalseGreen  Agent = "false-green"
	Timing      Agent = "timing"
	Env         Agent = "env"
	Reorder     Agent = "reorder"
	Network     Agent = "network"
	Dependency  Agent = "dependency"
)

// Finding is one occurrence of a fault in a pipeline.
type Finding struct {
	Rule     string   `json:"rule"`
	Agent    Agent    `json:"agent"`
	Severity Severity `json:"severity"`
	Evidence Evidence `json:"evidence"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Column   int      `json:"column,omitempty"`
	Job      string   `json:"job"`
	Step     string   `json:"step,omitempty"`
	Message  string   `json:"message"`
	// Source is the text of the line.
	Source string `json:"source,omitempty"`
	// Advice says how to mend this occurrence.
	Advice string `json:"advice,omitempty"`
	// Proof says what the experiment saw, for a proved finding.
	Proof string `json:"proof,omitempty"`
	Reach Reach  `json:"reach,omitzero"`
	// Flow is the way that a value took to the line, from its origin on.
	Flow []Hop `json:"flow,omitempty"`
	// Fix mends this occurrence, where that is safe to do unseen.
	Fix *Fix `json:"fix,omitempty"`
	// ContentHash identifies a finding that the audit made by its content alone,
	// so that it is recognised after its file, job or step is renamed.
	ContentHash string `json:"content_hash,omitempty"`
	// JobSteps are hashes of a job's first steps, for a finding about the job as a whole.
	// By them the job is recognised after it is renamed and edited at once.
	JobSteps []string `json:"job_steps,omitempty"`
	// Fingerprint identifies the finding across commits, wherever its line moves.
	Fingerprint string `json:"fingerprint"`
}

// Hop is one place that a value passed through.
type Hop struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Name is what the value is called there, such as env.TITLE.
	Name string `json:"name"`
}

// Fix replaces the lines from Line to EndLine of the finding's file, both
// included, as a review suggestion does. Fixes of different findings may overlap.
type Fix struct {
	Line    int `json:"line"`
	EndLine int `json:"end_line"`
	// Text is the new lines, with LF between them and none at the end.
	Text string `json:"text"`
}

// Reach says how far a finding's wrong outcome travels.
type Reach struct {
	// Jobs counts the jobs that wait for the one at fault.
	Jobs          int  `json:"jobs,omitempty"`
	RequiredCheck bool `json:"required_check,omitempty"`
	Secrets       bool `json:"secrets,omitempty"`
	WriteToken    bool `json:"write_token,omitempty"`
}

// Fingerprint hashes the parts that identify something. Callers leave out
// positions, times and ids, so that the result outlives them.
func Fingerprint(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// IsNuisance reports whether a rule is about time that is lost to a hang or a failed download. Such a fault hides nothing.
func IsNuisance(rule string) bool { return rule == "missing-timeout" || rule == "unretried-request" }

// SplitNuisances sets an attack's low findings of those rules apart from its others. An audit has none.
func (r *Run) SplitNuisances() (faults, nuisances []Finding) {
	for _, f := range r.Findings {
		if len(r.Experiments) > 0 && IsNuisance(f.Rule) && f.Severity == Low {
			nuisances = append(nuisances, f)
		} else {
			faults = append(faults, f)
		}
	}
	return faults, nuisances
}
