package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// runAppCommand runs a command in this process, and returns its output and exit code.
func runAppCommand(t *testing.T, cmd *cobra.Command, args ...string) ([]byte, int) {
	t.Helper()
	var out bytes.Buffer
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(args)
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		return out.Bytes(), exitCode(err)
	}
	return out.Bytes(), exitPassed
}

func TestPreviewReportsAFailedCheckAndLeavesTheDataFolderAlone(t *testing.T) {
	data, repo := t.TempDir(), hostgit.Repo{Dir: t.TempDir()}
	t.Setenv("PIPEPROOF_DATA_DIR", data)
	t.Setenv("PIPEPROOF_CACHE_DIR", t.TempDir())
	require.NoError(t, os.Mkdir(filepath.Join(repo.Dir, ".github"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(repo.Dir, ".github", "pipeproof.yml"), []byte("comment: sometimes\n"), 0o644))
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"commit", "--allow-empty", "--message=Start"},
		{"switch", "--create", "change"},
		{"add", "--all"},
		{"commit", "--message=Add settings"},
	} {
		_, err := repo.Line(t.Context(), append([]string{"-c", "user.name=Example", "-c", "user.email=dev@example.com"}, args...)...)
		require.NoError(t, err)
	}

	out, code := runAppCommand(t, previewCommand(), "pr", repo.Dir, "--json")
	assert.Equal(t, exitFailed, code)
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(out, &fields))
	for _, name := range []string{"check_runs", "comments", "sarif_uploads", "pull_requests", "tokens"} {
		assert.Contains(t, fields, name)
	}
	assert.Contains(t, string(fields["check_runs"]), "A mistake in .github/pipeproof.yml, line 1")
	entries, err := os.ReadDir(data)
	require.NoError(t, err)
	assert.Empty(t, entries)

	for _, args := range [][]string{{"push", repo.Dir}, {"pr", repo.Dir, "--head", "absent"}} {
		_, code := runAppCommand(t, previewCommand(), args...)
		assert.Equal(t, exitBadInput, code, args)
	}
}

func TestServeTellsWrongSettingsFromAMachineThatCannotRun(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	t.Setenv("DATABASE_URL", "postgres:///absent?host="+t.TempDir())
	for addr, want := range map[string]int{"no port": exitBadInput, taken.Addr().String(): exitCannotRun, "127.0.0.1:0": exitCannotRun} {
		_, code := runAppCommand(t, serveCommand(), "--addr", addr)
		assert.Equal(t, want, code, addr)
	}
}
