package doctor

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// examine keeps the checks away from the machine's own Docker and registries.
func examine(t *testing.T, host config.Host, databaseURL string) (bool, map[string]Check) {
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	host.EgressAllow = append(host.EgressAllow, "example.com")
	report := Examine(t.Context(), host, databaseURL)
	checks := map[string]Check{}
	for _, check := range report.Checks {
		checks[check.Name] = check
		assert.NotEmpty(t, check.Detail, check.Name)
		assert.Equal(t, check.Status == OK, check.Mend == "", check.Name)
	}
	return report.OK, checks
}

func TestAWorkingMachine(t *testing.T) {
	ok, checks := examine(t, config.Host{DataDir: t.TempDir(), CacheDir: t.TempDir()}, "")
	assert.True(t, ok, checks)
	for _, name := range []string{"git", "data-folder", "cache-folder", "bubblewrap", "whole-machine", "sandbox", "postgres"} {
		assert.Equal(t, OK, checks[name].Status, checks[name])
	}
	assert.Equal(t, Warn, checks["docker"].Status)
	assert.Contains(t, checks["docker"].Mend, "DOCKER_HOST")
}

func TestABareMachine(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	t.Setenv("PATH", t.TempDir())
	host := config.Host{DataDir: file, CacheDir: t.TempDir(), EgressAllow: []string{"https://example.com/"}}
	ok, checks := examine(t, host, "postgres://user:hunter2@[broken")
	assert.False(t, ok)
	for name, mend := range map[string]string{
		"git": "install git", "data-folder": "PIPEPROOF_DATA_DIR", "sandbox": "install bubblewrap",
		"postgres": "DATABASE_URL", "egress": "PIPEPROOF_EGRESS_ALLOW",
	} {
		assert.Equal(t, Fail, checks[name].Status, name)
		assert.Contains(t, checks[name].Mend, mend)
	}
	assert.NotContains(t, checks["postgres"].Detail, "hunter2")
	assert.Equal(t, Warn, checks["micromamba"].Status)
}

func TestAMachineThatCannotBuildASystem(t *testing.T) {
	onlyThese := t.TempDir()
	for _, name := range []string{"bwrap", "apt-get", "newuidmap", "newgidmap"} {
		program, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(program, filepath.Join(onlyThese, name)))
	}
	t.Setenv("PATH", onlyThese)
	check := wholeMachine(t.Context(), config.Host{CacheDir: t.TempDir()})
	assert.Equal(t, Warn, check.Status)
	assert.Contains(t, check.Mend, "install mmdebstrap")
	assert.Equal(t, OK, wholeMachine(t.Context(), config.Host{CacheDir: t.TempDir(), Image: "named"}).Status)
}

func TestARegistryThatWantsCredentials(t *testing.T) {
	for status, want := range map[int]Status{http.StatusNotFound: OK, http.StatusUnauthorized: Warn, http.StatusBadGateway: Warn} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		check := ask(t.Context(), server.Client().Transport, egress.Registry{Kind: "npm", URL: server.URL, Probe: server.URL})
		server.Close()
		assert.Equal(t, want, check.Status, status)
	}
}

func TestGapsAreSaidPlainly(t *testing.T) {
	check := caps([]sandbox.Gap{{Cap: sandbox.CapMemory, Reason: "sampled", Mend: "Delegate"}, {Cap: sandbox.CapCPU, Reason: "pinned", Mend: "Delegate"}})
	assert.Equal(t, Check{Name: "caps", Status: Warn, Detail: "memory: sampled; cpu: pinned", Mend: "Delegate"}, check)
}
