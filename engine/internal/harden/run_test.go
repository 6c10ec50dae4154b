package harden_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/harden"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

func TestAHighFindingIsMendedWhenTheOthersUseUpTheBudget(t *testing.T) {
	const name = ".github/workflows/ci.yml"
	files := fstest.MapFS{name: {Data: []byte("on: push\njobs:\n a:\n  runs-on: ubuntu-latest\n  steps:\n  - run: pytest | tail\n  - run: make test\n")}}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	require.NoError(t, exec.Command("git", "init", "--quiet", dir).Run())
	tree, err := worktree.Open(t.Context(), dir, "", t.TempDir())
	require.NoError(t, err)
	attack := &record.Run{Findings: []record.Finding{
		{Rule: "missing-timeout", Severity: record.Medium, Line: 3, Fingerprint: "hang"},
		{Rule: "masked-exit-code", Severity: record.High, Line: 6, Fingerprint: "pipe"},
		{Rule: "masked-exit-code", Severity: record.High, Line: 7, Fingerprint: "makefile"},
	}}
	for i := range attack.Findings {
		f := &attack.Findings[i]
		f.File, f.Job, f.Evidence = name, "a", record.Proved
		attack.Experiments = append(attack.Experiments, record.Experiment{ID: f.Fingerprint, Finding: f.Fingerprint, Verdict: record.Broke})
	}
	result, err := harden.Run(t.Context(), harden.Task{
		Attack: attack, Tree: tree, Files: files, Budget: time.Hour, Progress: func(string) {},
		Audit: func(context.Context, fs.FS) ([]record.Finding, error) { return nil, nil },
		// Waiting for the hang leaves no time for anything.
		Repeat: func(_ context.Context, _ string, only []record.Experiment, _ time.Duration) (*record.Run, error) {
			if slices.ContainsFunc(only, func(e record.Experiment) bool { return e.ID == "hang" }) {
				return &record.Run{Experiments: []record.Experiment{{OutOfBudget: true}}}, nil
			}
			return &record.Run{
				Jobs: []record.Job{{ID: "a", Conclusion: record.JobSuccess}}, Experiments: []record.Experiment{{ID: "pipe", Verdict: record.Held}},
			}, nil
		},
	})
	require.NoError(t, err)
	assert.Contains(t, result.Patch, "shell: bash")
	assert.NotContains(t, result.Patch, "timeout-minutes")
	var text strings.Builder
	require.NoError(t, report.Hardening(&text, result))
	assert.Regexp(t, `(?s)^Fixed masked-exit-code .*Left out masked-exit-code .*:7: .*Left out missing-timeout .*the budget ran out`, text.String())
	assert.Contains(t, text.String(), "1 fixed, 2 left out.\nStill to be mended by hand: 1 high or critical finding.")
}
