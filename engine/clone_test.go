package engine_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

func TestJobsSeeTheClonesBaseAndAreExcusedWhatItLacks(t *testing.T) {
	t.Parallel()
	origin, clones := t.TempDir(), t.TempDir()
	writeFiles(t, origin, map[string]string{"ci.yml": `on: pull_request
jobs:
  changes:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - run: |
          test "$GITHUB_BASE_REF" = trunk
          test "$(git diff --name-only ${{ github.event.pull_request.base.sha }} HEAD | xargs)" = "a b"
`})
	script := exec.Command("sh", "-ec", `
		commit() { git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm Change; }
		git init -qb trunk; commit
		git checkout -qb change; touch a; commit; touch b; commit; git checkout -q trunk
		git clone -qb change . "$0/whole"; git clone -qb change --depth 1 "file://$PWD" "$0/shallow"`, clones)
	script.Dir = origin
	out, err := script.CombinedOutput()
	require.NoError(t, err, "%s", out)

	e := newEngine(t, engine.Options{})
	jobIn := func(clone string) record.Job {
		run, err := e.Run(t.Context(), engine.Request{Source: engine.Source{Dir: filepath.Join(clones, clone)}})
		require.NoError(t, err)
		return run.Jobs[0]
	}
	whole, shallow := jobIn("whole"), jobIn("shallow")
	assert.Equal(t, record.JobSuccess, whole.Conclusion, whole.Log)
	assert.Equal(t, record.JobInconclusive, shallow.Conclusion)
	assert.Contains(t, shallow.Reason, "shallow clone")
}
