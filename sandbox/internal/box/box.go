// Package box is the half of a sandbox that every back end shares: it runs
// commands through the guest, holds them to the caps, and names the one they hit.
package box

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

const watchInterval = 100 * time.Millisecond

// Machine is the half that differs between back ends. Its methods are called concurrently.
type Machine interface {
	// Guest returns the running guest, and starts it if Freeze stopped it.
	Guest(ctx context.Context) (*guest.Client, error)
	// InContainer starts a command's container, and calls run with its guest and the command as the image completes it.
	InContainer(ctx context.Context, cmd sandbox.Command, run func(*guest.Client, sandbox.Command) error) error
	// Counters says how often the kernel has enforced a cap so far.
	Counters(ctx context.Context) cgroup.Counters
	// Overrun names a cap that only watching can enforce and that has been passed.
	Overrun(ctx context.Context) sandbox.Cap
	// Freeze keeps the files, while no command runs.
	Freeze(ctx context.Context) (sandbox.Snapshot, error)
	// ImageEnv returns the variables of the machine's image.
	ImageEnv() []string
	// Remove kills every process and frees everything. It is called once.
	Remove() error
}

// ErrNoContainers refuses a command that names a container, in a sandbox that was not made for one.
var ErrNoContainers = fmt.Errorf("%w: a command in a container of its own", sandbox.ErrUnsupported)

// capError is why a sandbox that passed a cap has ended.
type capError sandbox.Cap

func (c capError) Error() string { return fmt.Sprintf("the sandbox reached its %s cap", string(c)) }

// Box is a [sandbox.Sandbox].
type Box struct {
	machine Machine
	limits  sandbox.Limits
	// life ends, with the reason as its cause, when the sandbox does.
	life   context.Context
	end    context.CancelCauseFunc
	remove func() error
	// using is held for reading by every call, and for writing by Snapshot.
	using sync.RWMutex
}

func newBox(machine Machine, limits sandbox.Limits, removed func(*Box)) *Box {
	b := &Box{machine: machine, limits: limits}
	b.life, b.end = context.WithCancelCause(context.Background())
	b.remove = sync.OnceValue(func() error {
		defer removed(b)
		return machine.Remove()
	})
	return b
}

func (b *Box) watch() {
	lifetime := time.NewTimer(b.limits.Time)
	defer lifetime.Stop()
	tick := time.NewTicker(watchInterval)
	defer tick.Stop()
	for {
		select {
		case <-b.life.Done():
			return
		case <-lifetime.C:
			b.stop(sandbox.CapTime)
		case <-tick.C:
			b.checkOverrun()
		}
	}
}

func (b *Box) checkOverrun() {
	if passed := b.machine.Overrun(b.life); passed != "" {
		b.stop(passed)
	}
}

func (b *Box) stop(passed sandbox.Cap) {
	b.end(capError(passed))
	_ = b.remove() // Destroy reports it
}

// Destroy implements [sandbox.Sandbox].
func (b *Box) Destroy() error {
	b.end(sandbox.ErrDestroyed)
	return b.remove()
}

// ImageEnv implements [sandbox.Sandbox].
func (b *Box) ImageEnv() []string { return b.machine.ImageEnv() }

// withGuest runs call, and blames a failure on the sandbox's end if that came first.
func (b *Box) withGuest(ctx context.Context, call func(*guest.Client) error) error {
	if b.life.Err() != nil {
		return context.Cause(b.life)
	}
	client, err := b.machine.Guest(ctx)
	if err == nil {
		err = call(client)
	}
	if err != nil && b.life.Err() != nil {
		return context.Cause(b.life)
	}
	return err
}

// WriteFile implements [sandbox.Sandbox].
func (b *Box) WriteFile(ctx context.Context, path string, data []byte, mode fs.FileMode) error {
	b.using.RLock()
	defer b.using.RUnlock()
	return b.withGuest(ctx, func(client *guest.Client) error { return client.WriteFile(ctx, path, data, mode) })
}

// ReadFile implements [sandbox.Sandbox].
func (b *Box) ReadFile(ctx context.Context, path string, limit int64) (data []byte, err error) {
	b.using.RLock()
	defer b.using.RUnlock()
	err = b.withGuest(ctx, func(client *guest.Client) (err error) {
		data, err = client.ReadFile(ctx, path, limit)
		return err
	})
	return data, err
}

// Snapshot implements [sandbox.Sandbox].
func (b *Box) Snapshot(ctx context.Context) (snapshot sandbox.Snapshot, err error) {
	if !b.using.TryLock() {
		return nil, sandbox.ErrBusy
	}
	defer b.using.Unlock()
	err = b.withGuest(ctx, func(client *guest.Client) error {
		busy, err := client.Busy(ctx)
		if err != nil {
			return err
		}
		if busy {
			return sandbox.ErrBusy
		}
		snapshot, err = b.machine.Freeze(ctx)
		return err
	})
	return snapshot, err
}

// Set is the sandboxes of one back end. Its zero value is ready.
type Set struct {
	mu     sync.Mutex
	boxes  map[*Box]bool
	closed bool
	// starting counts the calls to Start that Close must wait for.
	starting sync.WaitGroup
}

// Start makes a machine and waits for its guest.
func (s *Set) Start(ctx context.Context, limits sandbox.Limits, create func() (Machine, error)) (sandbox.Sandbox, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, errors.New("the sandbox back end is closed")
	}
	s.starting.Add(1)
	s.mu.Unlock()
	defer s.starting.Done()

	machine, err := create()
	if err != nil {
		return nil, err
	}
	if _, err := machine.Guest(ctx); err != nil {
		return nil, errors.Join(err, machine.Remove())
	}
	b := newBox(machine, limits, s.forget)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.boxes == nil {
		s.boxes = map[*Box]bool{}
	}
	s.boxes[b] = true
	go b.watch()
	return b, nil
}

func (s *Set) forget(b *Box) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.boxes, b)
}

// Close destroys every sandbox, and refuses new ones.
func (s *Set) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.starting.Wait()

	s.mu.Lock()
	boxes := s.boxes
	s.boxes = nil
	s.mu.Unlock()
	var errs []error
	for b := range boxes {
		errs = append(errs, b.Destroy())
	}
	return errors.Join(errs...)
}
