//go:build heavy

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHeavySolveExamples(t *testing.T) {
	withRDKit, err := filepath.Abs("../../.tools/venv/bin")
	require.NoError(t, err)
	t.Setenv("PATH", withRDKit+":"+os.Getenv("PATH"))
	solveExamples(t, "testdata/solve/heavy")
}
