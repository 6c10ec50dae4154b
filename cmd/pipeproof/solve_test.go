package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/shell"

	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const modelKey = "key-that-no-record-holds"

func useModel(t *testing.T, script llmtest.Script) *llmtest.Server {
	server := llmtest.Start(script)
	t.Cleanup(server.Close)
	t.Setenv("PIPEPROOF_MODEL", "scripted")
	t.Setenv("PIPEPROOF_MODEL_URL", server.Model().URL)
	t.Setenv("PIPEPROOF_MODEL_KEY", modelKey)
	return server
}

func fenced(text string) llmtest.Reply { return llmtest.Reply{Text: "```\n" + text + "```"} }

func outputOf(ctx context.Context, cmd *cobra.Command, args ...string) (string, error) {
	var out strings.Builder
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func TestSolveExamples(t *testing.T) { solveExamples(t, "testdata/solve") }

// solveExamples runs each archive's first line against the real tool. A scripted model
// gives its replies in turn, and its other lines say what each of them must get.
func solveExamples(t *testing.T, folder string) {
	names, err := filepath.Glob(filepath.Join(folder, "*.txtar"))
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		archive, err := txtar.ParseFile(name)
		require.NoError(t, err)
		t.Run(filepath.Base(name), func(t *testing.T) {
			files := map[string]string{}
			var replies []llmtest.Reply
			for _, file := range archive.Files {
				if path, isReply := strings.CutPrefix(file.Name, "reply"); !isReply {
					files[file.Name] = string(file.Data)
				} else if path == "" {
					replies = append(replies, fenced(string(file.Data)))
				} else {
					replies = append(replies, llmtest.Use("edit", "path", path[1:], "text", string(file.Data)), llmtest.Use("verify"))
				}
			}
			inFolder(t, files)
			useModel(t, llmtest.Say(replies...))
			lines := strings.Split(strings.TrimSpace(string(archive.Comment)), "\n")
			args, err := shell.Fields(lines[0], nil)
			require.NoError(t, err)

			out, err := outputOf(t.Context(), solveCommand(), append(args[1:], "--workers", "1", "--json", "--apply")...)
			require.NoError(t, err, out)
			var result record.Search
			require.NoError(t, json.Unmarshal([]byte(out), &result))
			require.Len(t, result.Versions, len(lines), out)
			for i, line := range lines[1:] {
				verdict, summary, _ := strings.Cut(line, ": ")
				assert.Equal(t, verdict, result.Versions[i+1].Verdict.String(), result.Versions[i+1].Output)
				assert.Contains(t, result.Versions[i+1].Summary, summary)
			}
			shown, err := outputOf(t.Context(), showCommand(), "last")
			require.NoError(t, err)
			assert.Contains(t, shown, fmt.Sprintf("Version %d: ok", result.Best))
			again, err := outputOf(t.Context(), solveCommand(), args[1:]...)
			require.NoError(t, err)
			assert.Contains(t, again, "passes as it was given", "the patch was applied")
		})
	}
}

var failingScript = map[string]string{"run.sh": "# pipeproof:begin body\nfalse\n# pipeproof:end\n"}

func TestSolveExitCodes(t *testing.T) {
	inFolder(t, failingScript)
	useModel(t, llmtest.Say(fenced("exit 7\n")))
	for args, want := range map[string]int{
		"run.sh --verifier 'cmd:sh run.sh' --max-episodes 1": exitFailed,
		"run.sh --verifier cmd:no-such-program":              exitCannotRun,
		"run.sh --verifier rubric:short":                     exitBadInput,
		"run.sh --verifier cmd:true --editable other":        exitBadInput,
		"run.sh --verifier cmd:true --target 1":              exitBadInput,
		"run.sh --verifier job:test":                         exitBadInput,
		"missing.sh --verifier cmd:true":                     exitBadInput,
	} {
		words, err := shell.Fields(args, nil)
		require.NoError(t, err)
		_, err = outputOf(t.Context(), solveCommand(), words...)
		require.Error(t, err, args)
		assert.Equal(t, want, exitCode(err), "%s: %v", args, err)
	}
	unchanged, err := os.ReadFile("run.sh")
	require.NoError(t, err)
	assert.Equal(t, failingScript["run.sh"], string(unchanged))

	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("PIPEPROOF_MODEL", "")
	t.Setenv("PIPEPROOF_MODEL_URL", "")
	_, err = outputOf(t.Context(), solveCommand(), "run.sh", "--verifier", "cmd:true")
	assert.Equal(t, exitCannotRun, exitCode(err))
}

func TestAVersionThatHangsFails(t *testing.T) {
	inFolder(t, failingScript)
	useModel(t, llmtest.Say(fenced("sleep 3600\n")))
	out, err := outputOf(t.Context(), solveCommand(), "run.sh", "--verifier", "cmd:sh run.sh", "--max-episodes", "1", "--check-seconds", "1", "--json")
	require.Equal(t, exitFailed, exitCode(err), out)
	assert.Contains(t, out, "it did not end within 1s")
}

func TestAModelsCodeHasNoNetworkAndNoKey(t *testing.T) {
	var requests atomic.Int64
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer outside.Close()
	fetch := "curl -fsS " + strings.Replace(outside.URL, "127.0.0.1", egress.HostLoopback, 1)
	inFolder(t, map[string]string{"run.sh": "# pipeproof:begin body\n" + fetch + "/old; false\n# pipeproof:end\n", "note": modelKey})
	t.Setenv("PIPEPROOF_EGRESS_ALLOW", outside.Listener.Addr().String())
	server := useModel(t, llmtest.Say(llmtest.Use("read", "path", "note"), fenced("env; "+fetch+"/new\n")))

	out, err := outputOf(t.Context(), solveCommand(), "run.sh", "--verifier", "cmd:sh run.sh", "--max-episodes", "1", "--json")
	require.Equal(t, exitFailed, exitCode(err), out)
	assert.EqualValues(t, 1, requests.Load(), "only the task as it was given reaches out")
	assert.Contains(t, out, "GITHUB_WORKSPACE=")
	assert.NotContains(t, out, "PIPEPROOF_MODEL_KEY")
	assert.NotContains(t, out, modelKey)
	for _, request := range server.Requests() {
		assert.NotContains(t, request.Text(), modelKey)
	}
}

func TestACancelledSearchLeavesNoSandbox(t *testing.T) {
	inFolder(t, failingScript)
	mark := fmt.Sprint("3600.", os.Getpid())
	useModel(t, llmtest.Say(fenced("sleep "+mark+"\n")))
	sleepers := func() (count int) {
		names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, name := range names {
			if line, _ := os.ReadFile(name); string(line) == "sleep\x00"+mark+"\x00" {
				count++
			}
		}
		return count
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := outputOf(ctx, solveCommand(), "run.sh", "--verifier", "cmd:sh run.sh")
		ended <- err
	}()
	assert.Eventually(t, func() bool { return sleepers() > 0 }, 2*time.Minute, 20*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)
	assert.Zero(t, sleepers())
	left, err := filepath.Glob(filepath.Join(os.Getenv("PIPEPROOF_CACHE_DIR"), "runs", "*", "*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}
