//go:build heavy

package engine_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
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

func TestHeavyFlakeThatTheLogDoesNotNameIsFoundInTheRunnersReport(t *testing.T) {
	t.Parallel()
	req := repairOf(t, "python3 -m unittest 2>/dev/null", map[string]string{"test_coin.py": `import os, unittest
class Coin(unittest.TestCase):
    def test_steady(self): pass
    def test_toss(self): self.assertLess(os.urandom(1)[0], 128)
`})
	req.Settings.Repair.MaxReruns, req.Budget = 20, 5*time.Hour
	history := record.FlakeHistory([]*record.Run{mustRepair(t, repairEngine(t, nil), req)})
	require.Len(t, history, 1)
	assert.Equal(t, "test_coin.py::Coin::test_toss", history[0].Test)
}
