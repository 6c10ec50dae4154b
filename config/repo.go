// Package config reads the settings of a server and of a repository. Both are
// strict: an unknown key is an error.
//
// The types that engine and llm take, and the functions that read them, are part of their
// API. The rest, such as [Server] and [GitHub], is the binary's own and promises no stable API.
package config

// RepoFile is where a repository keeps its settings.
const RepoFile = ".github/pipeproof.yml"

// Repo is a repository's settings. The zero value is the default.
type Repo struct {
	// Rules maps a rule's id to a severity or "off".
	Rules map[string]string `json:"rules,omitempty" yaml:"rules"`
	// FailBelow fails a change that lowers the score to below it.
	FailBelow int `json:"fail_below,omitempty" yaml:"fail_below"`
	// Comment says when the pull request comment is posted: auto, always or never.
	Comment string `json:"comment,omitempty" yaml:"comment"`
	// SARIF says which findings go to code scanning: always, default-branch or never.
	SARIF string `json:"sarif,omitempty" yaml:"sarif"`
	// RequiredChecks names the checks that must pass before a merge, where branch rules do not.
	RequiredChecks []string `json:"required_checks,omitempty" yaml:"required_checks"`
	// ThreatModel is the path, from the repository's root, of a Threat Dragon file to validate.
	ThreatModel string `json:"threat_model,omitempty" yaml:"threat_model"`
	// Audit tunes the static rules.
	Audit Audit `json:"audit,omitzero" yaml:"audit"`
	// Tests tunes the check on a change's own tests.
	Tests Tests `json:"tests,omitzero" yaml:"tests"`
	// Repair tunes the repair of failed jobs.
	Repair Repair `json:"repair,omitzero" yaml:"repair"`
	// Fixes says which failures the App repairs, and how it proposes a patch.
	Fixes Fixes `json:"fixes,omitzero" yaml:"fixes"`
	// Tasks are what a maintainer's "/pipeproof solve NAME" may run.
	Tasks map[string]Task `json:"tasks,omitempty" yaml:"tasks"`
	// Siege tunes the check on a change to an agent's instructions.
	Siege Siege `json:"siege,omitzero" yaml:"siege"`
	// Jobs changes how single jobs run in the sandbox. A key is a job's id, or
	// its workflow's file name, a slash and its id.
	Jobs map[string]Job `json:"jobs,omitempty" yaml:"jobs"`
	// Vars are the repository's variables, as jobs see them in the sandbox.
	Vars map[string]string `json:"vars,omitempty" yaml:"vars"`
	// Secrets replace the made-up values of secrets. Anyone who reads the file sees
	// them, so they are for harmless ones, such as a test database's password.
	Secrets map[string]string `json:"secrets,omitempty" yaml:"secrets"`
	// Event is what jobs believe started them, where the real event is not known.
	Event Event `json:"event,omitzero" yaml:"event"`
	// Sandbox lowers the operator's caps.
	Sandbox Limits `json:"sandbox,omitzero" yaml:"sandbox"`
}

// Audit tunes the static rules.
type Audit struct {
	// Pedantic turns on the rules and findings that are matters of taste.
	Pedantic bool `json:"pedantic,omitempty" yaml:"pedantic"`
	// Exclude lists files that are not audited, as patterns such as examples/**.
	Exclude []string `json:"exclude,omitempty" yaml:"exclude"`
	// TrustedUses lists actions that need no commit hash, as patterns such as actions/*.
	TrustedUses []string `json:"trusted_uses,omitempty" yaml:"trusted_uses"`
	// AllowUses, when set, forbids every action that matches none of its patterns.
	AllowUses []string `json:"allow_uses,omitempty" yaml:"allow_uses"`
	// DenyUses forbids the actions that match its patterns.
	DenyUses []string `json:"deny_uses,omitempty" yaml:"deny_uses"`
	// AllowAdvisories lists the ids of advisories that have been judged harmless.
	AllowAdvisories []string `json:"allow_advisories,omitempty" yaml:"allow_advisories"`
}

// Tests tunes the check on a change's own tests.
type Tests struct {
	// Off keeps the App's check from running.
	Off bool `json:"off,omitempty" yaml:"off"`
	// FailOn is the least severity that fails the check. Empty means high.
	FailOn string `json:"fail_on,omitempty" yaml:"fail_on"`
	// Minutes is the time that it may take beyond its control runs. Zero means 5.
	Minutes int `json:"minutes,omitempty" yaml:"minutes"`
}

// Event describes the event that starts a workflow.
type Event struct {
	// Name is its kind, such as pull_request.
	Name string `json:"name,omitempty" yaml:"name"`
	// Fields set parts of github.event by their dotted paths, such as pull_request.title.
	Fields map[string]string `json:"fields,omitempty" yaml:"fields"`
}

// Job is a repository's own way to run one job.
type Job struct {
	// Command replaces every step but checkout and toolchain set-up.
	Command string `json:"command,omitempty" yaml:"command"`
	// Skip keeps the job out of the sandbox.
	Skip bool `json:"skip,omitempty" yaml:"skip"`
}

// Limits are caps on one sandbox. A zero field leaves that cap alone.
type Limits struct {
	MemoryMiB int     `json:"memory_mib,omitempty" yaml:"memory_mib"`
	Processes int     `json:"processes,omitempty"  yaml:"processes"`
	CPUs      float64 `json:"cpus,omitempty"       yaml:"cpus"`
	DiskMiB   int     `json:"disk_mib,omitempty"   yaml:"disk_mib"`
	OutputMiB int     `json:"output_mib,omitempty" yaml:"output_mib"`
	Minutes   int     `json:"minutes,omitempty"    yaml:"minutes"`
}
