// Package docker runs sandboxes as containers, through the Engine API. It is the
// binary's own and promises no stable API.
//
// A container has no network. Its first process is the same guest as under
// bubblewrap, and the way to the egress proxy leads over that process's streams.
package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/buildcache"
	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
)

// DefaultImage has Ubuntu with git, curl and a C toolchain.
const DefaultImage = "buildpack-deps:noble"

const (
	// ownerLabel marks containers and snapshots with the process that made them.
	ownerLabel = "pipeproof.owner"
	stateName  = "docker"
	// cleanUpTimeout bounds calls that must go on after their caller's context has ended.
	cleanUpTimeout = 2 * time.Minute
	installGVisor  = "For gVisor, run `sudo runsc install -- --overlay2=none` and restart Docker"
)

// Options configure a [Backend].
type Options struct {
	// Dir holds build caches and the guest. Processes may share it.
	Dir string
	// Limits cap every sandbox, and each of its services. A zero field takes the default.
	Limits sandbox.Limits
	// CacheBytes caps the build caches together. Zero takes the default.
	CacheBytes int64
	// Host is the engine's address. Empty takes DOCKER_HOST, or the usual socket.
	// The engine must see this machine's files.
	Host string
	// Image is for specs that name none. Empty takes [DefaultImage].
	Image string
	// Runtime is one that the engine knows, such as runsc for gVisor. Empty takes its default.
	Runtime string
}

// Backend is a [sandbox.Backend].
type Backend struct {
	opts    Options
	engine  *client.Client
	info    system.Info
	scratch *disk.Scratch
	caches  *buildcache.Store
	// entrypoint readies the guest's folder, and returns the command that starts it.
	entrypoint func() ([]string, error)
	boxes      box.Set
}

// New connects to the engine, and sweeps up what crashed processes left in it.
func New(ctx context.Context, opts Options) (*Backend, error) {
	if opts.Dir == "" {
		return nil, errors.New("the sandbox back end needs a folder")
	}
	opts.Limits, opts.Image = opts.Limits.OrDefault(), cmp.Or(opts.Image, DefaultImage)
	settings := []client.Opt{client.FromEnv}
	if opts.Host != "" {
		settings = []client.Opt{client.WithHost(opts.Host)}
	}
	engine, err := client.New(settings...)
	if err != nil {
		return nil, &sandbox.UnavailableError{Cause: err.Error(), Mend: "Correct DOCKER_HOST"}
	}
	b := &Backend{opts: opts, engine: engine}
	if err := b.checkEngine(ctx); err != nil {
		engine.Close()
		return nil, err
	}
	if err := b.openFolders(); err != nil {
		engine.Close()
		return nil, box.FolderError(err)
	}
	b.entrypoint = sync.OnceValues(func() ([]string, error) { return installGuest(b.guestDir(), b.info.Architecture) })
	return b, nil
}

func (b *Backend) checkEngine(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	answer, err := b.engine.Info(ctx, client.InfoOptions{})
	if err != nil {
		return &sandbox.UnavailableError{
			Cause: "no Docker engine answers at " + b.engine.DaemonHost(), Mend: "Start one that this user may use, or set DOCKER_HOST",
		}
	}
	b.info = answer.Info
	b.opts.Runtime = cmp.Or(b.opts.Runtime, b.info.DefaultRuntime)
	if _, known := b.info.Runtimes[b.opts.Runtime]; !known {
		return &sandbox.UnavailableError{Cause: fmt.Sprintf("the Docker engine has no runtime %q", b.opts.Runtime), Mend: installGVisor}
	}
	filtersCalls := b.hasOption("name=seccomp") && !b.hasOption("profile=unconfined")
	if !filtersCalls && !b.gVisor() {
		return &sandbox.UnavailableError{Cause: "the Docker engine runs containers without seccomp", Mend: "Remove seccomp-profile from its daemon.json"}
	}
	return nil
}

func (b *Backend) openFolders() error {
	dir, err := filepath.Abs(b.opts.Dir)
	if err != nil {
		return err
	}
	b.caches, err = buildcache.Open(filepath.Join(dir, "caches"), b.opts.CacheBytes)
	if err != nil {
		return err
	}
	b.scratch, err = disk.NewScratch(filepath.Join(dir, stateName), func(dead string) error { return b.sweep(filepath.Base(dead)) })
	return err
}

// HasState reports whether a process has, or has left, containers under dir.
func HasState(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(dir, stateName))
	return len(entries) > 0
}

// Version is the engine's version and runtime.
func (b *Backend) Version() string { return b.info.ServerVersion + " with " + b.opts.Runtime }

func (b *Backend) guestDir() string { return filepath.Join(b.scratch.Dir, "guest") }

func (b *Backend) gVisor() bool { return strings.Contains(b.opts.Runtime, "runsc") }

func (b *Backend) hasOption(text string) bool {
	return slices.ContainsFunc(b.info.SecurityOptions, func(option string) bool { return strings.Contains(option, text) })
}

// ShieldsRoot reports whether a container's root is not root to the host's kernel.
func (b *Backend) ShieldsRoot() bool { return b.remapsUsers() || b.gVisor() }

func (b *Backend) remapsUsers() bool {
	return b.hasOption("name=rootless") || b.hasOption("name=userns")
}

// Create implements [sandbox.Backend].
func (b *Backend) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	if err := errors.Join(box.Check(spec), b.checkSupported(spec)); err != nil {
		return nil, err
	}
	spec.Limits = b.opts.Limits.Lower(spec.Limits)
	return b.boxes.Start(ctx, spec.Limits, func() (box.Machine, error) { return b.newMachine(ctx, spec) })
}

// Gaps implements [sandbox.Backend].
func (b *Backend) Gaps() []sandbox.Gap {
	var gaps []sandbox.Gap
	add := func(lacking bool, c sandbox.Cap, reason string) {
		if lacking {
			gaps = append(gaps, sandbox.Gap{Cap: c, Reason: reason, Mend: "Use runc, on an engine whose `docker info` gives no warning"})
		}
	}
	const noController = "the Docker engine has no cgroup controller for it, so it is not enforced"
	add(!b.info.MemoryLimit, sandbox.CapMemory, noController)
	add(!b.info.PidsLimit, sandbox.CapProcesses, noController)
	add(b.info.PidsLimit && b.gVisor(), sandbox.CapProcesses, "gVisor's own threads count too, and a hit is not reported by name")
	add(!b.info.CPUCfsQuota, sandbox.CapCPU, noController)
	add(b.info.CPUCfsQuota && b.gVisor(), sandbox.CapCPU, "gVisor holds the cap, but does not say when it slows a command")
	return gaps
}

// Close implements [sandbox.Backend].
func (b *Backend) Close() error {
	defer b.engine.Close()
	err := errors.Join(b.boxes.Close(), b.caches.Trim())
	if sweepErr := b.sweep(b.scratch.ID); sweepErr != nil {
		b.scratch.Abandon() // so that the next start tries again
		return errors.Join(err, sweepErr)
	}
	return errors.Join(err, b.scratch.Close())
}

// sweep removes every container and snapshot of one owner.
func (b *Backend) sweep(owner string) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	owned := client.Filters{}.Add("label", ownerLabel+"="+owner)
	containers, err := b.engine.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: owned})
	for _, c := range containers.Items {
		err = errors.Join(err, b.removeContainer(c.ID))
	}
	// An image cannot be removed while another is built on it, so this repeats until a round removes none.
	for left := -1; err == nil; {
		var images client.ImageListResult
		images, err = b.engine.ImageList(ctx, client.ImageListOptions{All: true, Filters: owned})
		if len(images.Items) == 0 {
			break
		}
		var failures error
		for _, image := range images.Items {
			failures = errors.Join(failures, b.removeImage(image.ID))
		}
		if len(images.Items) == left {
			return failures
		}
		left = len(images.Items)
	}
	return err
}
