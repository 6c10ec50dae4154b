package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
)

func TestOnlyAnAgentsProgramsAreImported(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"my agent.py", "run.sh", "secret"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	for command, want := range map[string]string{
		"./run.sh secret":                       "/opt/agent/0/run.sh secret",
		`A=1 python3.12 -u "my agent.py" | cat`: "A=1 python3.12 -u '/opt/agent/0/my agent.py' | cat",
		"exec /bin/sh DIR/run.sh":               "exec /bin/sh /opt/agent/0/run.sh",
		"cat DIR/secret <secret; sh -c ls":      "cat DIR/secret <secret; sh -c ls",
		"./in-the-world.sh":                     "./in-the-world.sh",
	} {
		got, mounts, err := importProgram(strings.ReplaceAll(command, "DIR", dir), dir, t.TempDir(), nil)
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(want, "DIR", dir), got)
		assert.Len(t, mounts, strings.Count(want, programDir))
	}
	got, mounts, err := importProgram("sh run.sh", dir, t.TempDir(), []sandbox.Mount{{Source: dir, Target: dir}})
	require.NoError(t, err)
	assert.Equal(t, []any{"sh " + dir + "/run.sh", 0}, []any{got, len(mounts)})
	_, _, err = importProgram("echo 'open", dir, t.TempDir(), nil)
	assert.ErrorContains(t, err, "not valid shell")
}
