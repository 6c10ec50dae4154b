package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Ignored reports whether an ignore comment hides a rule at a place. Findings
// that experiments make heed the same comments as the audit's.
func Ignored(rule string, at pipeline.Pos) bool {
	return slices.ContainsFunc(ignoreComments(at.File), func(c ignoreComment) bool {
		return slices.Contains(c.rules, rule) && nestedUnder(at.File, at.Line, c.line)
	})
}
