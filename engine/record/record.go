// Package record holds what a run saw: findings, experiments, job results, a
// repair, a score and the events that led to them. The App and the command line
// produce the same record, and its JSON form is the stored format.
package record

import (
	"crypto/rand"
	"encoding/hex"
	"time"
)

// Schema is the version of the JSON form of a [Run].
const Schema = 1

// Kind says which piece of work made a run.
type Kind string

// The kinds of run.
const (
	KindAudit    Kind = "audit"
	KindAttack   Kind = "attack"
	KindCompare  Kind = "compare"
	KindRun      Kind = "run"
	KindRepair   Kind = "repair"
	KindHarden   Kind = "harden"
	KindValidate Kind = "validate"
	KindSolve    Kind = "solve"
	KindSiege    Kind = "siege"
	KindProve    Kind = "prove"
)

// Run is the result of one piece of work on one commit or folder.
type Run struct {
	Schema     int       `json:"schema"`
	ID         string    `json:"run_id"`
	Kind       Kind      `json:"kind"`
	Repository string    `json:"repository,omitempty"`
	Commit     string    `json:"commit,omitempty"`
	Started    time.Time `json:"started"`
	Finished   time.Time `json:"finished"`

	Score     *Score `json:"score,omitempty"`
	BaseScore *Score `json:"base_score,omitempty"`

	// Files are the pipeline files that were read.
	Files []string `json:"files,omitempty"`
	// Findings holds every occurrence; in a comparison, only the new ones.
	Findings []Finding `json:"findings"`
	// Fixed are the base's findings that a comparison's head lacks.
	Fixed []Finding `json:"fixed,omitzero"`
	// Suppressed are findings that an ignore comment hides; in a comparison,
	// only those that the change began to hide.
	Suppressed  []Finding    `json:"suppressed,omitempty"`
	Experiments []Experiment `json:"experiments"`
	// Shadows are experiments with other parameters, tried to see whether they
	// find more. They count for neither the score nor the gate.
	Shadows []Experiment `json:"shadows,omitempty"`
	Plan    *Plan        `json:"plan,omitempty"`
	Skipped []Skipped    `json:"skipped"`
	NotRun  []NotRun     `json:"not_run,omitempty"`
	// UnreadCalls are the jobs that call a workflow of another repository, which was not read. They make the score partial.
	UnreadCalls []Skipped `json:"unread_calls,omitempty"`

	Jobs []Job `json:"jobs,omitzero"`
	// Tests are those that a proved change adds, edits, removes or silences.
	Tests     []ChangedTest `json:"tests,omitzero"`
	Repair    *Repair       `json:"repair,omitempty"`
	Hardening *Hardening    `json:"hardening,omitempty"`
	// Search is the work of model workers, for a solved task or a repair.
	Search *Search `json:"search,omitempty"`
	// Siege, Trust and Scenarios are those of a siege.
	Siege     *Siege     `json:"siege,omitempty"`
	Trust     *Trust     `json:"trust,omitempty"`
	Scenarios []Scenario `json:"scenarios,omitzero"`
	// Usage is the cost of every model call in the run.
	Usage Usage `json:"usage,omitzero"`
	// Threats are those of the model that was validated.
	Threats []Threat `json:"threats,omitzero"`
	Events  []Event  `json:"events,omitempty"`
}

// Skipped is a file, or a part of one, that could not be read.
type Skipped struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Reason string `json:"reason"`
}

// NotRun is a rule that lacked something it needs, such as the network.
type NotRun struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Event is one entry in a run's append-only account of itself.
type Event struct {
	Time    time.Time `json:"time"`
	Stage   string    `json:"stage"`
	Message string    `json:"message"`
	// Usage is set when a model has answered.
	Usage *Usage `json:"usage,omitempty"`
}

// New starts a run. Its lists are empty, not nil, so that JSON shows them.
func New(kind Kind) *Run {
	now := time.Now().UTC()
	var suffix [4]byte
	_, _ = rand.Read(suffix[:]) // documented never to fail
	return &Run{
		Schema:      Schema,
		ID:          now.Format("20060102-150405-") + hex.EncodeToString(suffix[:]),
		Kind:        kind,
		Started:     now,
		Findings:    []Finding{},
		Experiments: []Experiment{},
		Skipped:     []Skipped{},
	}
}

// Finish stamps the run's end and returns it.
func (r *Run) Finish() *Run {
	r.Finished = time.Now().UTC()
	return r
}
