//go:build heavy

package engine_test

import (
	"testing"

	"github.com/pipeproof/pipeproof/engine/record"
)

// TestHeavyRuns runs the built-in actions that install or compile much.
func TestHeavyRuns(t *testing.T) { runCases(t, "-heavy", record.KindRun) }
