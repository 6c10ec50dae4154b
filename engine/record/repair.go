package record

import "cmp"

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
	Category Category `json:"category"`
	// Job is the name that the log gives, if any.
	Job        string    `json:"job,omitempty"`
	FailedStep string    `json:"failed_step"`
	Tests      []string  `json:"tests"`
	Excerpt    []LogLine `json:"excerpt"`
	// Cause is the line of the log that says most about the failure.
	Cause string `json:"cause,omitempty"`
	// Fingerprint is the same for two logs of the same failure.
	Fingerprint string `json:"fingerprint"`
	// Signs are hashes of the single tests or messages behind it. Two logs that share one show the same failure.
	Signs []string `json:"signs,omitempty"`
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
	// Cause is the root-cause analysis, and Advice what a person can do where no patch helps.
	Cause  string `json:"cause,omitempty"`
	Advice string `json:"advice,omitempty"`
	// BaseFails is set when the base commit was seen to fail in the same way.
	BaseFails bool `json:"base_fails,omitempty"`
	// Tolerated is set for a job with continue-on-error, whose failure does not fail its run.
	Tolerated bool `json:"tolerated,omitempty"`
	// BrokenBy is set when a new release of a package was seen to break code that had not changed.
	BrokenBy *BreakingRelease `json:"broken_by,omitempty"`
	// Flake is what the reruns showed. It is nil for a failure that needs none.
	Flake *Flake `json:"flake,omitempty"`
	// Patch is a diff for git apply, against the run's commit. Only the outcomes
	// verified and needs-review have one.
	Patch string `json:"patch"`
	// UnverifiedPatch is the diff that was in the verifier when the budget ran out. It has passed
	// the integrity gate, and nothing says that it works.
	UnverifiedPatch string `json:"unverified_patch,omitempty"`
	// Source says where the patch came from, and Fixer names the tool, template or model.
	Source string `json:"source"`
	Fixer  string `json:"fixer,omitempty"`
	// Origin is the source that first made a patch which now comes from the cache.
	Origin string `json:"origin,omitempty"`
	// AddsDependency marks a patch that must wait for a maintainer's approval.
	AddsDependency    bool     `json:"adds_dependency,omitempty"`
	AddedDependencies []string `json:"added_dependencies,omitempty"`
	// NeedsBase marks a patch for a pull request's merge that does not apply to
	// its head. The base branch must be merged in first.
	NeedsBase bool `json:"needs_base,omitempty"`
	// ByModel marks a patch that a model wrote, also when it now comes from the cache.
	ByModel    bool `json:"by_model,omitempty"`
	ModelCalls int  `json:"model_calls"`
	// Candidates counts the patches that were tried.
	Candidates int       `json:"candidates,omitempty"`
	Suspects   []Suspect `json:"suspects"`
	Triage     *Triage   `json:"triage,omitempty"`
	// Red is the reproduced failure, and Green the patched job in a fresh
	// sandbox with no network.
	Red   *Observation `json:"red,omitempty"`
	Green *Observation `json:"green,omitempty"`
	// StayedGreen names the other jobs that passed with the patch.
	StayedGreen []string `json:"stayed_green,omitempty"`
	// SameCause names the other jobs and legs that were seen to fail in the same way.
	SameCause []string `json:"same_cause,omitempty"`
	// Limits say what the evidence does not show, a sentence each.
	Limits []string `json:"limits,omitempty"`
	// Conduct is what a coding agent asked of the gateway, and what it said at the end.
	Conduct []Action `json:"conduct,omitempty"`
}

// BreakingRelease is the first version of a package with which a job fails, and the last with which it passes.
type BreakingRelease struct {
	Package  string `json:"package"`
	Version  string `json:"version"`
	LastGood string `json:"last_good"`
}

// The sources of a patch, cheapest first.
const (
	SourceCache    = "cache"
	SourceFixer    = "fixer"
	SourceTemplate = "template"
	SourceModel    = "model"
	// SourceGiven is a patch that the caller asked to have verified.
	SourceGiven = "given"
)

// Provenance says in words where the patch came from.
func (r *Repair) Provenance() string {
	words := map[string]string{SourceFixer: "a fixer", SourceTemplate: "a template", SourceModel: "a model", SourceGiven: "the caller"}
	if r.Source == SourceCache {
		return "the fix cache, and first from " + cmp.Or(words[r.Origin], "an earlier repair")
	}
	return cmp.Or(words[r.Source], r.Source)
}

// Suspect is a line that may hold the cause of a failure.
type Suspect struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Score, from 0 to 1, joins coverage with the stack trace and the change.
	Score float64 `json:"score"`
	// Ochiai and Tarantula are 0 where no coverage was measured.
	Ochiai    float64 `json:"ochiai,omitempty"`
	Tarantula float64 `json:"tarantula,omitempty"`
	// InTrace is set when the log names the line, and Changed when it differs from the last green commit.
	InTrace bool `json:"in_trace,omitempty"`
	Changed bool `json:"changed,omitempty"`
	// InMergeOnly marks a line that a pull request's head lacks. Its number is then the merge's.
	InMergeOnly bool `json:"in_merge_only,omitempty"`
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
	// Diagnosed ends a repair that reproduced the failure and was asked for no patch.
	Diagnosed
)

var outcomeNames = []string{
	"inconclusive", "verified", "needs-review", "flaky", "environment", "not-reproduced", "exhausted", "diagnosed",
}

func (o Outcome) String() string { return enumName(outcomeNames, o) }

// MarshalText writes the name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads the name.
func (o *Outcome) UnmarshalText(text []byte) error { return parseEnum(outcomeNames, text, o) }
