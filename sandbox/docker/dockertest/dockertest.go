// Package dockertest starts a private Docker engine for tests and benchmarks,
// in namespaces of its own and with no network. It needs root or sudo. It is
// the binary's own and promises no stable API.
package dockertest

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

// Image is a BusyBox image that every engine starts with.
const Image = "pipeproof-test/busybox"

// GVisor is the name of the engine's gVisor runtime.
const GVisor = "runsc"

//go:embed engine.sh
var script string

// Engine is a running engine.
type Engine struct {
	// Host is its address, as DOCKER_HOST would have it.
	Host   string
	Client *client.Client

	dir string
	// bin holds the client and helpers that were unpacked with the engine.
	bin   string
	stdin io.Closer
	ended chan struct{}
	log   bytes.Buffer
}

// Start starts an engine, and builds [Image] in it.
func Start(ctx context.Context) (*Engine, error) {
	programs := map[string]string{}
	for _, name := range []string{"dockerd", GVisor} {
		path, err := exec.LookPath(name)
		if err == nil {
			programs[name], err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; run .ci/setup test, and put .tools/bin on PATH", err)
		}
	}
	dir, err := os.MkdirTemp("", "pipeproof-engine-")
	if err != nil {
		return nil, err
	}
	e := &Engine{Host: "unix://" + filepath.Join(dir, "socket"), dir: dir, ended: make(chan struct{})}
	if err := e.launch(programs); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	err = e.await(ctx)
	if err == nil {
		err = e.importBusyBox(ctx)
	}
	if err != nil {
		err = errors.Join(err, e.Close())
		return nil, fmt.Errorf("start a Docker engine: %w\n%s", err, &e.log)
	}
	return e, nil
}

func (e *Engine) launch(programs map[string]string) error {
	settings, err := json.Marshal(map[string]any{
		"data-root": "/run/engine-data", "exec-root": "/run/engine", "pidfile": "/run/engine.pid",
		"exec-opts": []string{"native.cgroupdriver=cgroupfs"},
		"bridge":    "none", "iptables": false, "ip-forward": false, "ip-masq": false, "log-level": "warn", "shutdown-timeout": 1,
		"runtimes": map[string]any{GVisor: map[string]any{"path": programs[GVisor], "runtimeArgs": []string{"--network=none"}}},
	})
	if err == nil {
		err = os.WriteFile(filepath.Join(e.dir, "daemon.json"), settings, 0o600)
	}
	if err != nil {
		return err
	}
	sbin := filepath.Dir(programs["dockerd"])
	e.bin = filepath.Join(sbin, "../bin")
	path := strings.Join([]string{sbin, e.bin, os.Getenv("PATH"), "/usr/sbin"}, ":")
	args := []string{
		"unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc",
		"sh", "-c", script, "engine", e.dir, strconv.Itoa(os.Getegid()), filepath.Base(e.dir), path,
	}
	if os.Geteuid() != 0 {
		args = append([]string{"sudo", "--non-interactive"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = &e.log, &e.log
	e.stdin, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	e.Client, err = client.New(client.WithHost(e.Host))
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		defer close(e.ended)
		_ = cmd.Wait() // its log says more than its exit code
	}()
	return nil
}

func (e *Engine) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		if _, err := e.Client.Ping(ctx, client.PingOptions{}); err == nil {
			return nil
		}
		select {
		case <-e.ended:
			return errors.New("it ended")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (e *Engine) importBusyBox(ctx context.Context) error {
	files, err := imagetest.BusyBox()
	if err != nil {
		return err
	}
	return e.Import(ctx, Image, bytes.NewReader(files), "ENV FROM_IMAGE=yes", "VOLUME /data")
}

// Import makes an image from a tar of its files, with Dockerfile instructions applied.
func (e *Engine) Import(ctx context.Context, name string, files io.Reader, changes ...string) error {
	progress, err := e.Client.ImageImport(ctx, client.ImageImportSource{Source: files, SourceName: "-"}, name, client.ImageImportOptions{Changes: changes})
	if err != nil {
		return err
	}
	defer progress.Close()
	_, err = io.Copy(io.Discard, progress)
	if err == nil {
		_, err = e.Client.ImageInspect(ctx, name)
	}
	return err
}

// Command prepares a run of the docker client against the engine.
func (e *Engine) Command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(e.bin, "docker"), append([]string{"--config", e.dir, "--host", e.Host}, args...)...)
}

// Close stops the engine and all its containers.
func (e *Engine) Close() error {
	e.Client.Close()
	e.stdin.Close()
	<-e.ended
	return os.RemoveAll(e.dir)
}
