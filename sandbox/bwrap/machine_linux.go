package bwrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/buildcache"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// machine is a [box.Machine]. A snapshot stops its process, turns what that
// wrote into a layer, and leaves the next call to start another on top.
type machine struct {
	backend *Backend
	spec    sandbox.Spec
	number  int
	dir     string
	cgroup  cgroup.Group
	caches  *buildcache.Lease
	meter   *disk.Meter
	// capSeen counts the samples that found the process cap reached. It is used when there is no cgroup.
	capSeen atomic.Int64

	mu      sync.Mutex
	layers  stack
	own     int // how many of the layers this sandbox wrote
	starts  int
	process *process
	removed bool
}

func (b *Backend) newMachine(spec sandbox.Spec) (box.Machine, error) {
	m := &machine{backend: b, spec: spec, number: int(b.created.Add(1)), meter: disk.NewMeter(spec.Limits.Disk, b.scratch.Dir)}
	m.dir = filepath.Join(b.scratch.Dir, strconv.Itoa(m.number))
	if err := m.acquire(); err != nil {
		return nil, errors.Join(err, m.Remove())
	}
	return m, nil
}

func (m *machine) acquire() (err error) {
	b := m.backend
	if from, ours := m.spec.From.(*snapshot); ours && from.store == b.layers {
		m.layers, err = from.hold()
		if err != nil {
			return err
		}
	} else if m.spec.From != nil {
		return errors.New("the snapshot belongs to another back end")
	} else {
		m.layers = b.layers.hold(b.layers.base)
	}
	uid, gid := box.HostUser()
	m.caches, err = b.caches.Lease(m.spec.Caches, uid, gid)
	if err != nil {
		return err
	}
	limits := m.spec.Limits
	limits.Processes += guest.Threads
	m.cgroup, err = b.cgroup.Child(cgroupPrefix(b.scratch.ID)+strconv.Itoa(m.number), limits)
	if err != nil {
		return &sandbox.UnavailableError{Cause: err.Error(), Mend: "Let this user make cgroups below its own, or take that right away altogether"}
	}
	return nil
}

func (m *machine) ImageEnv() []string { return nil }

func (m *machine) upper() string { return filepath.Join(m.dir, "upper") }

func (m *machine) Guest(ctx context.Context) (*guest.Client, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.removed {
		return nil, sandbox.ErrDestroyed
	}
	if m.process == nil {
		plan, err := m.plan()
		if err != nil {
			return nil, err
		}
		setup := guest.Setup{MaxFileSize: uint64(m.spec.Limits.Disk)}
		if !m.cgroup.Has(sandbox.CapProcesses) {
			setup.MaxProcesses = uint64(m.spec.Limits.Processes + guest.Threads)
		}
		m.process, err = startProcess(ctx, plan, m.cgroup, box.Egress(m.spec), setup)
		if err != nil {
			return nil, err
		}
	}
	return m.process.client, nil
}

func (m *machine) plan() (plan, error) {
	program, err := m.backend.guest()
	if err != nil {
		return plan{}, fmt.Errorf("copy this program for the sandbox: %w", err)
	}
	// An overlay that skips syncing refuses a work folder that was used before.
	m.starts++
	work := filepath.Join(m.dir, "work"+strconv.Itoa(m.starts))
	if err := errors.Join(os.MkdirAll(m.upper(), 0o755), os.Mkdir(work, 0o700)); err != nil {
		return plan{}, err
	}
	p := plan{
		Bwrap: m.backend.bwrap, Guest: program, Stage: m.dir, LayerDir: m.backend.layers.dir,
		Mounts: m.spec.Mounts, Caches: m.caches.Mounts, CABundle: m.spec.CABundle,
		SharedMemory: m.spec.Limits.Memory / 2, Cores: pickCores(m.spec.Limits.CPUs, m.number),
	}
	p.Upper, _ = filepath.Rel(p.LayerDir, m.upper()) // both are in the scratch folder
	p.Work, _ = filepath.Rel(p.LayerDir, work)
	p.UID, p.GID = box.HostUser()
	for _, l := range m.layers {
		p.Lower = append(p.Lower, l.name)
	}
	if !m.cgroup.V2 {
		p.CgroupsV1 = m.cgroup.Folders()
	}
	return p, nil
}

// view is the running sandbox's file system as the host sees it.
func (m *machine) view() view {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process == nil {
		return ""
	}
	return view(fmt.Sprintf("/proc/%d/root", m.process.guest.Pid))
}

func (m *machine) Counters(context.Context) cgroup.Counters {
	counters := m.cgroup.Counters()
	if !m.cgroup.Has(sandbox.CapProcesses) {
		m.sampleProcesses()
		counters.ForksRefused = m.capSeen.Load()
	}
	return counters
}

func (m *machine) sampleProcesses() {
	if m.view().threads() > m.spec.Limits.Processes {
		m.capSeen.Add(1)
	}
}

func (m *machine) Overrun(context.Context) sandbox.Cap {
	if !m.cgroup.Has(sandbox.CapProcesses) {
		m.sampleProcesses()
	}
	if !m.cgroup.Has(sandbox.CapMemory) && m.view().exceedsMemory(m.spec.Limits.Memory) {
		return sandbox.CapMemory
	}
	if m.meter.Full(m.written) {
		return sandbox.CapDisk
	}
	return ""
}

func (m *machine) written() int64 {
	m.mu.Lock()
	own := m.layers[:m.own]
	m.mu.Unlock()
	total := disk.Size(m.upper()) + m.caches.Written() + m.view().deletedButOpen()
	for _, l := range own {
		total += l.size()
	}
	return total
}

func (m *machine) Freeze(context.Context) (sandbox.Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.removed {
		return nil, sandbox.ErrDestroyed
	}
	m.stop()
	store := m.backend.layers
	layers, err := store.push(m.upper(), m.layers)
	if err != nil {
		return nil, err
	}
	m.own += len(layers) - len(m.layers)
	m.layers = layers
	return &snapshot{store: store, layers: store.hold(layers)}, nil
}

func (m *machine) stop() {
	if m.process != nil {
		m.process.kill()
		m.process = nil
	}
}

func (m *machine) Remove() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.removed = true
	m.stop()
	m.backend.scratch.Discard(m.dir)
	m.backend.layers.release(m.layers)
	if m.caches != nil {
		m.caches.Release()
	}
	return m.cgroup.Remove()
}
