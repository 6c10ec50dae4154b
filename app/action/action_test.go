package action

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

func TestPublishedEventsAreAllRead(t *testing.T) {
	examples, err := hubtest.Examples()
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "event.json")
	t.Setenv("GITHUB_EVENT_PATH", file)
	t.Setenv("GITHUB_REPOSITORY", "acme/shop")
	t.Setenv("GITHUB_REF_NAME", "")
	for _, event := range []string{"merge_group", "pull_request", "push", "workflow_dispatch", "workflow_run"} {
		require.NotEmpty(t, examples[event], event)
		for i, payload := range examples[event] {
			require.NoError(t, os.WriteFile(file, payload, 0o600))
			a, err := New(Inputs{}, config.Host{})
			require.NoError(t, err, "%s %d", event, i)
			assert.NotEmpty(t, a.repo.DefaultBranch, "%s %d", event, i)
		}
	}
}
