package preview

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

func startStage(t *testing.T) *Stage {
	t.Helper()
	sandboxes, err := engine.New(engine.Options{Host: config.Host{CacheDir: t.TempDir(), EgressAllow: []string{"registries"}}})
	require.NoError(t, err)
	stage, err := Start(t.Context(), Options{Engine: sandboxes, Log: io.Discard, Progress: func(string) {}})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, stage.Close())
		assert.NoError(t, sandboxes.Close())
		assert.NoDirExists(t, stage.folder.Dir)
	})
	return stage
}

func printed(t *testing.T, result *Result) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, result.Print(&out))
	return out.String()
}

func TestStoriesEndAsTold(t *testing.T) {
	t.Parallel()
	stage := startStage(t)
	shows := [][]string{
		{"== Check Pipeproof / audit: failure", "== Comment", "`masked-exit-code` (high, proved)", "== Suggestion on .github/workflows/ci.yml:13"},
		{"== Check Pipeproof / tests: failure", "== Comment", "`silenced-test` (high, proved)", "4 != 6"},
		{"== Check Pipeproof / repair: success", "== Draft pull request", "+func NextID(last int) int { return last + 1 }"},
	}
	for i, story := range Stories() {
		result, err := stage.Tell(t.Context(), story)
		require.NoError(t, err)
		account := printed(t, result)
		require.True(t, story.EndsIn(result), account)
		assert.Equal(t, story.RunsJobs, result.Passed())
		for _, text := range shows[i] {
			assert.Contains(t, account, text)
		}
	}
}

func TestJobThatCallsAWorkflowIsNoFailureOfItsOwn(t *testing.T) {
	t.Parallel()
	const workflow = "jobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: exit 1\n"
	result, err := startStage(t).Tell(t.Context(), Story{
		RunsJobs: true, repo: "calls", branch: "change", change: fakehub.Files{"README.md": "Hello"},
		base: fakehub.Files{
			".github/workflows/ci.yml":     "on: pull_request\njobs:\n  call:\n    uses: ./.github/workflows/called.yml\n",
			".github/workflows/called.yml": "on: workflow_call\n" + workflow,
		},
	})
	require.NoError(t, err)
	require.Len(t, result.Jobs, 1)
	assert.Equal(t, "call / test", result.Jobs[0].Name)
	assert.Equal(t, 1, strings.Count(printed(t, result), "Job `call"), "one repair is tried")
}

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	_, err := hostgit.Repo{Dir: dir}.Line(t.Context(), append([]string{"-c", "user.name=Example", "-c", "user.email=dev@example.com"}, args...)...)
	require.NoError(t, err)
}

// localRepo has three commits on main and one more on topic, which is checked out.
func localRepo(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my project.git")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "docs"), 0o755))
	git(t, dir, "init", "--initial-branch=main")
	for i := range 4 {
		if i == 3 {
			git(t, dir, "switch", "--create", "topic")
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, "docs", "page.md"), fmt.Append(nil, i), 0o644))
		git(t, dir, "add", "--all")
		git(t, dir, "commit", "--message", "Update")
	}
	return dir
}

func listing(t *testing.T, dir string) (files []string) {
	t.Helper()
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
		return err
	}))
	return files
}

func TestAnyLocalRepositoryCanBePreviewed(t *testing.T) {
	t.Parallel()
	stage := startStage(t)
	clone := func(options ...string) func(string) string {
		return func(source string) string {
			dir := filepath.Join(t.TempDir(), "clone")
			git(t, source, append(append([]string{"clone"}, options...), "file://"+source, dir)...)
			return dir
		}
	}
	for name, c := range map[string]struct {
		from                 func(dir string) string
		base, head, branches string
	}{
		"a subfolder": {func(dir string) string { return filepath.Join(dir, "docs") }, "", "HEAD", "main topic"},
		"detached":    {func(dir string) string { git(t, dir, "switch", "--detach"); return dir }, "HEAD~1", "HEAD", "main change"},
		"a worktree": {func(dir string) string {
			git(t, dir, "worktree", "add", "--detach", "../tree", "main")
			return filepath.Join(dir, "../tree")
		}, "main~1", "main", "main local-main"},
		"bare":                         {clone("--bare"), "main", "topic", "main topic"},
		"shallow":                      {clone("--depth=2"), "HEAD~1", "HEAD", "main topic"},
		"too shallow to find the fork": {clone("--depth=1", "--no-single-branch"), "origin/main", "topic", "main topic"},
	} {
		dir := c.from(localRepo(t))
		before := listing(t, dir)
		change, err := FindChange(t.Context(), dir, c.base, c.head)
		require.NoError(t, err, name)
		assert.Equal(t, c.branches, change.base.branch+" "+change.head.branch, name)

		change.name = strings.ReplaceAll(name, " ", "-") // one stage holds them all
		result, err := stage.Play(t.Context(), change, false)
		require.NoError(t, err, name)
		assert.Contains(t, printed(t, result), "No pipeline to audit", name)
		assert.Equal(t, before, listing(t, dir), name)

		encoded, err := json.Marshal(result)
		require.NoError(t, err)
		assert.NotContains(t, string(encoded), "null")
		assert.NotContains(t, string(encoded), "ghs_")
	}
}

func TestAJobSeesTheRepositorysTags(t *testing.T) {
	t.Parallel()
	dir := localRepo(t)
	require.NoError(t, os.MkdirAll(filepath.Join(dir, ".github", "workflows"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".github", "workflows", "ci.yml"), []byte(`on: pull_request
jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - {uses: actions/checkout@v4, with: {fetch-depth: 0}}
      - run: test "$(git describe --abbrev=0) $(git describe --abbrev=0 --tags)" = "v1.0.0 nightly"
`), 0o644))
	git(t, dir, "add", "--all")
	git(t, dir, "commit", "--message", "Add a workflow")
	git(t, dir, "branch", "base")
	git(t, dir, "commit", "--allow-empty", "--message", "Change nothing")
	git(t, dir, "tag", "--message", "The first release", "v1.0.0", "main~1")
	git(t, dir, "tag", "nightly", "main")

	change, err := FindChange(t.Context(), dir, "base", "topic")
	require.NoError(t, err)
	result, err := startStage(t).Play(t.Context(), change, true)
	require.NoError(t, err)
	require.Len(t, result.Jobs, 1)
	assert.Equal(t, record.JobSuccess, result.Jobs[0].Conclusion, printed(t, result))
}

func TestWhatAKilledPreviewLeftIsSweptByTheNext(t *testing.T) {
	t.Parallel()
	var left []string
	for _, prefix := range []string{"pipeproof-preview-", "pipeproof-postgres-"} {
		folder, err := sandbox.NewTemporary(prefix)
		require.NoError(t, err)
		folder.Abandon() // a killed process loses its lock, and nothing more
		left = append(left, folder.Dir)
	}
	startStage(t)
	for _, dir := range left {
		assert.EventuallyWithT(t, func(t *assert.CollectT) { assert.NoDirExists(t, dir) }, time.Minute, 10*time.Millisecond)
	}
}

func TestWhatCannotBePreviewedIsNamed(t *testing.T) {
	t.Parallel()
	repo := localRepo(t)
	for says, c := range map[string][3]string{
		"is not a folder":            {filepath.Join(repo, "docs", "page.md"), "main", "topic"},
		"is not in a git repository": {t.TempDir(), "main", "topic"},
		`"--all" is not a commit`:    {repo, "--all", "topic"},
		"main has no commit that":    {repo, "topic", "main"},
	} {
		_, err := FindChange(t.Context(), c[0], c[1], c[2])
		assert.ErrorContains(t, err, says)
	}
	assert.Equal(t, "my-project-git", repoName(filepath.Join(repo, ".git")))
}
