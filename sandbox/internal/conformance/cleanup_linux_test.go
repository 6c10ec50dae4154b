package conformance

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
)

// crashVariable makes this program a back end in that folder, which waits to be killed.
const crashVariable = "CONFORMANCE_CRASH_DIR"

// sleeper is a command that can be told from every other in the host's /proc.
type sleeper struct{ command string }

func newSleeper() sleeper { return sleeper{fmt.Sprintf("sleep 600.%09d", rand.N(1_000_000_000))} }

func (s sleeper) processes() (dirs []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if args, _ := os.ReadFile(file); strings.ReplaceAll(string(args), "\x00", " ") == s.command+" " {
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	return dirs
}

func (s sleeper) await(t *testing.T, count int) {
	assert.Eventually(t, func() bool { return len(s.processes()) == count }, patience, poll, "%d of %s", count, s.command)
}

// owners lists the back ends that have state in dir.
func owners(t *testing.T, dir string) (ids []string) {
	for _, kind := range []string{"bwrap", "docker"} {
		found, err := filepath.Glob(filepath.Join(dir, kind, "*"))
		require.NoError(t, err)
		for _, path := range found {
			ids = append(ids, filepath.Base(path))
		}
	}
	return ids
}

// holdings lists the cgroups, containers and images of one back end.
func (tg target) holdings(t *testing.T, owner string) (names []string) {
	if tg.host == "" {
		for _, dir := range cgroup.Own().Folders() {
			groups, err := filepath.Glob(filepath.Join(dir, "*"+owner+"*"))
			require.NoError(t, err)
			names = append(names, groups...)
		}
		return names
	}
	owned := client.Filters{}.Add("label", "pipeproof.owner="+owner)
	containers, err := engine.Client.ContainerList(t.Context(), client.ContainerListOptions{All: true, Filters: owned})
	require.NoError(t, err)
	images, err := engine.Client.ImageList(t.Context(), client.ImageListOptions{All: true, Filters: owned})
	require.NoError(t, err)
	for _, container := range containers.Items {
		names = append(names, container.ID)
	}
	for _, image := range images.Items {
		names = append(names, image.ID)
	}
	return names
}

func testNothingLeft(t *testing.T, tg target) {
	f, sleeper := tg.fixture(t, sandbox.Limits{}), newSleeper()
	owner := owners(t, f.dir)[0]
	m := f.start(sandbox.Spec{})
	m.run("mkdir -p a/b; touch a/b/marker; chmod 0 a/b a")
	snapshot := m.snapshot()
	m.run("setsid " + sleeper.command + " &")
	sleeper.await(t, 1)

	require.NoError(t, m.Destroy())
	assert.Empty(t, sleeper.processes())
	require.NoError(t, snapshot.Release())
	waits := []time.Duration{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 25, 30, 40}
	if tg.host != "" {
		waits = []time.Duration{0, 20, 150}
	}
	for _, wait := range waits {
		ctx, cancel := context.WithTimeout(t.Context(), wait*time.Millisecond)
		if created, err := f.Create(ctx, sandbox.Spec{}); err == nil {
			require.NoError(t, created.Destroy())
		} else {
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		cancel()
	}
	assert.Empty(t, tg.holdings(t, owner))
	assert.Eventually(t, func() bool {
		layers, _ := filepath.Glob(filepath.Join(f.dir, "bwrap", owner, "layers", "[^0]*"))
		return len(layers) == 0
	}, patience, poll, "a layer that nothing uses")

	m = f.start(sandbox.Spec{From: f.start(sandbox.Spec{}).snapshot()})
	m.snapshot()
	m.run(sleeper.command + " &")
	sleeper.await(t, 1)
	require.NoError(t, f.Close())
	assert.Empty(t, sleeper.processes())
	assert.Empty(t, tg.holdings(t, owner))
	assert.Empty(t, owners(t, f.dir))
	_, err := f.Create(t.Context(), sandbox.Spec{})
	require.ErrorContains(t, err, "closed")
}

// runUntilKilled takes a command, and then a target's host, image, folder of images and root, as its arguments.
func runUntilKilled(dir string) {
	check := func(_ any, err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	backend, err := target{host: os.Args[2], image: os.Args[3], imageDir: os.Args[4], root: os.Args[5] == "true"}.open(dir, sandbox.Limits{}, 0)
	check(nil, err)
	created, err := backend.Create(ctx, sandbox.Spec{})
	check(nil, err)
	check(created.Exec(ctx, shell("touch file")))
	check(created.Snapshot(ctx))
	check(created.Exec(ctx, shell(os.Args[1]+" &")))
	fmt.Println("ready")
	time.Sleep(patience)
	os.Exit(1)
}

func testCrash(t *testing.T, tg target) {
	bystander, sleeper := tg.fixture(t, sandbox.Limits{}), newSleeper()
	living := bystander.start(sandbox.Spec{})
	living.run("echo kept >file")
	kept, before := living.snapshot(), owners(t, bystander.dir)

	doomed := exec.Command(box.ThisProgram, sleeper.command, tg.host, tg.image, tg.imageDir, strconv.FormatBool(tg.root))
	doomed.Env, doomed.Stderr = append(os.Environ(), crashVariable+"="+bystander.dir), os.Stderr
	output, err := doomed.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, doomed.Start())
	require.True(t, bufio.NewScanner(output).Scan())
	sleeper.await(t, 1)
	crashed := strings.Replace(strings.Join(owners(t, bystander.dir), ""), before[0], "", 1)
	require.NotEmpty(t, crashed)
	require.NoError(t, doomed.Process.Kill())
	require.Error(t, doomed.Wait())
	sleeper.await(t, 0)

	require.NoError(t, tg.fixtureIn(t, bystander.dir, sandbox.Limits{}, 0).Close())
	assert.Equal(t, before, owners(t, bystander.dir))
	assert.Empty(t, tg.holdings(t, crashed))
	assert.Equal(t, "kept\n", living.run("cat file"))
	assert.Equal(t, "kept\n", bystander.start(sandbox.Spec{From: kept}).run("cat file"))
}
