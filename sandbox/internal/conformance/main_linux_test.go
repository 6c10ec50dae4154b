package conformance

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/bwrap"
	"github.com/pipeproof/pipeproof/sandbox/docker"
	"github.com/pipeproof/pipeproof/sandbox/docker/dockertest"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

const (
	// probeVariable hands the built probe to a copy of this program.
	probeVariable = "CONFORMANCE_PROBE"
	probe         = "/opt/probe"
	patience      = time.Minute
	poll          = 20 * time.Millisecond
)

var (
	engine      *dockertest.Engine
	startEngine = sync.OnceValue(func() (err error) {
		engine, err = dockertest.Start(context.Background())
		return err
	})
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(crashVariable); dir != "" {
		runUntilKilled(dir)
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if os.Getenv(probeVariable) == "" {
		dir, err := os.MkdirTemp("", "conformance-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		program := filepath.Join(dir, "probe")
		build := exec.Command("go", "build", "-o", program, "./testdata/probe")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build the probe: %w\n%s", err, output)
		}
		for _, err := range []error{os.Chmod(dir, 0o755), os.Chmod(program, 0o755), os.Setenv(probeVariable, program)} {
			if err != nil {
				return err
			}
		}
	}
	code := m.Run()
	if engine != nil {
		if err := engine.Close(); err != nil {
			return err
		}
	}
	if code != 0 {
		return fmt.Errorf("the tests ended with %d", code)
	}
	return nil
}

// target is a back end under test: Docker at host, or bubblewrap when that is empty.
type target struct {
	host, runtime string
	// image is a BusyBox image that the back end can get.
	image string
	// imageDir, when set, makes bubblewrap's sandboxes whole machines. Their system is image, or else a built one.
	imageDir string
	registry *imagetest.Registry
	// root gives every sandbox root, and sudo says that commands get it only through sudo.
	root, sudo bool
}

func (tg target) runsAsRoot() bool { return tg.root && !tg.sudo }

func (tg target) open(dir string, limits sandbox.Limits, cacheBytes int64) (sandbox.Backend, error) {
	if tg.host == "" {
		backend, err := bwrap.New(bwrap.Options{Dir: dir, Limits: limits, CacheBytes: cacheBytes})
		if err != nil || tg.imageDir == "" {
			return backend, err
		}
		return tg.openMachines(backend)
	}
	return docker.New(context.Background(), docker.Options{
		Dir: dir, Limits: limits, CacheBytes: cacheBytes, Host: tg.host, Runtime: tg.runtime, Image: dockertest.Image,
	})
}

type check func(*testing.T, target)

var suite = map[string]check{
	"Commands": testCommands, "Streams": testStreams, "BackgroundServer": testBackgroundServer, "Files": testFiles,
	"Cancel": testCancel, "BadSpecs": testBadSpecs,
	"HostIsHidden": testHostIsHidden, "HostUser": testHostUser, "Seccomp": testSeccomp, "Mounts": testMounts,
	"Egress": testEgress, "GuestIsProtected": testGuestIsProtected,
	"Snapshots": testSnapshots, "SnapshotLinks": testSnapshotLinks, "Caches": testCaches, "Eviction": testEviction,
	"MemoryCap": testMemoryCap, "ProcessCap": testProcessCap, "CPUCap": testCPUCap, "DiskCap": testDiskCap,
	"OutputCap": testOutputCap, "TimeCap": testTimeCap,
	"Watch": testWatch, "WatchFiles": testWatchFiles, "WatchInverts": testWatchInverts, "WatchLeavesRunning": testWatchLeavesRunning,
	"NothingLeft": testNothingLeft, "Crash": testCrash,
}

func runChecks(t *testing.T, tg target, checks map[string]check) {
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, tg)
		})
	}
}

func TestBubblewrap(t *testing.T) {
	runChecks(t, target{}, suite)
	runChecks(t, target{}, map[string]check{"DeepChain": testDeepChain, "NoImages": testNoImages})
}

// becomeNobody gives that user subordinate ids, in a mount namespace that only this test sees.
const becomeNobody = `mount --bind "$0" /etc/subuid && mount --bind "$0" /etc/subgid &&
	exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"`

// TestAsTheOtherUser runs bubblewrap's tests unprivileged if this is root, and as root if not.
func TestAsTheOtherUser(t *testing.T) {
	self := filepath.Join(filepath.Dir(os.Getenv(probeVariable)), "conformance.test")
	os.Remove(self)
	require.NoError(t, box.KeepProgram(box.ThisProgram, self))
	switchUser := []string{"sudo", "--non-interactive"}
	if os.Geteuid() == 0 {
		ids := filepath.Join(publicDir(t), "ids")
		require.NoError(t, os.WriteFile(ids, []byte("65534:1900000000:65536\n"), 0o644))
		switchUser = []string{"unshare", "--mount", "sh", "-c", becomeNobody, ids}
	}
	args := slices.Concat(switchUser, []string{"env", probeVariable + "=" + os.Getenv(probeVariable), self, "-test.run=^Test(Bubblewrap|Machine)", "-test.v"})
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "this test needs root or sudo without a password\n%s", output)
	assert.Contains(t, string(output), "--- PASS: TestBubblewrap/Crash")
	assert.Contains(t, string(output), "--- PASS: TestMachineWithRoot/Crash")
}

func TestDocker(t *testing.T) {
	require.NoError(t, startEngine())
	runChecks(t, target{host: engine.Host}, suite)
	runChecks(t, target{host: engine.Host, image: dockertest.Image}, map[string]check{"Image": testImage, "Root": testRoot, "Services": testServices})
}

// TestGVisor leaves out what shows through the host's kernel, which gVisor replaces.
func TestGVisor(t *testing.T) {
	require.NoError(t, startEngine())
	runChecks(t, target{host: engine.Host, runtime: dockertest.GVisor}, map[string]check{
		"Commands": testCommands, "HostIsHidden": testHostIsHidden, "Egress": testEgress,
		"Snapshots": testSnapshots, "MemoryCap": testMemoryCap, "OwnKernel": testOwnKernel,
		"Watch": testWatch, "WatchFiles": testWatchFiles, "WatchInverts": testWatchInverts, "WatchLeavesRunning": testWatchLeavesRunning,
	})
}

// fixture is a back end that is closed when its test ends.
type fixture struct {
	sandbox.Backend
	t   *testing.T
	dir string
}

func (tg target) fixture(t *testing.T, limits sandbox.Limits) *fixture {
	return tg.fixtureIn(t, imagetest.CacheDir(t), limits, 0)
}

func (tg target) fixtureIn(t *testing.T, dir string, limits sandbox.Limits, cacheBytes int64) *fixture {
	t.Helper()
	backend, err := tg.open(dir, limits, cacheBytes)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, backend.Close()) })
	return &fixture{Backend: backend, t: t, dir: dir}
}

func (f *fixture) lacks(c sandbox.Cap) bool {
	for _, gap := range f.Gaps() {
		if gap.Cap == c {
			return true
		}
	}
	return false
}

type machine struct {
	sandbox.Sandbox
	t *testing.T
}

func (f *fixture) start(spec sandbox.Spec) *machine {
	f.t.Helper()
	spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: os.Getenv(probeVariable), Target: probe})
	created, err := f.Create(f.t.Context(), spec)
	require.NoError(f.t, err)
	return &machine{Sandbox: created, t: f.t}
}

func (tg target) start(t *testing.T, spec sandbox.Spec) *machine {
	t.Helper()
	return tg.fixture(t, sandbox.Limits{}).start(spec)
}

func shell(script string) sandbox.Command {
	return sandbox.Command{Args: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}}
}

// exec returns the command's exit and both of its outputs.
func (m *machine) exec(cmd sandbox.Command) (sandbox.Exit, string) {
	m.t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	defer cancel()
	exit, err := m.Exec(ctx, cmd)
	require.NoError(m.t, err)
	return exit, output.String()
}

// run returns the output of a script that must succeed.
func (m *machine) run(script string) string {
	m.t.Helper()
	exit, output := m.exec(shell("set -e; " + script))
	require.Zero(m.t, exit.Code, "%s\n%s", script, output)
	return output
}

// fail returns the output of a script that must fail.
func (m *machine) fail(script string) string {
	m.t.Helper()
	exit, output := m.exec(shell(script))
	require.NotZero(m.t, exit.Code, "%s\n%s", script, output)
	return output
}

func (m *machine) snapshot() sandbox.Snapshot {
	m.t.Helper()
	snapshot, err := m.Snapshot(m.t.Context())
	require.NoError(m.t, err)
	return snapshot
}
