package record

// Category is the kind of cause behind a failed job.
type Category string

// The categories.
const (
	CategoryFormat         Category = "format"
	CategoryLint           Category = "lint"
	CategoryType           Category = "type"
	CategoryCompile        Category = "compile"
	CategoryDependency     Category = "dependency"
	CategoryTest           Category = "test"
	CategorySnapshot       Category = "snapshot"
	CategoryConfig         Category = "config"
	CategoryPermission     Category = "permission"
	CategoryNetwork        Category = "network"
	CategoryTimeout        Category = "timeout"
	CategoryResource       Category = "resource"
	CategoryInfrastructure Category = "infrastructure"
	CategoryUnknown        Category = "unknown"
)

// Triage explains a failed job's log.
type Triage struct {
	Category   Category  `json:"category"`
	FailedStep string    `json:"failed_step"`
	Tests      []string  `json:"tests"`
	Excerpt    []LogLine `json:"excerpt"`
	// Fingerprint is the same for two logs of the same failure.
	Fingerprint string `json:"fingerprint"`
}

// LogLine is one line of a log, counted from 1.
type LogLine struct {
	Line int    `json:"line"`
	Text string `json:"text"`
}

// Repair is the result of trying to turn a failed job green.
type Repair struct {
	Outcome  Outcome  `json:"outcome"`
	Category Category `json:"category"`
	Reason   string   `json:"reason"`
	Workflow string   `json:"workflow,omitempty"`
	Job      string   `json:"job,omitempty"`
	// Patch is a diff for git apply, against the run's commit.
	Patch string `json:"patch"`
	// Source is cache, fixer, template or model; Fixer names the tool that ran.
	Source string `json:"source"`
	Fixer  string `json:"fixer,omitempty"`
	// AddsDependency marks a patch that must wait for a maintainer's approval.
	AddsDependency bool      `json:"adds_dependency,omitempty"`
	ModelCalls     int       `json:"model_calls"`
	Suspects       []Suspect `json:"suspects"`
	Triage         *Triage   `json:"triage,omitempty"`
	// Red is the reproduced failure, and Green the patched job in a fresh
	// sandbox with no network.
	Red   *Observation `json:"red,omitempty"`
	Green *Observation `json:"green,omitempty"`
}

// Suspect is a line that may hold the cause of a failure.
type Suspect struct {
	File  string  `json:"file"`
	Line  int     `json:"line"`
	Score float64 `json:"score"`
}

// Observation is what a sandbox showed, in a sentence and the lines behind it.
type Observation struct {
	Summary string `json:"summary"`
	Output  string `json:"output,omitempty"`
}

// Outcome says how a repair ended.
type Outcome int

// The outcomes.
const (
	RepairInconclusive Outcome = iota
	Verified
	NeedsReview
	Flaky
	Environment
	NotReproduced
	Exhausted
)

var outcomeNames = []string{
	"inconclusive", "verified", "needs-review", "flaky", "environment", "not-reproduced", "exhausted",
}

func (o Outcome) String() string { return enumName(outcomeNames, o) }

// MarshalText writes the name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads the name.
func (o *Outcome) UnmarshalText(text []byte) error { return parseEnum(outcomeNames, text, o) }
