package localpg

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	commandVariable = "LOCALPG_TEST_COMMAND"
	unprivileged    = 65534
)

// TestMain lets the test binary stand for another command: one that opens a
// server, prints its folder, and closes it when its input ends.
func TestMain(m *testing.M) {
	dir, isCommand := os.LookupEnv(commandVariable)
	if !isCommand {
		os.Exit(m.Run())
	}
	start := OpenTemporary
	if dir != "" {
		start = func(ctx context.Context) (*Server, error) { return Open(ctx, dir) }
	}
	server, err := start(context.Background())
	if err == nil {
		fmt.Println(server.dir)
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = server.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type command struct {
	*exec.Cmd
	input io.Closer
	dir   string
}

func startCommand(t *testing.T, dir string, account *syscall.Credential) command {
	t.Helper()
	cmd := exec.Command("/proc/self/exe")
	cmd.Dir, cmd.Env, cmd.Stderr = "/", append(os.Environ(), commandVariable+"="+dir), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: account}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return command{cmd, input, strings.TrimSpace(line)}
}

func (c command) kill(t *testing.T) {
	t.Helper()
	require.NoError(t, c.Process.Kill())
	require.Error(t, c.Wait())
}

func mustOpen(t *testing.T, dir string) *Server {
	t.Helper()
	server, err := Open(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	return server
}

func execute(t *testing.T, server *Server, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), server.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func running(t *testing.T, dir string) bool {
	alive, err := (&cluster{path: filepath.Join(dir, "cluster")}).alive()
	assert.NoError(t, err)
	return alive
}

func TestDurableServer(t *testing.T) {
	t.Parallel()
	// Too long for a socket's name, awkward for a shell, and closed to other users.
	dir := filepath.Join(t.TempDir(), "it's, a "+strings.Repeat("long ", 30), "postgres")
	pidFile := filepath.Join(dir, "cluster", "data", "postmaster.pid")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "cluster", "unfinished", "base"), 0o700))

	t.Run("starts after an interrupted first start, and stops cleanly", func(t *testing.T) {
		server := mustOpen(t, dir)
		execute(t, server, "CREATE TABLE kept (n int)")
		require.NoError(t, server.Close())
		assert.False(t, running(t, dir))
		assert.NoFileExists(t, pidFile)
	})

	t.Run("is shared until the last command leaves", func(t *testing.T) {
		other := startCommand(t, dir, nil)
		server := mustOpen(t, dir)
		require.NoError(t, other.input.Close())
		require.NoError(t, other.Wait())
		execute(t, server, "SELECT FROM kept")
		require.NoError(t, server.Close())
		assert.False(t, running(t, dir))
	})

	t.Run("is taken over from a killed command", func(t *testing.T) {
		startCommand(t, dir, nil).kill(t)
		server := mustOpen(t, dir)
		execute(t, server, "SELECT FROM kept")
		require.NoError(t, server.Close())
		assert.False(t, running(t, dir))
	})

	t.Run("recovers from a crash whose pid now belongs to another process", func(t *testing.T) {
		startCommand(t, dir, nil).kill(t)
		content, err := os.ReadFile(pidFile)
		require.NoError(t, err)
		first, rest, _ := strings.Cut(string(content), "\n")
		pid, err := strconv.Atoi(first)
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))

		bystander := exec.CommandContext(t.Context(), "sleep", "60")
		account, err := claim(filepath.Join(dir, "cluster"))
		require.NoError(t, err)
		bystander.SysProcAttr = &syscall.SysProcAttr{Credential: account}
		require.NoError(t, bystander.Start())
		require.NoError(t, os.WriteFile(pidFile, fmt.Appendf(nil, "%d\n%s", bystander.Process.Pid, rest), 0o600))

		execute(t, mustOpen(t, dir), "SELECT FROM kept")
	})

	t.Run("says why it cannot start", func(t *testing.T) {
		data := filepath.Join(dir, "cluster", "data")
		require.NoError(t, os.WriteFile(filepath.Join(data, "postgresql.conf"), []byte("no_such_setting = 1\n"), 0o600))
		_, err := Open(t.Context(), dir)
		require.ErrorContains(t, err, "no_such_setting")

		require.NoError(t, os.WriteFile(filepath.Join(data, "PG_VERSION"), []byte("7\n"), 0o600))
		_, err = Open(t.Context(), dir)
		require.ErrorContains(t, err, "needs PostgreSQL 7")
	})
}

func TestTemporaryServerLeavesNothing(t *testing.T) {
	t.Parallel()
	server, err := OpenTemporary(t.Context())
	require.NoError(t, err)
	execute(t, server, "SELECT 1")
	require.NoError(t, server.Close())
	assert.NoDirExists(t, server.dir)
}

func TestTemporaryServerOfAnOrdinaryUserEndsWithItsCommand(t *testing.T) {
	t.Parallel()
	var account *syscall.Credential
	if os.Geteuid() == 0 {
		account = &syscall.Credential{Uid: unprivileged, Gid: unprivileged}
	}
	other := startCommand(t, "", account)
	defer os.RemoveAll(other.dir)
	require.True(t, running(t, other.dir))
	other.kill(t)
	assert.Eventually(t, func() bool { return !running(t, other.dir) }, 30*time.Second, pollInterval)
}
