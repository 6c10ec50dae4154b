package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/bwrap"
	"github.com/pipeproof/pipeproof/sandbox/docker/dockertest"
)

const (
	snapshotFiles = 30_000
	startRounds   = 41
	dockerRounds  = 11
	stepRounds    = 15
)

// sandboxTimes are medians. Each pair was taken in turns, so both met the same load.
type sandboxTimes struct {
	start, bare, startBesideDocker, docker time.Duration
	inside, outside                        time.Duration
}

func benchSandbox(ctx context.Context) error {
	times, err := measureSandbox(ctx)
	if err != nil {
		return err
	}
	var missed error
	for _, row := range []struct {
		what, peer   string
		ours, theirs time.Duration
		atMost       float64
	}{
		{"start from a 30,000-file snapshot", "bare bubblewrap", times.start, times.bare, 3},
		{"start from a 30,000-file snapshot", "docker run", times.startBesideDocker, times.docker, 0.1},
		{"watched warm go test", "outside", times.inside, times.outside, 1.1},
	} {
		const precision = 100 * time.Microsecond
		ratio := float64(row.ours) / float64(row.theirs)
		fmt.Printf("%s: %v; %s: %v; ratio %.3f (target: at most %g)\n",
			row.what, row.ours.Round(precision), row.peer, row.theirs.Round(precision), ratio, row.atMost)
		if ratio > row.atMost {
			missed = errors.Join(missed, fmt.Errorf("%s misses its target against %s", row.what, row.peer))
		}
	}
	return missed
}

func measureSandbox(ctx context.Context) (times sandboxTimes, err error) {
	dir, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return times, err
	}
	defer os.RemoveAll(dir)
	backend, err := bwrap.New(bwrap.Options{Dir: dir, Limits: sandbox.Limits{CPUs: 1 << 10}})
	if err != nil {
		return times, err
	}
	defer backend.Close()
	start, err := startFromSnapshot(ctx, backend, sandbox.Spec{})
	if err != nil {
		return times, err
	}
	bare := func() error {
		return exec.CommandContext(ctx, "bwrap", "--unshare-all", "--die-with-parent", "--new-session",
			"--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true").Run()
	}
	if times.start, times.bare, err = inTurns(startRounds, start, bare); err != nil {
		return times, err
	}
	if times.inside, times.outside, err = warmTestStep(ctx, backend, dir); err != nil {
		return times, err
	}
	times.startBesideDocker, times.docker, err = besideDockerRun(ctx, start)
	return times, err
}

// besideDockerRun returns the median times of start and of a container that runs `true`.
func besideDockerRun(ctx context.Context, start func() error) (ours, docker time.Duration, err error) {
	engine, err := dockertest.Start(ctx)
	if err != nil {
		return 0, 0, err
	}
	defer engine.Close()
	return inTurns(dockerRounds, start, func() error {
		return engine.Command(ctx, "run", "--rm", "--network", "none", dockertest.Image, "true").Run()
	})
}

// startFromSnapshot returns a whole life of a sandbox: create, run `true`, destroy.
func startFromSnapshot(ctx context.Context, backend sandbox.Backend, spec sandbox.Spec) (func() error, error) {
	box, err := backend.Create(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer box.Destroy() //nolint:errcheck // Close reports it
	fill := fmt.Sprintf(`for d in $(seq %d); do mkdir $d; for f in $(seq 100); do echo $f >$d/$f; done; done`, snapshotFiles/100)
	if err := runInside(ctx, box, nil, "sh", "-ec", fill); err != nil {
		return nil, err
	}
	from, err := box.Snapshot(ctx)
	return func() error {
		box, err := backend.Create(ctx, sandbox.Spec{From: from})
		if err != nil {
			return err
		}
		return errors.Join(runInside(ctx, box, nil, "true"), box.Destroy())
	}, err
}

// warmTestStep times `go test` on one package of Go's own library, with a warm build cache.
// Inside, its programs are watched, and so is every folder of that library.
func warmTestStep(ctx context.Context, backend sandbox.Backend, dir string) (inside, outside time.Duration, err error) {
	output, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return 0, 0, err
	}
	goRoot := strings.TrimSpace(string(output))
	step := []string{filepath.Join(goRoot, "bin", "go"), "test", "-count=1", "container/list"}
	env := func(home string) []string { return []string{"HOME=" + home, "PATH=/usr/bin:/bin", "CGO_ENABLED=0"} }
	box, err := backend.Create(ctx, sandbox.Spec{
		Mounts: []sandbox.Mount{{Source: goRoot, Target: goRoot}},
		Caches: []sandbox.Cache{{Scope: "bench", Name: "go", Target: sandbox.Home + "/.cache/go-build"}},
	})
	if err != nil {
		return 0, 0, err
	}
	watch := &sandbox.Watch{}
	err = filepath.WalkDir(filepath.Join(goRoot, "src"), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			watch.Folders = append(watch.Folders, name)
		}
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	watched := func() error {
		exit, err := box.Exec(ctx, sandbox.Command{Args: step, Env: env(sandbox.Home), Watch: watch})
		sawAll := watch.Seen.Missed == "" && len(watch.Seen.Programs) > 1 && len(watch.Seen.Opened) > 0
		if err == nil && (exit.Code != 0 || !sawAll) {
			return fmt.Errorf("go test exited with %d, after %d programs were seen. %s", exit.Code, len(watch.Seen.Programs), watch.Seen.Missed)
		}
		return err
	}
	return inTurns(stepRounds, watched, func() error {
		cmd := exec.CommandContext(ctx, step[0], step[1:]...)
		cmd.Dir, cmd.Env = dir, env(dir)
		return cmd.Run()
	})
}

func runInside(ctx context.Context, box sandbox.Sandbox, env []string, args ...string) error {
	var output bytes.Buffer
	exit, err := box.Exec(ctx, sandbox.Command{Args: args, Env: env, Stdout: &output, Stderr: &output})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("%s exited with %d: %s", args[0], exit.Code, &output)
	}
	return err
}

// inTurns returns the median time of each function, after one round to warm up.
func inTurns(rounds int, ours, theirs func() error) (time.Duration, time.Duration, error) {
	var times [2][]time.Duration
	for range rounds + 1 {
		for i, run := range []func() error{ours, theirs} {
			started := time.Now()
			if err := run(); err != nil {
				return 0, 0, err
			}
			times[i] = append(times[i], time.Since(started))
		}
	}
	median := func(list []time.Duration) time.Duration { return slices.Sorted(slices.Values(list[1:]))[rounds/2] }
	return median(times[0]), median(times[1]), nil
}
