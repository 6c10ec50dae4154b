package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/buildcache"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

const hostname = "runner"

// machine is a [box.Machine]: the job's container and those of its services.
type machine struct {
	backend  *Backend
	spec     sandbox.Spec
	from     *snapshot
	image    image
	uid, gid int
	caches   *buildcache.Lease
	meter    *disk.Meter
	// containers has the job's first.
	containers []string
	client     *guest.Client

	mu      sync.Mutex
	removed bool
}

func (b *Backend) newMachine(ctx context.Context, spec sandbox.Spec) (box.Machine, error) {
	m := &machine{backend: b, spec: spec}
	for _, step := range []func(context.Context) error{
		m.chooseImage, m.leaseCaches, m.create, m.addFiles, m.start, m.checkWritesShow, m.startServices,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(cmp.Or(ctx.Err(), err), m.Remove())
		}
	}
	m.meter = disk.NewMeter(spec.Limits.Disk, b.info.DockerRootDir, b.scratch.Dir)
	return m, nil
}

func (m *machine) chooseImage(ctx context.Context) (err error) {
	switch {
	case m.spec.From == nil && m.spec.Image == "":
		m.image, err = m.backend.findImage(ctx, m.backend.opts.Image, nil) // the operator named it
	case m.spec.From == nil:
		m.image, err = m.backend.findImage(ctx, m.spec.Image, m.spec.Images)
	case !m.backend.Owns(m.spec.From):
		err = errors.New("the snapshot belongs to another back end")
	default:
		from := m.spec.From.(*snapshot)
		err = from.hold()
		if err == nil {
			m.from, m.image, m.spec.Root = from, from.image, m.spec.Root || from.root
		}
	}
	if !m.spec.Root {
		m.uid, m.gid = box.HostUser()
	}
	return err
}

func (m *machine) leaseCaches(context.Context) (err error) {
	caches := m.spec.Caches
	// A cache whose files this process cannot delete could never be evicted.
	mayDeleteFiles := os.Geteuid() == 0 || m.uid == os.Geteuid()
	if m.backend.remapsUsers() || !mayDeleteFiles {
		caches = nil
	}
	m.caches, err = m.backend.caches.Lease(caches, m.uid, m.gid)
	return err
}

func (m *machine) create(ctx context.Context) error {
	b := m.backend
	entrypoint, err := b.entrypoint()
	if err != nil {
		return fmt.Errorf("prepare the guest: %w", err)
	}
	host := b.confinement(m.spec.Limits, m.image)
	// The guest's output is the protocol, which no log should keep.
	host.NetworkMode, host.LogConfig.Type = "none", "none"
	if m.spec.Root {
		host.CapAdd = rootCapabilities
	}
	host.ExtraHosts = []string{hostname + ":127.0.0.1"}
	for _, service := range m.spec.Services {
		host.ExtraHosts = append(host.ExtraHosts, service.Name+":127.0.0.1")
	}
	readOnly := append([]sandbox.Mount{{Source: b.guestDir(), Target: box.GuestDir}}, m.spec.Mounts...)
	for i, bind := range slices.Concat(readOnly, m.caches.Mounts) {
		target := path.Clean(bind.Target)
		// The engine refuses two mounts on one target; the last wins, as under bubblewrap.
		host.Mounts = slices.DeleteFunc(host.Mounts, func(earlier mount.Mount) bool { return earlier.Target == target })
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: bind.Source, Target: target, ReadOnly: i < len(readOnly),
			// Older engines would leave what is mounted below the source writable.
			BindOptions: &mount.BindOptions{NonRecursive: true},
		})
	}
	id, err := b.createContainer(ctx, &container.Config{
		Image: m.image.id, Entrypoint: entrypoint, Cmd: []string{guest.Arg}, WorkingDir: "/",
		User: fmt.Sprintf("%d:%d", m.uid, m.gid), Hostname: hostname,
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}, host)
	if err != nil {
		return fmt.Errorf("create the container: %w", err)
	}
	m.containers = append(m.containers, id)
	return nil
}

func (m *machine) start(ctx context.Context) error {
	var stderr box.ErrorOutput
	conn, err := m.backend.attach(ctx, m.containers[0], &stderr)
	if err != nil {
		return fmt.Errorf("attach to the container: %w", err)
	}
	setup := guest.Setup{MaxFileSize: uint64(m.spec.Limits.Disk), Forward: box.ForwardedPorts(m.spec.Services)}
	_, err = m.backend.engine.ContainerStart(ctx, m.containers[0], client.ContainerStartOptions{})
	if err == nil {
		m.client, err = guest.Connect(ctx, conn, box.Egress(m.spec), setup)
	}
	if err != nil {
		conn.Close()
		return fmt.Errorf("start the container: %s", cmp.Or(stderr.String(), err.Error()))
	}
	return nil
}

func (m *machine) Guest(context.Context) (*guest.Client, error) { return m.client, nil }

func (m *machine) InContainer(context.Context, sandbox.Command, func(*guest.Client, sandbox.Command) error) error {
	return box.ErrNoContainers
}

func (m *machine) ImageEnv() []string { return slices.Clone(m.image.env) }

// Counters are read inside the container, since the engine may be in a virtual machine.
func (m *machine) Counters(ctx context.Context) cgroup.Counters {
	const maxFile = 64 << 10
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	v2, gone := m.backend.info.CgroupVersion == "2", false
	counters := cgroup.ReadCounters(v2, func(c sandbox.Cap, file string) []byte {
		if !v2 {
			file = path.Join(cgroup.Controller(c), file)
		}
		content, err := m.client.ReadFile(ctx, path.Join("/sys/fs/cgroup", file), maxFile)
		gone = gone || errors.Is(err, guest.ErrGone)
		return content
	})
	if gone && m.backend.diedOfMemory(ctx, m.containers[0]) {
		counters.OOMKills = 1 << 62 // more than any earlier count
	}
	return counters
}

func (m *machine) Overrun(ctx context.Context) sandbox.Cap {
	written := func() int64 {
		total := m.caches.Written()
		for _, id := range m.containers {
			if found, err := m.backend.engine.ContainerInspect(ctx, id, client.ContainerInspectOptions{Size: true}); err == nil && found.Container.SizeRw != nil {
				total += *found.Container.SizeRw
			}
		}
		return total
	}
	if m.meter.Full(written) {
		return sandbox.CapDisk
	}
	return ""
}

func (m *machine) Freeze(ctx context.Context) (sandbox.Snapshot, error) {
	if len(m.spec.Services) > 0 {
		return nil, fmt.Errorf("%w: the service %s", sandbox.ErrBusy, m.spec.Services[0].Name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.removed {
		return nil, sandbox.ErrDestroyed
	}
	committed, err := m.backend.engine.ContainerCommit(ctx, m.containers[0], client.ContainerCommitOptions{NoPause: true})
	if err != nil {
		return nil, fmt.Errorf("snapshot the container: %w", err)
	}
	s := &snapshot{backend: m.backend, image: m.image, root: m.spec.Root, parent: m.from, users: 1}
	s.image.id = committed.ID
	if m.from != nil {
		m.from.holdAgain()
	}
	return s, nil
}

func (m *machine) Remove() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.removed = true
	if m.client != nil {
		m.client.Close()
	}
	var errs []error
	for _, id := range slices.Backward(m.containers) {
		errs = append(errs, m.backend.removeContainer(id))
	}
	if m.caches != nil {
		m.caches.Release()
	}
	return errors.Join(append(errs, m.from.drop())...)
}
