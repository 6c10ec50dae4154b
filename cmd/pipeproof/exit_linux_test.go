package main

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFullCacheDiskIsTheMachinesFault(t *testing.T) {
	inFolder(t, map[string]string{ciPath: "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps: [run: 'true']\n"})
	self, err := os.Executable()
	require.NoError(t, err)
	// The small disk exists only in the program's own namespaces, so it needs no root and goes with it.
	program := exec.CommandContext(t.Context(), "sh", "-ec", `
		mount -t tmpfs -o size=64k tmpfs "$PIPEPROOF_CACHE_DIR"
		head -c 65536 /dev/zero > "$PIPEPROOF_CACHE_DIR/ballast"
		exec "$0" run`, self)
	program.Env = append(os.Environ(), asProgram+"=1")
	program.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}

	output, err := program.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, strings.ToLower(string(output)), "no space left on device")
	assert.Equal(t, exitCannotRun, program.ProcessState.ExitCode(), string(output))
}
