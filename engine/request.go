// Package engine audits, runs, attacks and repairs CI pipelines. The App and the
// command line both call it, and get the same [record.Run].
package engine

import (
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/search"
)

// Source is the code to work on.
type Source struct {
	// Dir is a folder. With a Commit it is a git repository, bare or not.
	Dir string `json:"dir"`
	// Commit is read from git. Empty means the files as they are in Dir.
	Commit string `json:"commit,omitempty"`
}

// Request is one piece of sandbox work. It is serialisable and holds no token.
type Request struct {
	// Kind is run, attack, repair, harden or validate. Only [Engine.Execute] reads it.
	Kind   record.Kind `json:"kind,omitempty"`
	Source Source      `json:"source"`
	// Repository is owner/name. It defaults to the folder's name.
	Repository string `json:"repository,omitempty"`
	// CacheScope names who may share build caches: one branch or pull request of
	// one repository. It defaults to the folder.
	CacheScope string      `json:"cache_scope,omitempty"`
	Settings   config.Repo `json:"settings,omitzero"`
	Trigger    Trigger     `json:"trigger,omitzero"`

	// Workflow is a file's path or name, and Job a job's id or the name that
	// GitHub shows for it. Empty means all that check the code.
	Workflow string `json:"workflow,omitempty"`
	Job      string `json:"job,omitempty"`
	// Budget caps the wall time. Zero keeps the default.
	Budget time.Duration `json:"budget,omitempty"`
	// Allowance caps what models may cost.
	Allowance config.Allowance `json:"allowance,omitzero"`

	// Agents limits an attack to these. Empty means all.
	Agents []record.Agent `json:"agents,omitempty"`
	// Kinds limits it to these kinds of fault.
	Kinds []string `json:"kinds,omitempty"`
	// Seed fixes every choice that an attack's plan makes.
	Seed uint64 `json:"seed,omitempty"`
	// History holds earlier attacks on the repository, oldest first. They supply
	// results for jobs that did not change, and the fitness that orders the plan.
	// Give the default branch none from a pull request. For a repair it holds
	// earlier repairs, which are the fix cache and the history of flakes.
	History []*record.Run `json:"history,omitempty"`
	// Only limits an attack to these experiments, with their variants. One with no ID
	// stands for all of its kind in its job.
	Only []record.Experiment `json:"only,omitempty"`

	// Attack is the attack or comparison to harden or to replay. Hardening attacks
	// the source first when there is none, and leaves out findings whose lines have changed.
	Attack *record.Run `json:"attack,omitempty"`
	// ThreatModel is the Threat Dragon file to validate. Without one, the file
	// that the settings name is read from the source.
	ThreatModel []byte `json:"threat_model,omitempty"`

	// Task is what to solve, and Limits bounds that search beside Budget and Allowance.
	Task   config.Task   `json:"task,omitzero"`
	Limits search.Budget `json:"limits,omitzero"`
	// UserTools shows a task's commands the programs on this process's PATH.
	UserTools bool `json:"user_tools,omitempty"`

	// Command is run in place of a workflow's job, with this process's tools.
	Command string `json:"command,omitempty"`
	// Log is the failed job's raw log. Without one, a repair runs the job to get it.
	Log []byte `json:"log,omitempty"`
	// Failures, from [TriageAll], take the place of a Log that is too large to hold.
	Failures []record.Triage `json:"failures,omitempty"`
	// LastGreen is the last commit on which the job passed. It defaults to the
	// trigger's base, or else to the parent of the source's commit.
	LastGreen string `json:"last_green,omitempty"`
	// GreenJobs are the workflow's jobs that passed in CI, as GitHub names them. They
	// must pass with a patch too. Nil means whichever pass in the sandbox without it.
	GreenJobs []string `json:"green_jobs,omitzero"`
	// DiagnoseOnly ends a repair before the search for a patch.
	DiagnoseOnly bool `json:"diagnose_only,omitempty"`
	// NoModel forbids a repair to call a model.
	NoModel bool `json:"no_model,omitempty"`

	Siege SiegeRequest `json:"siege,omitzero"`
}

// Trigger is the event that jobs believe started them.
type Trigger struct {
	// Event is push, pull_request or merge_group. Empty picks one that each
	// workflow listens to.
	Event string `json:"event,omitempty"`
	// Branch is the pushed branch, or a pull request's head.
	Branch string `json:"branch,omitempty"`
	// BaseBranch and BaseCommit are what a pull request would merge into. For the
	// event pull_request, a repair works on that merge, as CI did.
	BaseBranch string `json:"base_branch,omitempty"`
	BaseCommit string `json:"base_commit,omitempty"`
	Number     int    `json:"number,omitempty"`
}
