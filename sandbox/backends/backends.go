// Package backends opens the sandbox and the proxy that a machine's settings
// name. It is the binary's own and promises no stable API.
package backends

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/bwrap"
	"github.com/pipeproof/pipeproof/sandbox/docker"
	"github.com/pipeproof/pipeproof/sandbox/egress"
	"github.com/pipeproof/pipeproof/sandbox/images"
)

// The values of [config.Host.Backend].
const (
	Auto       = "auto"
	Bubblewrap = "bwrap"
	Docker     = "docker"
)

// Open returns the back end that host names. "auto" uses bubblewrap, and Docker
// only where bubblewrap does not work or cannot provide what a spec asks for. A
// container runtime, when one is set, is used for every job.
func Open(ctx context.Context, host config.Host) (sandbox.Backend, error) {
	automatic := host.Backend == "" || host.Backend == Auto
	switch {
	case host.Backend == Docker, automatic && host.Runtime != "":
		return asBackend(OpenDocker(ctx, host))
	case automatic:
		return asBackend(openAuto(ctx,
			func() (sandbox.Backend, error) { return asBackend(OpenBubblewrap(host)) },
			func(ctx context.Context) (containers, error) { return OpenDocker(ctx, host) },
			docker.HasState(stateDir(host)),
		))
	case host.Backend != Bubblewrap:
		return nil, fmt.Errorf("PIPEPROOF_SANDBOX is %q, but must be %s, %s or %s", host.Backend, Auto, Bubblewrap, Docker)
	case host.Runtime != "":
		return nil, errors.New("PIPEPROOF_SANDBOX_RUNTIME is for Docker, but PIPEPROOF_SANDBOX is bwrap")
	}
	return asBackend(OpenBubblewrap(host))
}

// asBackend keeps a nil pointer from becoming a back end that is not nil.
func asBackend[B sandbox.Backend](backend B, err error) (sandbox.Backend, error) {
	if err != nil {
		return nil, err
	}
	return backend, nil
}

// OpenBubblewrap opens that back end, whichever host names.
func OpenBubblewrap(host config.Host) (*bwrap.Backend, error) {
	return bwrap.New(bwrap.Options{Dir: stateDir(host), Limits: Limits(host.Limits), CacheBytes: cacheShare(host)})
}

// OpenDocker opens that back end, whichever host names.
func OpenDocker(ctx context.Context, host config.Host) (*docker.Backend, error) {
	return docker.New(ctx, docker.Options{
		Dir: stateDir(host), Limits: Limits(host.Limits), CacheBytes: cacheShare(host), Image: host.Image, Runtime: host.Runtime,
	})
}

// OpenProxy opens the egress proxy.
func OpenProxy(host config.Host) (*egress.Proxy, error) {
	return egress.New(egress.Options{Dir: filepath.Join(host.CacheDir, "egress"), Allow: host.EgressAllow, CacheBytes: cacheShare(host)})
}

// OpenImages opens the store of images and built systems.
func OpenImages(host config.Host) (*images.Store, error) {
	return images.Open(images.Options{
		Dir: filepath.Join(host.CacheDir, "images"), CacheBytes: cacheShare(host), ImageBytes: Limits(host.Limits).Disk, System: host.Image,
	})
}

// Limits converts settings to a sandbox's caps.
func Limits(l config.Limits) sandbox.Limits {
	return sandbox.Limits{
		Memory: int64(l.MemoryMiB) << 20, Disk: int64(l.DiskMiB) << 20, Output: int64(l.OutputMiB) << 20,
		Processes: l.Processes, CPUs: l.CPUs, Time: time.Duration(l.Minutes) * time.Minute,
	}
}

func stateDir(host config.Host) string { return filepath.Join(host.CacheDir, "sandbox") }

// cacheShare is half the cap: one for build caches, and one for downloads. Images get as much again.
func cacheShare(host config.Host) int64 { return int64(host.CacheMiB) << 20 / 2 }
