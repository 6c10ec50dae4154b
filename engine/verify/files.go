package verify

import (
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

// IsTest reports whether a file is a test or belongs to tests, by its name and its folders.
func IsTest(name string) bool { return ecosystem.IsTest(name) }

// IsSetup reports whether a file decides what is checked, and how: a workflow, the
// settings of a test runner or linter, or a module that would take a runner's place.
func IsSetup(name string) bool {
	return strings.HasPrefix(name, ".github/") || ecosystem.IsSettings(name)
}

func matchesAny(name, patterns string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		if matched, _ := path.Match(pattern, name); matched {
			return true
		}
	}
	return false
}
