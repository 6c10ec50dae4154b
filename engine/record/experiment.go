package record

import "encoding/json"

// Experiment is one fault injected into one job, and what came of it.
type Experiment struct {
	// ID is the same for the same fault in the same job, in every run.
	ID string `json:"id,omitempty"`
	// Kind is the family of the fault, and Variant its parameters.
	Kind     string  `json:"kind,omitempty"`
	Variant  string  `json:"variant,omitempty"`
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
	// From is the earlier run that saw this result, when it was not tried again:
	// because nothing that the job depends on changed, or because its kind is Retired.
	From    string `json:"from,omitempty"`
	Retired bool   `json:"retired,omitempty"`
	// OutOfBudget is set when the campaign's time ran out first.
	OutOfBudget bool `json:"out_of_budget,omitempty"`
	// WholePipeline is set when all that a pull request starts was asked. Job is then only where it is listed.
	WholePipeline bool `json:"whole_pipeline,omitempty"`
	// AgainstBase is set when it rests on what the attack on the base saw, so its finding is a new one.
	AgainstBase bool `json:"against_base,omitempty"`
	// Tests are those of the base that it is about. It is a pointer so that experiments can be compared with ==.
	Tests *[]TestResult `json:"tests,omitempty"`
	// Log is the end of the job's log, for a control run that was not green and for an experiment that broke.
	Log string `json:"log,omitempty"`
}

// BrokenSource is the Kind of the experiments that put a defect into the project's own code.
const BrokenSource = "broken-source"

// ControlFault is the Fault of the entry for a job that was not green with no fault, and so was not attacked.
const ControlFault = "none: the control run"

// Plan is what an attack was asked to do, which is all that a replay needs besides the commit.
type Plan struct {
	Seed           uint64   `json:"seed"`
	Agents         []Agent  `json:"agents,omitempty"`
	Kinds          []string `json:"kinds,omitempty"`
	Workflow       string   `json:"workflow,omitempty"`
	Job            string   `json:"job,omitempty"`
	RequiredChecks []string `json:"required_checks,omitempty"`
	// Branch is the one that the jobs believed they ran on.
	Branch string `json:"branch,omitempty"`
	// Inputs is a hash of all that the experiments on the whole pipeline depend on.
	Inputs string `json:"inputs,omitempty"`
	// BaseCommit is the one whose attack this one was compared with.
	BaseCommit string `json:"base_commit,omitempty"`
	// PushOnly is set when no pull request starts a workflow, so that the runs after a push were judged instead.
	PushOnly bool `json:"push_only,omitempty"`
	// SettingsCommit is the commit whose settings applied, where that is not the run's own.
	SettingsCommit string `json:"settings_commit,omitempty"`
	// Paths are those that an audit was limited to.
	Paths []string `json:"paths,omitempty"`
	// Circumstances are the fields of the engine's request that shaped the run, such as its event and settings.
	Circumstances json.RawMessage `json:"circumstances,omitempty"`
	// Uncommitted is set when the run was of edits that no commit holds.
	Uncommitted bool `json:"uncommitted,omitempty"`
	// Folder is the repository on the machine that ran the command line.
	Folder string `json:"folder,omitempty"`
}

// CanBeReplayed is false for a control run, which has no id, and for an experiment that the budget cut off, which has no result.
func (e Experiment) CanBeReplayed() bool { return e.ID != "" && !e.OutOfBudget }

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
