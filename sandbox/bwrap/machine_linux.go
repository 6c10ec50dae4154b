package bwrap

import (
	"context"
	"errors"
	"fmt"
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
	// maxThreads is the process cap, with room for Pipeproof's own threads.
	maxThreads int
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
	layers, err := b.layersOf(spec.From)
	if err != nil {
		return nil, err
	}
	if layers == nil {
		layers = b.layers.hold(b.layers.base)
	}
	return b.acquire(spec, layers, hostUser(), guest.Threads)
}

func hostUser() owner {
	uid, gid := box.HostUser()
	return owner{uid, gid}
}

// layersOf holds the layers of a snapshot. For nil it returns none.
func (b *Backend) layersOf(from sandbox.Snapshot) (stack, error) {
	if from == nil {
		return nil, nil
	}
	if from, ours := from.(*snapshot); ours && from.store == b.layers {
		return from.hold()
	}
	return nil, errors.New("the snapshot belongs to another back end")
}

// acquire makes a machine's cgroup and leases its caches. It takes over the hold on layers.
func (b *Backend) acquire(spec sandbox.Spec, layers stack, cacheOwner owner, ownThreads int) (*machine, error) {
	m := &machine{backend: b, spec: spec, layers: layers, number: int(b.created.Add(1)), meter: disk.NewMeter(spec.Limits.Disk, b.scratch.Dir)}
	m.dir, m.maxThreads = filepath.Join(b.scratch.Dir, strconv.Itoa(m.number)), spec.Limits.Processes+ownThreads
	var err error
	m.caches, err = b.caches.Lease(spec.Caches, cacheOwner.UID, cacheOwner.GID)
	if err != nil {
		return nil, errors.Join(err, m.Remove())
	}
	limits := spec.Limits
	limits.Processes = m.maxThreads
	m.cgroup, err = b.cgroup.Child(cgroupPrefix(b.scratch.ID)+strconv.Itoa(m.number), limits)
	if err != nil {
		err = &sandbox.UnavailableError{Cause: err.Error(), Mend: "Let this user make cgroups below its own, or take that right away altogether"}
		return nil, errors.Join(err, m.Remove())
	}
	return m, nil
}

func (m *machine) InContainer(context.Context, sandbox.Command, func(*guest.Client, sandbox.Command) error) error {
	return box.ErrNoContainers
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
		m.process, err = startProcess(ctx, plan, m.cgroup, box.Egress(m.spec), m.setup())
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
	workspace := m.newOverlay(m.upper(), filepath.Join(m.dir, "work"+strconv.Itoa(m.starts)))
	for _, l := range m.layers {
		workspace.Lower = append(workspace.Lower, l.name)
	}
	return plan{
		Bwrap: m.backend.bwrap, Guest: program, Stage: m.dir, Workspace: workspace, User: hostUser(),
		Mounts: m.spec.Mounts, Caches: m.caches.Mounts, CABundle: m.spec.CABundle,
		SharedMemory: m.spec.Limits.Memory / 2, Placement: m.placement(),
	}, nil
}

// newOverlay returns one that still lacks its lower folders.
func (m *machine) newOverlay(upper, work string) overlay {
	return overlay{Dir: m.backend.layers.dir, Upper: m.fromLayerDir(upper), Work: m.fromLayerDir(work), Privileged: isPrivileged()}
}

func (m *machine) fromLayerDir(dir string) string {
	relative, _ := filepath.Rel(m.backend.layers.dir, dir) // both are in the scratch folder
	return relative
}

func (m *machine) placement() placement {
	p := placement{Cores: pickCores(m.spec.Limits.CPUs, m.number)}
	if !m.cgroup.V2 {
		p.CgroupsV1 = m.cgroup.Folders()
	}
	return p
}

func (m *machine) setup() guest.Setup {
	setup := guest.Setup{MaxFileSize: uint64(m.spec.Limits.Disk)}
	if !m.cgroup.Has(sandbox.CapProcesses) {
		setup.MaxProcesses = uint64(m.maxThreads)
	}
	return setup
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
	if m.view().threads() > m.maxThreads-guest.Threads {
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
	total := disk.Size(m.dir) + m.caches.Written() + m.unlinkedBytes()
	for _, l := range own {
		total += l.size()
	}
	return total
}

func (m *machine) unlinkedBytes() int64 {
	m.mu.Lock()
	running, isWhole := m.process, m.layers.layout() != nil
	m.mu.Unlock()
	switch {
	case running == nil:
		return 0
	case isWhole:
		// Only the supervisor may look at the open files of all the machine's users.
		size, _ := running.client.UnlinkedBytes(context.Background())
		return size
	}
	return m.view().unlinkedBytes()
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
	return &snapshot{store: store, layers: store.hold(layers), isWhole: layers.layout() != nil}, nil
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
