package conformance

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/docker/dockertest"
)

func testImage(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	m := f.start(sandbox.Spec{Image: dockertest.Image})
	assert.Contains(t, m.ImageEnv(), "FROM_IMAGE=yes")
	assert.Contains(t, m.run("grep ' /data ' /proc/mounts"), "tmpfs", "an image's volume is within the memory cap")

	m.snapshot()
	held := tg.holdings(t, owners(t, f.dir)[0])
	_, err := f.Create(t.Context(), sandbox.Spec{Image: strings.TrimPrefix(held[len(held)-1], "sha256:")[:12]})
	require.ErrorContains(t, err, "another job's snapshot")

	// The engine's loopback is its own, and nothing listens there.
	_, err = f.Create(t.Context(), sandbox.Spec{Image: "127.0.0.1:1/missing"})
	require.ErrorIs(t, err, sandbox.ErrUnsupported)
	require.ErrorContains(t, err, "127.0.0.1:1/missing could not be pulled")
}

func testRoot(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	m := f.start(sandbox.Spec{Root: true})
	assert.Equal(t, "0\nset\n", m.run(`sudo -E -- id -u; sudo A=set sh -c 'echo $A'; sudo touch /bin/installed; chown 5:5 /bin/installed`))
	assert.Contains(t, m.run("cat /proc/self/status"), "CapEff:\t00000000000004fb")
	assert.Equal(t, "lo\n", m.run(probe+" interfaces"))
	f.start(sandbox.Spec{From: m.snapshot()}).run("rm /bin/installed")
}

func testServices(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	web := sandbox.Service{
		Name: "web", Image: tg.image, Env: []string{"PAGE=served"}, Ports: []sandbox.Port{{Local: 8080, Service: 80}},
		Args:   []string{"sh", "-c", "sleep 1; mkdir -p /data; echo $PAGE >/data/index.html; exec httpd -f -h /data"},
		Health: sandbox.Health{Command: "wget -qO- 127.0.0.1"},
	}
	m := f.start(sandbox.Spec{Services: []sandbox.Service{web}})
	assert.Equal(t, "served\nserved\n", m.run("busybox wget -qO- http://web/ http://localhost:8080/"))
	assert.Equal(t, "lo\n", m.run(probe+" interfaces"))
	_, err := m.Snapshot(t.Context())
	require.ErrorIs(t, err, sandbox.ErrBusy)
	require.NoError(t, m.Destroy())

	twin, crashing, sick := web, web, web
	twin.Name = "twin"
	crashing.Args = []string{"sh", "-c", "echo no password; exit 4"}
	sick.Health = sandbox.Health{Command: "false", Interval: 100 * time.Millisecond, Retries: 2}
	for want, services := range map[string][]sandbox.Service{
		"web and twin both use port 80":                 {web, twin},
		`exited with 4, and its log ends "no password"`: {crashing},
		"health check kept failing":                     {sick},
	} {
		_, err := f.Create(t.Context(), sandbox.Spec{Services: services})
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, tg.holdings(t, owners(t, f.dir)[0]))
}
