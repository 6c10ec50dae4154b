package conformance

import (
	"context"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/bwrap"
	"github.com/pipeproof/pipeproof/sandbox/images"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

// machines is a back end that makes every sandbox a whole machine.
type machines struct {
	sandbox.Backend
	store *images.Store
	root  bool
}

func (tg target) openMachines(backend *bwrap.Backend) (sandbox.Backend, error) {
	store, err := images.Open(images.Options{Dir: tg.imageDir, System: tg.image})
	return machines{Backend: backend, store: store, root: tg.root}, err
}

func (m machines) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	spec.Images = m.store.For(http.DefaultTransport, func(string) {})
	spec.Root, spec.Containers = spec.Root || m.root, true
	return m.Backend.Create(ctx, spec)
}

func (m machines) Close() error {
	defer m.store.Close()
	return m.Backend.Close()
}

// busyBoxMachines is a target whose system comes from a registry on loopback.
func busyBoxMachines(t *testing.T) target {
	registry := imagetest.Start()
	t.Cleanup(registry.Close)
	image, err := registry.PushBusyBox("busybox", v1.Config{Env: []string{"FROM_IMAGE=yes"}, Cmd: []string{"echo", "default"}})
	require.NoError(t, err)
	return target{registry: registry, image: image, imageDir: imagetest.CacheDir(t)}
}

// rootSuite is the suite for a job that is root, and so may write to its system.
func rootSuite() map[string]check {
	checks := maps.Clone(suite)
	checks["HostUser"] = testRootOnTheHost
	checks["WritableSystem"] = testWritableSystem
	return checks
}

// TestMachineWithoutRoot is a job beside services or container actions, which keeps the
// host's folders. The heavy tests run the rest of the suite on it.
func TestMachineWithoutRoot(t *testing.T) {
	tg := busyBoxMachines(t)
	runChecks(t, tg, map[string]check{
		"HostIsHidden": testHostIsHidden, "HostUser": testHostUser, "Seccomp": testSeccomp,
		"Services": testServices, "ServiceSnapshots": testServiceSnapshots, "ServiceUser": testServiceUser,
		"ServiceWithoutImage": testServiceWithoutImage, "ServiceCaps": testServiceCaps, "Containers": testContainers,
	})
}

func TestMachineWithRoot(t *testing.T) {
	tg := busyBoxMachines(t)
	tg.root = true
	runChecks(t, tg, rootSuite())
	runChecks(t, tg, map[string]check{"Containers": testContainers, "JobsImage": testJobsImage})
}

func testRootOnTheHost(t *testing.T, tg target) {
	dir := publicDir(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "private"), []byte("secret"), 0o600))
	m, sleeper := tg.start(t, sandbox.Spec{Mounts: []sandbox.Mount{{Source: dir, Target: "/opt/shown"}}}), newSleeper()
	m.run("sudo " + sleeper.command + " &")
	sleeper.await(t, 1)
	info, err := os.Stat(sleeper.processes()[0])
	require.NoError(t, err)
	assert.NotContains(t, []int{0, os.Geteuid()}, int(info.Sys().(*syscall.Stat_t).Uid), "as the host sees it")
	assert.Equal(t, "0\n", m.run("sudo id -u"))
	assert.Equal(t, "65534\n", m.run("stat -c %u /proc/sys/kernel/core_pattern"), "the kernel's settings belong to no user of the machine")
	for _, script := range []string{
		"cat /opt/shown/private", "mount -o remount,rw /opt/shown", "umount /opt/shown", "mknod /disk b 254 0", "touch /dev/new",
		"cat /proc/1/environ", "readlink /proc/1/exe", "touch /.pipeproof/new",
	} {
		m.fail("sudo " + script)
	}
}

func testWritableSystem(t *testing.T, tg target) {
	const install = "touch /usr/local/bin/tool; sudo mkdir -m 700 /private; sudo touch /private/file; sudo chown -R 5:5 /private; sudo rm /etc/hostname"
	f := tg.fixture(t, sandbox.Limits{Disk: 8 << 20})
	m := f.start(sandbox.Spec{})
	m.run(install)
	f.start(sandbox.Spec{From: m.snapshot()}).run("sudo rm /usr/local/bin/tool /private/file; test ! -e /etc/hostname")
	f.start(sandbox.Spec{}).run("test ! -e /private; test -e /etc/hostname")

	for name, script := range map[string]string{
		"closed to the host": "for n in 1 2 3; do head -c 3000000 /dev/zero >/private/$n; done",
		"deleted":            "exec 3>/a 4>/b 5>/c; rm /a /b /c; for n in 3 4 5; do head -c 3000000 /dev/zero >&$n; done",
	} {
		m := f.start(sandbox.Spec{})
		m.run(install)
		exit, _ := m.exec(shell("sudo sh -c '" + script + "; sleep 60'"))
		assert.Equal(t, sandbox.CapDisk, exit.Cap, name)
	}
}

func testJobsImage(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	m := f.start(sandbox.Spec{Image: tg.image})
	assert.Contains(t, f.start(sandbox.Spec{From: m.snapshot()}).ImageEnv(), "FROM_IMAGE=yes")
	_, err := f.Create(t.Context(), sandbox.Spec{Image: tg.registry.Host + "/missing"})
	require.ErrorIs(t, err, sandbox.ErrUnsupported)
	require.ErrorContains(t, err, "/missing could not be pulled")
}

// counter counts requests in a file, which it writes only when it is told to stop.
const counter = `n=$(cat /count 2>/dev/null || echo 0); trap 'echo $((n - 1)) >/count; exit' USR1
while :; do n=$((n + 1)); echo $n | nc -l -p 7000 & wait $! || true; done`

func testServiceSnapshots(t *testing.T, tg target) {
	const ask = "until " + probe + " dial tcp db:7000 2>/dev/null | grep '^[0-9]'; do sleep 0.05; done"
	f := tg.fixture(t, sandbox.Limits{})
	db := sandbox.Service{
		Name: "db", Image: tg.image, Args: []string{"sh", "-c", counter},
		Ports: []sandbox.Port{{Service: 7000}}, StopSignal: "SIGUSR1", Durable: true,
	}
	const settled = "until grep -q ':1B58 0*:0000 0A' /proc/net/tcp*; do sleep 0.05; done"
	m := f.start(sandbox.Spec{Services: []sandbox.Service{db}})
	fresh := m.snapshot()
	assert.Equal(t, "1\n", m.run(ask+"; "+settled))
	used := m.snapshot()
	assert.Equal(t, "2\n", m.run(ask), "the sandbox goes on from the same state")
	for range 2 {
		assert.Equal(t, "2\n", f.start(sandbox.Spec{From: used}).run(ask))
		assert.Equal(t, "1\n", f.start(sandbox.Spec{From: fresh}).run(ask))
	}
}

func testServiceUser(t *testing.T, tg target) {
	image, err := tg.registry.PushBusyBox("web", v1.Config{
		User: "web", WorkingDir: "/bin", Entrypoint: []string{"sh", "-c"}, ExposedPorts: map[string]struct{}{"80/tcp": {}},
		Cmd:         []string{`sleep 0.3; echo $(id -u) $HOME $PWD >/dev/shm/index.html; echo ready >/dev/stderr; exec httpd -f -h /dev/shm`},
		Healthcheck: &v1.HealthConfig{Test: []string{"CMD", "test", "-e", "/dev/shm/index.html"}},
	})
	require.NoError(t, err)
	m := tg.start(t, sandbox.Spec{Services: []sandbox.Service{{Name: "web", Image: image}}})
	assert.Equal(t, "80 /srv /bin\n", m.run("busybox wget -qO- http://web/"))
	assert.NotContains(t, m.run("cat /proc/[0-9]*/cmdline"), "httpd", "the job does not see its services' processes")
}

func testServiceWithoutImage(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	m := f.start(sandbox.Spec{Services: []sandbox.Service{{
		Name: "starts", Ports: []sandbox.Port{{Service: 7000}}, Durable: true,
		Entrypoint: []string{"sh", "-c", `printf x >>starts; exec ` + probe + ` serve :7000 "$(id -un) $(cat starts)"`},
	}}})
	assert.Equal(t, "runner x", m.run("test ! -e starts; "+probe+" dial tcp starts:7000"))
	assert.Equal(t, "runner xx", f.start(sandbox.Spec{From: m.snapshot()}).run(probe+" dial tcp starts:7000"))
}

func testServiceCaps(t *testing.T, tg target) {
	_, err := tg.fixture(t, sandbox.Limits{Disk: 8 << 20}).Create(t.Context(), sandbox.Spec{Services: []sandbox.Service{{
		Name: "greedy", Image: tg.image, Health: sandbox.Health{Command: "false"},
		Args: []string{"sh", "-c", "for n in 1 2 3; do head -c 3000000 /dev/zero >/$n; done; sleep 60"},
	}}})
	require.ErrorContains(t, err, "disk cap")
}

func testContainers(t *testing.T, tg target) {
	m, sleeper := tg.start(t, sandbox.Spec{}), newSleeper()
	inside := func(entrypoint []string, args ...string) (sandbox.Exit, string) {
		container := &sandbox.Container{Image: tg.image, Entrypoint: entrypoint, Links: map[string]string{"/github/home": sandbox.Home}}
		return m.exec(sandbox.Command{Args: args, Env: []string{"GIVEN=also"}, Container: container})
	}
	_, output := inside(nil)
	assert.Equal(t, "default\n", output)

	m.run("echo shared >in")
	exit, output := inside([]string{"sh", "-c"}, "echo $FROM_IMAGE $GIVEN; cp /github/home/in out; touch /own; "+sleeper.command+" & exit 3")
	assert.Equal(t, 3, exit.Code)
	assert.Equal(t, "yes also\n", output)
	sleeper.await(t, 0)
	assert.Equal(t, "shared\n", m.run("test ! -e /own; cat out"))
	exit, _ = inside(nil, "test", "-e", "/own")
	assert.Equal(t, 1, exit.Code, "each has a system of its own")
}
