package testcount

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/sandbox/backends"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

func TestCount(t *testing.T) { countCases(t, "run", imagetest.CacheDir(t)) }

// countCases runs the real tools in the real sandbox. A case's file `steps` has a script on each
// line, and its header the reports. Tests with "breaks" in their names are first made to fail.
func countCases(t *testing.T, folder, cacheDir string) {
	r := newRunner(t, cacheDir)
	for name, archive := range archives(t, folder) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, steps := t.TempDir(), ""
			for i, file := range archive.Files {
				var breaking []Test
				for _, test := range InFile(file.Name, string(file.Data)) {
					if strings.Contains(strings.ToLower(test.Name), "breaks") {
						breaking = append(breaking, test)
					}
				}
				archive.Files[i].Data = []byte(MakeFail(file.Name, string(file.Data), breaking))
				if file.Name == "steps" {
					steps = string(file.Data)
				}
			}
			require.NoError(t, os.CopyFS(dir, filesOf(archive)))
			require.NoError(t, exec.Command("git", "init", "--quiet", dir).Run())
			result, reports := countIn(t, r, dir, steps)
			assert.Equal(t, string(archive.Comment), describe(reports), result.Log())
		})
	}
}

func TestABuildThatLeavesItsDaemonIsNotRunAgain(t *testing.T) {
	// Each run of this stand-in names its test anew, in its report and in the log.
	const gradlew = `#!/bin/sh
name=run$(date +%s%N)
echo $name
sleep 0.1
echo "<testsuite><testcase classname='A' name='$name'/></testsuite>" >TEST-A.xml
sleep 600 >/dev/null 2>&1 &
`
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "gradlew"), []byte(gradlew), 0o755))
	require.NoError(t, exec.Command("git", "init", "--quiet", dir).Run())
	result, reports := countIn(t, newRunner(t, imagetest.CacheDir(t)), dir, "./gradlew test\n")
	require.Len(t, reports, 1)
	require.Len(t, reports[0].Results, 1)
	assert.Contains(t, result.Log(), strings.TrimPrefix(reports[0].Results[0].Name, "A."))
}

func newRunner(t *testing.T, cacheDir string) *runner.Runner {
	host := config.Host{CacheDir: cacheDir, EgressAllow: []string{"registries"}, Backend: "bwrap"}
	tools, err := toolchain.NewStore(filepath.Join(host.CacheDir, "toolchains"), host.ToolCache)
	require.NoError(t, err)
	images, err := backends.OpenImages(host)
	require.NoError(t, err)
	backend, err := backends.Open(context.Background(), host)
	require.NoError(t, err)
	proxy, err := backends.OpenProxy(host)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, backend.Close())
		assert.NoError(t, proxy.Close())
		assert.NoError(t, images.Close())
	})
	return &runner.Runner{Backend: backend, Proxy: proxy, Tools: tools, Images: images}
}

// countIn runs a job with a step for each line on a folder, and counts its tests.
func countIn(t *testing.T, r *runner.Runner, dir, steps string) (*runner.Result, []Report) {
	ctx := t.Context()
	tree, err := worktree.Open(ctx, dir, "", t.TempDir())
	require.NoError(t, err)
	files, err := tree.Git().Tree(ctx, tree.Commit)
	require.NoError(t, err)
	defer files.Close()
	w, err := r.Open(ctx, runner.Project{
		Tree: tree, Files: files, Repository: "acme/shop", CacheScope: "cases", Scratch: t.TempDir(),
		// No runner has nextest, so .ci/setup puts it on the tests' PATH.
		UserTools: strings.Contains(steps, "nextest"),
	})
	require.NoError(t, err)
	defer w.Close()

	var text strings.Builder
	text.WriteString("on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n")
	for step := range strings.Lines(steps) {
		text.WriteString("      - run: |\n          " + step)
	}
	workflow, err := pipeline.ReadWorkflow("ci.yml", []byte(text.String()))
	require.NoError(t, err)
	watcher := &Watcher{}
	results, err := w.RunWorkflow(ctx, workflow, runner.Plan{Options: func(*runner.Leg) runner.Options {
		return runner.Options{Snapshots: true, KeepGoing: true, Hooks: watcher.Hooks()}
	}})
	require.NoError(t, err)
	require.Len(t, results, 1)
	reports, err := watcher.Count(ctx, w, results[0], watcher.Calls, Find(files))
	require.NoError(t, err)
	return results[0], reports
}

func describe(reports []Report) string {
	var text strings.Builder
	for _, report := range reports {
		fmt.Fprintln(&text, strings.TrimSpace(fmt.Sprintf("step %d, %s: %s", report.Call.Step, programOf(report.Call), report.Missed)))
		if len(report.Results) > 0 {
			fmt.Fprintln(&text, "  cases that ran:", report.Ran)
		}
		for _, result := range report.Results {
			if result.Line == 0 {
				result.File = "? " + result.File
			}
			fmt.Fprintln(&text, " ", result.Outcome, strings.TrimSpace(result.File), result.Name)
		}
	}
	return text.String()
}
