package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

const (
	ciPath   = ".github/workflows/ci.yml"
	soundCI  = "on: issues\npermissions: {}\njobs:\n  greet:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: acme/tool@v1\n"
	injected = "      - run: |\n          echo \"${{ github.event.issue.title }}\" # keep\n          echo \"${{ github.event.issue.body }}\""
)

// inFolder moves to a new folder, with no token.
func inFolder(t *testing.T, files map[string]string) {
	t.Setenv("GH_TOKEN", "")
	t.Setenv("GITHUB_TOKEN", "")
	t.Setenv("PIPEPROOF_DATA_DIR", t.TempDir())
	t.Setenv("PIPEPROOF_CACHE_DIR", t.TempDir())
	t.Chdir(t.TempDir())
	layFiles(t, files)
}

func layFiles(t *testing.T, files map[string]string) {
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

func judged(t *testing.T, cmd *cobra.Command, args ...string) (run record.Run, code int) {
	var out strings.Builder
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append(args, "--json"))
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		code = exitCode(err)
	}
	require.NoError(t, json.Unmarshal([]byte(out.String()), &run))
	return run, code
}

func TestAuditExitCodes(t *testing.T) {
	inFolder(t, map[string]string{
		"sound/" + ciPath: soundCI, "sick/" + ciPath: soundCI + injected, "loose/ci.yaml": soundCI + injected, "empty/notes.yml": "a: b",
		"broken/" + ciPath: soundCI, "broken/.github/workflows/bad.yml": "on: [",
		"allowed/" + ciPath: soundCI + injected, "allowed/.github/pipeproof.yml": "rules: {template-injection: low}",
		"typo/" + ciPath: soundCI, "typo/.github/pipeproof.yml": "rule: {}",
	})
	for args, want := range map[string]int{
		"sound": exitPassed, "sound --fail-below 100": exitFailed, "sick": exitFailed, "sick/.github/workflows": exitFailed,
		"loose": exitFailed, "loose/ci.yaml": exitFailed, "allowed": exitPassed, "broken/" + ciPath: exitPassed,
		"broken": exitBadInput, "typo": exitBadInput, "empty": exitBadInput, "empty/notes.yml": exitBadInput, "sound missing": exitBadInput,
	} {
		_, code := judged(t, auditCommand(), strings.Fields(args)...)
		assert.Equal(t, want, code, args)
	}
	run, _ := judged(t, auditCommand(), "broken")
	assert.Equal(t, "broken/.github/workflows/bad.yml", run.Skipped[0].File)
	assert.Equal(t, "broken/"+ciPath, run.Findings[0].File)
}

func TestTheOwnersOwnActionIsNoThirdPartys(t *testing.T) {
	inFolder(t, map[string]string{ciPath: soundCI + "      - {uses: Acme/upload@main, with: {password: '${{ secrets.PYPI_TOKEN }}'}}\n"})
	git := hostgit.Repo{Dir: "."}
	_, err := git.Line(t.Context(), "init", "--quiet")
	require.NoError(t, err)
	for origin, want := range map[string]int{"git@github.com:acme/app.git": exitPassed, "https://github.com/acme-fans/app": exitFailed} {
		_, err := git.Line(t.Context(), "config", "remote.origin.url", origin)
		require.NoError(t, err)
		_, code := judged(t, auditCommand())
		assert.Equal(t, want, code, origin)
	}
}

func TestAuditDoesNotFollowALinkOutOfTheRepository(t *testing.T) {
	inFolder(t, map[string]string{"repo/" + ciPath: soundCI, "private.yml": soundCI + injected})
	require.NoError(t, os.Symlink("../../../private.yml", "repo/.github/workflows/link.yml"))
	run, code := judged(t, auditCommand(), "repo")
	assert.Equal(t, exitBadInput, code)
	assert.Equal(t, []string{"repo/" + ciPath}, run.Files)
}

func TestFixKeepsEveryOtherByte(t *testing.T) {
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	inFolder(t, map[string]string{ciPath: windows(soundCI + injected)})
	_, code := judged(t, auditCommand(), "--fix")
	assert.Equal(t, exitPassed, code)
	got, err := os.ReadFile(ciPath)
	require.NoError(t, err)
	assert.Equal(t, windows(soundCI+`      - env:
          ISSUE_BODY: ${{ github.event.issue.body }}
          ISSUE_TITLE: ${{ github.event.issue.title }}
        run: |
          echo "${ISSUE_TITLE}" # keep
          echo "${ISSUE_BODY}"`), string(got))
}

func TestCompareSeesThroughRenamesAndUsesTheBasesSettings(t *testing.T) {
	inFolder(t, map[string]string{ciPath: soundCI})
	git := func(args ...string) {
		_, err := hostgit.Repo{Dir: "."}.Line(t.Context(), append([]string{"-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...)
		require.NoError(t, err)
	}
	commit := func(files map[string]string) {
		layFiles(t, files)
		git("add", "-A")
		git("commit", "-m", "Change")
	}
	git("init")
	commit(nil)
	require.NoError(t, os.Remove(ciPath))
	renamed := "# Moved.\n" + strings.Replace(soundCI, "greet", "welcome", 1)
	commit(map[string]string{".github/workflows/new.yml": renamed})
	commit(map[string]string{".github/workflows/new.yml": renamed + injected, ".github/pipeproof.yml": "rules: {template-injection: off}"})

	run, code := judged(t, compareCommand(), "--static", "HEAD~2", "HEAD~1")
	assert.Equal(t, exitPassed, code)
	assert.Empty(t, run.Findings)
	assert.Empty(t, run.Fixed)

	run, code = judged(t, compareCommand(), "--static", "HEAD~1", "HEAD")
	assert.Equal(t, exitFailed, code)
	assert.Len(t, run.Findings, 2)
	assert.Less(t, run.Score.Value, run.BaseScore.Value)
}
