//go:build heavy

package engine_test

import (
	"testing"

	"github.com/pipeproof/pipeproof/engine/record"
)

// TestHeavyAttacks runs the cases that install or compile much, and the browser's, whose race needs a quiet machine.
func TestHeavyAttacks(t *testing.T) { runCases(t, "-heavy", record.KindAttack) }
