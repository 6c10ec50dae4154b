package config

import (
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
)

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

// Repairs reports whether the workflow in a file is one to repair.
func (f Fixes) Repairs(workflow string) bool {
	return len(f.Workflows) == 0 || matchesAny(f.Workflows, workflow) || matchesAny(f.Workflows, path.Base(workflow))
}

// Covers reports whether a branch gets fixes without a pull request.
func (f Fixes) Covers(branch, defaultBranch string) bool {
	if len(f.Branches) == 0 {
		return branch == defaultBranch
	}
	return matchesAny(f.Branches, branch)
}

// WhyWait ends the sentence "The patch ..." for one that needs a maintainer, and is empty for one
// that may be pushed. A branch runs with the repository's secrets, so code that nobody chose must not get there.
func (f Fixes) WhyWait(needsReview, addsDependency, byModel bool) string {
	switch {
	case needsReview:
		return "changes what a test expects or undoes a part of the change"
	case f.Mode == ModeApproval:
		return "needs approval under `fixes.mode`"
	case addsDependency && !f.Unattended:
		return "adds a dependency"
	case byModel && !f.Unattended:
		return "was written by a model"
	}
	return ""
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}
