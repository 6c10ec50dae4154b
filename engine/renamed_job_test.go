package engine_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestARenamedJobKeepsItsFindingsWhileItKeepsItsSteps(t *testing.T) {
	t.Parallel()
	auditJob := func(name, steps string) *record.Run {
		dir := t.TempDir()
		workflows := filepath.Join(dir, ".github", "workflows")
		require.NoError(t, os.MkdirAll(workflows, 0o755))
		text := "on: push\npermissions: {}\njobs:\n  " + name + ":\n    runs-on: ubuntu-latest\n    steps: [uses: actions/checkout@v4, " + steps + "]\n"
		require.NoError(t, os.WriteFile(filepath.Join(workflows, "ci.yml"), []byte(text), 0o644))
		run, err := engine.Audit(t.Context(), engine.AuditRequest{Source: engine.Source{Dir: dir}})
		require.NoError(t, err)
		return run
	}
	rulesOf := func(findings []record.Finding) (rules []string) {
		for _, f := range findings {
			rules = append(rules, f.Rule)
		}
		return rules
	}
	base := auditJob("test", "run: go test ./...")
	require.Contains(t, rulesOf(base.Findings), "missing-timeout")

	grown := record.Compare(base, auditJob("unit", "run: go test ./..., run: echo done"))
	assert.Empty(t, grown.Findings)
	assert.Empty(t, grown.Fixed)

	replaced := record.Compare(base, auditJob("docs", "run: make docs"))
	assert.Contains(t, rulesOf(replaced.Findings), "missing-timeout", "a checkout alone does not make it the same job")
	assert.Contains(t, rulesOf(replaced.Fixed), "missing-timeout")
}
