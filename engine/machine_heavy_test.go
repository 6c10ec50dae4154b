//go:build heavy

package engine_test

import (
	"testing"

	"github.com/pipeproof/pipeproof/engine/record"
)

// TestHeavyMachines runs the cases that need a built system, or a server from the package registries.
func TestHeavyMachines(t *testing.T) { runCases(t, "-machine", record.KindRun, record.KindAttack) }
