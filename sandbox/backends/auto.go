package backends

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/sandbox"
)

// containers is the Docker back end, as auto uses it.
type containers interface {
	sandbox.Backend
	Owns(sandbox.Snapshot) bool
}

// auto prefers bubblewrap, and opens Docker only once it is needed.
type auto struct {
	bubblewrap sandbox.Backend // nil where it is not installed
	openDocker func(context.Context) (containers, error)

	mu     sync.Mutex
	docker containers
	// works says that bubblewrap has started a sandbox, so that a later failure
	// is transient, and no reason to run jobs in another environment.
	works bool
	// replaced says that Docker stands in for bubblewrap.
	replaced bool
	closed   bool
}

// openAuto opens Docker at once with sweep, to clear what a crashed process left in it.
func openAuto(ctx context.Context, bubblewrap func() (sandbox.Backend, error), docker func(context.Context) (containers, error), sweep bool) (*auto, error) {
	a := &auto{openDocker: docker}
	var err error
	a.bubblewrap, err = bubblewrap()
	if err != nil {
		if _, err := a.replaceBubblewrap(ctx, err); err != nil {
			return nil, err
		}
	} else if sweep {
		_, _ = a.containers(ctx) // a later start sweeps if the engine is down now
	}
	return a, nil
}

func (a *auto) containers(ctx context.Context) (containers, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, errors.New("the sandbox back end is closed")
	}
	if a.docker == nil {
		docker, err := a.openDocker(ctx)
		if err != nil {
			return nil, err
		}
		a.docker = docker
	}
	return a.docker, nil
}

func (a *auto) replaceBubblewrap(ctx context.Context, why error) (containers, error) {
	docker, err := a.containers(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w. Docker cannot stand in: %s", why, cause(err))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replaced = true
	return docker, nil
}

func cause(err error) string {
	return strings.TrimPrefix(err.Error(), sandbox.ErrUnavailable.Error()+": ")
}

func (a *auto) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	a.mu.Lock()
	docker, replaced := a.docker, a.replaced
	a.mu.Unlock()
	fromDockerSnapshot := docker != nil && docker.Owns(spec.From)
	if replaced || fromDockerSnapshot {
		return docker.Create(ctx, spec)
	}
	box, err := a.bubblewrap.Create(ctx, spec)
	a.mu.Lock()
	a.works = a.works || err == nil
	works := a.works
	a.mu.Unlock()
	if errors.Is(err, sandbox.ErrUnsupported) && spec.From == nil {
		return a.tryDocker(ctx, spec, err)
	}
	if works || !errors.Is(err, sandbox.ErrUnavailable) {
		return box, err
	}
	docker, err = a.replaceBubblewrap(ctx, err)
	if err != nil {
		return nil, err
	}
	return docker.Create(ctx, spec)
}

// tryDocker takes one spec that bubblewrap could not provide for.
func (a *auto) tryDocker(ctx context.Context, spec sandbox.Spec, why error) (sandbox.Sandbox, error) {
	docker, err := a.containers(ctx)
	if err != nil {
		// Other jobs can still run, so this is not ErrUnavailable.
		return nil, fmt.Errorf("%w. Docker cannot stand in: %s", why, cause(err))
	}
	box, err := docker.Create(ctx, spec)
	if errors.Is(err, sandbox.ErrUnsupported) {
		return nil, why
	}
	return box, err
}

// Gaps are those of the back end that ordinary jobs use.
func (a *auto) Gaps() []sandbox.Gap {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.replaced {
		return a.docker.Gaps()
	}
	return a.bubblewrap.Gaps()
}

func (a *auto) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	var errs []error
	for _, backend := range []sandbox.Backend{a.bubblewrap, a.docker} {
		if backend != nil {
			errs = append(errs, backend.Close())
		}
	}
	return errors.Join(errs...)
}
