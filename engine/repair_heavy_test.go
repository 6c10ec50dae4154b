//go:build heavy

package engine_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
)

// TestHeavyRepairs runs the cases that install or compile much. They have the form of TestCases.
func TestHeavyRepairs(t *testing.T) {
	e := repairEngine(t, nil)
	names, err := filepath.Glob("testdata/repair-heavy/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			t.Parallel()
			c := readCase(t, name, "")
			c.check(t, c.execute(t, e, record.KindRepair, nil))
		})
	}
}
