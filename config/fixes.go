package config

// The modes of [Fixes].
const (
	ModeDraft     = "draft"
	ModeApproval  = "approval"
	ModeDiagnosis = "diagnosis"
)

// DefaultFixesPerDay is the default of [Fixes.PerDay].
const DefaultFixesPerDay = 3

// Fixes says which failed runs the App repairs, and what it does with a verified patch.
type Fixes struct {
	// Workflows are patterns for the names of the workflow files to repair. Empty means all.
	Workflows []string `json:"workflows,omitempty" yaml:"workflows"`
	// Branches are patterns for the branches that get fixes without a pull request. Empty means the default branch.
	Branches []string `json:"branches,omitempty" yaml:"branches"`
	// Mode is draft, the default, or approval, or diagnosis.
	Mode string `json:"mode,omitempty" yaml:"mode"`
	// PerDay caps the fixes that one branch gets unasked in 24 hours.
	PerDay int `json:"per_day,omitempty" yaml:"per_day"`
	// Unattended pushes a model's patch, or one that adds a dependency, with no maintainer's click.
	Unattended bool `json:"unattended,omitempty" yaml:"unattended"`
}
