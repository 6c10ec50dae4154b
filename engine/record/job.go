package record

import "time"

// Seconds is a duration as records hold it, to the millisecond.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// Job is the result of running one job, or one leg of its matrix, in a sandbox.
type Job struct {
	Workflow string `json:"workflow"`
	// ID is the job's key in its workflow; Name is what GitHub shows for it.
	ID         string     `json:"job"`
	Name       string     `json:"name"`
	Conclusion Conclusion `json:"conclusion"`
	Reason     string     `json:"reason"`
	Line       int        `json:"line,omitempty"`
	// Definition is a hash of the job as it is written, and Inputs of that and
	// all else that an attack on it depends on. Only an attack sets them.
	Definition string `json:"definition,omitempty"`
	Inputs     string `json:"inputs,omitempty"`
	// Needs lists the IDs of the jobs that it waits for.
	Needs []string `json:"needs,omitempty"`
	// MayFail is set for a job with continue-on-error.
	MayFail bool `json:"may_fail,omitempty"`
	// TooSlow is set for a job whose tests take too long for an attack's budget.
	TooSlow bool `json:"too_slow,omitempty"`
	// Calls names the reusable workflow that the job stands for. That workflow's
	// jobs are listed too, and have the steps and logs.
	Calls string `json:"calls,omitempty"`
	// Notes list how the run differed from one on GitHub.
	Notes   []string `json:"notes,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
	Seconds float64  `json:"seconds,omitempty"`
	// Tests are those that its test runners reported. Only an attack counts them.
	Tests []TestResult `json:"tests,omitempty"`
	// Read lists the repository's files that it opened, in any leg. It is empty where they were not all seen.
	Read []string `json:"read,omitempty"`
	// Scripts are the source files that it ran as programs, other than tests.
	Scripts []string `json:"scripts,omitempty"`
	// Log has the form of GitHub's raw job log.
	Log string `json:"log,omitempty"`
}

// Step is the result of one step of a [Job].
type Step struct {
	Name       string     `json:"name"`
	Line       int        `json:"line,omitempty"`
	Conclusion Conclusion `json:"conclusion"`
	Seconds    float64    `json:"seconds,omitempty"`
}

// Conclusion says how a job or step ended.
type Conclusion int

// The conclusions.
const (
	JobInconclusive Conclusion = iota
	JobSuccess
	JobFailure
	JobSkipped
)

var conclusionNames = []string{"inconclusive", "success", "failure", "skipped"}

func (c Conclusion) String() string { return enumName(conclusionNames, c) }

// MarshalText writes the name.
func (c Conclusion) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads the name.
func (c *Conclusion) UnmarshalText(text []byte) error { return parseEnum(conclusionNames, text, c) }
