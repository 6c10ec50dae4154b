package app_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/config"
)

func TestAPrivatePostgresThatCrashesIsStartedAgain(t *testing.T) {
	t.Parallel()
	host := config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir()}
	server, err := app.Start(t.Context(), app.Options{Settings: config.Server{Host: host, Pace: 50 * time.Millisecond}, Addr: "127.0.0.1:0", Log: io.Discard})
	require.NoError(t, err)
	defer server.Close()
	pidFile := filepath.Join(host.DataDir, "postgres", "cluster", "data", "postmaster.pid")
	// postgresPID is 0 while there is none.
	postgresPID := func() int {
		content, _ := os.ReadFile(pidFile)
		firstLine, _, _ := strings.Cut(string(content), "\n")
		pid, _ := strconv.Atoi(firstLine)
		return pid
	}
	crashed := postgresPID()
	require.Positive(t, crashed)

	require.NoError(t, syscall.Kill(crashed, syscall.SIGQUIT))
	require.Eventually(t, func() bool {
		if pid := postgresPID(); pid == 0 || pid == crashed {
			return false
		}
		status, _ := get(t, server.URL+"/healthz")
		return status == http.StatusOK
	}, 5*time.Minute, 50*time.Millisecond)

	require.NoError(t, server.Close())
	assert.NoFileExists(t, pidFile, "the new one is stopped with the server")
}
