// Package engine audits, runs, attacks and repairs CI pipelines. The App and the
// command line both call it, and get the same [record.Run].
package engine

import (
	"encoding/json"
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
// Each group of fields says which kinds of work read it; the others ignore it.
type Request struct {
	// All work.

	// Kind is run, attack, prove, repair, harden, validate, solve or siege. Only [Engine.Execute] reads it.
	Kind record.Kind `json:"kind,omitempty"`
	// Source is the code.
	Source Source `json:"source"`
	// Repository is owner/name. It defaults to the folder's name.
	Repository string `json:"repository,omitempty"`
	// Settings are those of .github/pipeproof.yml.
	Settings config.Repo `json:"settings,omitzero"`
	// Budget caps the wall time of any work but a run. Zero keeps the default.
	Budget time.Duration `json:"budget,omitempty"`
	// Allowance caps what models may cost.
	Allowance config.Allowance `json:"allowance,omitzero"`

	// Work that runs jobs, which is all but a siege.

	// Workflow is a file's path or name. Empty means all that check the code.
	Workflow string `json:"workflow,omitempty"`
	// Job is a job's id, or the name that GitHub shows for it. Empty means all.
	Job string `json:"job,omitempty"`
	// Command is run in place of a workflow's job, with this process's tools.
	Command string `json:"command,omitempty"`
	// UserTools shows jobs and a task's commands the programs on this process's PATH.
	UserTools bool `json:"user_tools,omitempty"`
	// Trigger is the event that jobs believe started them.
	Trigger Trigger `json:"trigger,omitzero"`
	// Event is a JSON object with the fields of that event, as GitHub sends it to a
	// webhook. It is laid over the fields that the runner makes up, so it may be partial.
	Event json.RawMessage `json:"event,omitempty"`
	// AsOf hides the releases of packages that were made later, and gives aliases
	// such as lts/* and stable the meaning that they had then.
	AsOf time.Time `json:"as_of,omitzero"`
	// CacheScope names who may share build caches: one branch or pull request of
	// one repository. It defaults to the folder.
	CacheScope string `json:"cache_scope,omitempty"`

	// An attack, also the one that a hardening or a validation makes.

	// Agents limits the attack to these. Empty means all.
	Agents []record.Agent `json:"agents,omitempty"`
	// Kinds limits it to these kinds of fault.
	Kinds []string `json:"kinds,omitempty"`
	// Only limits it to these experiments, with their variants. One with no ID
	// stands for all of its kind in its job.
	Only []record.Experiment `json:"only,omitempty"`
	// Seed fixes every choice that its plan makes.
	Seed uint64 `json:"seed,omitempty"`
	// Base is the attack on the commit that the source changes, which the source's repository
	// must hold. What that attack saw the pipeline notice, it must still notice. A proof also takes a proof of that commit.
	Base *record.Run `json:"base,omitempty"`

	// An attack or a repair.

	// History holds the repository's earlier runs of the same kind, oldest first.
	// Earlier attacks supply results for jobs that did not change, and the fitness that
	// orders the plan; give the default branch none from a pull request. Earlier
	// repairs are the fix cache and the history of flakes.
	History []*record.Run `json:"history,omitempty"`

	// A repair.

	// Log is the failed job's raw log. Without one, the job is run to get it.
	Log []byte `json:"log,omitempty"`
	// Failures, from [TriageAll], take the place of a Log that is too large to hold.
	Failures []record.Triage `json:"failures,omitempty"`
	// LastGreen is the last commit on which the job passed. It defaults to the
	// trigger's base, or else to the parent of the source's commit.
	LastGreen string `json:"last_green,omitempty"`
	// GreenJobs are the workflow's jobs that passed in CI, as GitHub names them. They
	// must pass with a patch too. Nil means whichever pass in the sandbox without it.
	GreenJobs []string `json:"green_jobs,omitzero"`
	// DiagnoseOnly ends the repair before the search for a patch.
	DiagnoseOnly bool `json:"diagnose_only,omitempty"`
	// NoModel forbids it to call a model.
	NoModel bool `json:"no_model,omitempty"`
	// Agent is a coding agent to ask for a patch, in place of the model workers. It defaults to the host's.
	Agent CodingAgent `json:"agent,omitzero"`
	// Patch is a diff to verify. No other patch is looked for.
	Patch string `json:"patch,omitempty"`

	// A hardening or a replay.

	// Attack is the attack or comparison to work from. Hardening attacks the source
	// first when there is none, and leaves out findings whose lines have changed.
	Attack *record.Run `json:"attack,omitempty"`

	// A validation.

	// ThreatModel is the Threat Dragon file. Without one, the file that the
	// settings name is read from the source.
	ThreatModel []byte `json:"threat_model,omitempty"`

	// Solving.

	// Task is what to solve.
	Task config.Task `json:"task,omitzero"`
	// Limits bounds the search, beside Budget and Allowance.
	Limits search.Budget `json:"limits,omitzero"`

	// A siege.

	// Siege says which agent to test, and on what.
	Siege SiegeRequest `json:"siege,omitzero"`
}

// Trigger is the event that jobs believe started them.
type Trigger struct {
	// Event is its kind, such as push, pull_request or schedule. A workflow that
	// does not listen to it gets one that it does listen to.
	Event string `json:"event,omitempty"`
	// Branch is the pushed branch, or a pull request's head.
	Branch string `json:"branch,omitempty"`
	// BaseBranch and BaseCommit are what a pull request would merge into. For the
	// event pull_request, a repair works on that merge, as CI did.
	BaseBranch string `json:"base_branch,omitempty"`
	BaseCommit string `json:"base_commit,omitempty"`
	Number     int    `json:"number,omitempty"`
}

// CodingAgent is a program that edits the files in its working folder.
type CodingAgent struct {
	// Command is a shell command. Its relative paths start at Dir.
	Command string `json:"command,omitempty"`
	Dir     string `json:"dir,omitempty"`
	// Mounts are absolute paths of the host that the program needs.
	Mounts []string `json:"mounts,omitempty"`
}
