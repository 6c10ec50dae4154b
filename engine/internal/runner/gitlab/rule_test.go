package gitlab

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
)

func TestGitLabRules(t *testing.T) {
	variables := eval.ObjectOf("BRANCH", "Feature/x", "EMPTY", "", "PATTERN", "/^feat/i")
	for condition, want := range map[string]bool{
		`$BRANCH`:                                 true,
		`$EMPTY || $UNSET`:                        false,
		`$UNSET == null && $EMPTY != null`:        true,
		`$BRANCH == "Feature/x"`:                  true,
		`$BRANCH =~ /^feature\/.*/i`:              true,
		`$BRANCH !~ $PATTERN`:                     false,
		`$BRANCH || $EMPTY && $UNSET`:             true,
		`(${BRANCH} || $EMPTY) && $UNSET == 'no'`: false,
		`($BRANCH`:                                false,
		`$BRANCH ==`:                              false,
	} {
		assert.Equal(t, want, ruleHolds(condition, variables), condition)
	}
}

func FuzzGitLabRule(f *testing.F) {
	f.Add(`($A == "x" || $B =~ /a\/b/i) && !$C`)
	f.Fuzz(func(_ *testing.T, condition string) { ruleHolds(condition, eval.ObjectOf("A", "x")) })
}
