package bwrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
	"github.com/pipeproof/pipeproof/sandbox/internal/userns"
)

// containerThreads is how many of a sandbox's processes to set aside for one container's launcher and guest.
const containerThreads = 12

// whole is a [box.Machine] with users of its own. Its process is the supervisor,
// which starts a container for the job and one for each service.
type whole struct {
	*machine
	layout *layout
	// commandContainers numbers the containers of single commands.
	commandContainers atomic.Int64

	// starting guards what follows. It is apart from the machine's lock, so that
	// the caps are still watched, and Remove still works, while services start.
	starting   sync.Mutex
	supervisor *guest.Client
	job        *container
	services   []*service
	// prepared says that the job's system has its users, host names and trust store.
	prepared bool
}

func (b *Backend) newWhole(ctx context.Context, spec sandbox.Spec) (box.Machine, error) {
	if _, err := userns.Find(); err != nil {
		return nil, fmt.Errorf("%w: %s needs users of its own, but %w", sandbox.ErrUnsupported, spec.NeedsMachine(), err)
	}
	layers, err := b.layersOf(spec.From)
	if err == nil && layers == nil {
		layers, err = b.newLayout(ctx, spec)
	}
	if err != nil {
		return nil, err
	}
	w := &whole{layout: layers.layout(), prepared: spec.From != nil}
	// Files that root's jobs leave in a cache would be in the way of the runner's.
	spec.Caches = slices.Clone(spec.Caches)
	for i := range spec.Caches {
		spec.Caches[i].Name += " of user " + strconv.Itoa(w.layout.jobUser())
	}
	const setByLauncher = -1
	overhead := guest.Threads + containerThreads*(1+len(w.layout.services))
	w.machine, err = b.acquire(spec, layers, owner{setByLauncher, setByLauncher}, overhead)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (w *whole) ImageEnv() []string {
	if w.layout.image == nil {
		return nil
	}
	return slices.Clone(w.layout.image.Env)
}

func (w *whole) Guest(ctx context.Context) (*guest.Client, error) {
	w.starting.Lock()
	defer w.starting.Unlock()
	if w.job == nil {
		if err := w.start(ctx); err != nil {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.stop()
			return nil, err
		}
	}
	return w.job.client, nil
}

func (w *whole) start(ctx context.Context) error {
	if err := w.startSupervisor(ctx); err != nil {
		return err
	}
	if err := w.startServices(ctx); err != nil {
		return err
	}
	plan := w.containerPlan(w.layout.image, systemPart)
	plan.Workspace, plan.Mounts, plan.Caches = w.workspaceDir(), w.spec.Mounts, w.caches.Mounts
	plan.Root, plan.Owner = w.layout.root, w.layout.jobUser()
	job, err := w.startContainer(ctx, plan)
	if err != nil {
		return err
	}
	if w.layout.usesSudo() {
		if !w.prepared {
			if err := makeRunnerAnAdministrator(ctx, job.client); err != nil {
				return err
			}
		}
		job.client.ActAs(guest.User{UID: runnerUID, GID: runnerUID})
	}
	w.job, w.prepared = job, true
	return nil
}

func (w *whole) workspaceDir() string { return filepath.Join(w.dir, "workspace") }

func (w *whole) startSupervisor(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.removed {
		return sandbox.ErrDestroyed
	}
	if _, err := w.backend.portableGuest(); err != nil {
		return fmt.Errorf("copy this program for the sandbox: %w", err)
	}
	w.starts++
	plan := supervisorPlan{
		Guest: w.backend.portableGuestPath(), Workspace: w.overlay(workspacePart), WorkspaceDir: w.workspaceDir(),
		SharedMemory: w.spec.Limits.Memory / 2, Placement: w.placement(),
	}
	if err := errors.Join(os.MkdirAll(w.upper(), 0o755), os.MkdirAll(w.workspaceDir(), 0o755)); err != nil {
		return err
	}
	setup := w.setup()
	setup.Forward = box.ForwardedPorts(w.layout.serviceSpecs())
	started, err := startSupervisor(ctx, plan, w.cgroup, box.Egress(w.spec), setup)
	if err != nil {
		return err
	}
	w.process, w.supervisor = started, started.client
	return nil
}

// overlay stacks one part of every layer.
func (w *whole) overlay(part string) overlay {
	o := w.newOverlay(filepath.Join(w.upper(), part), filepath.Join(w.dir, fmt.Sprintf("work%d-%s", w.starts, part)))
	for _, l := range w.layers {
		o.Lower = append(o.Lower, path.Join(l.name, part))
	}
	return o
}

// containerPlan starts the plan of a container whose image, unless that is nil, is kept in a part of the layers.
func (w *whole) containerPlan(image *sandbox.Image, part string) containerPlan {
	command, _ := w.backend.portableGuest() // the supervisor has started
	plan := containerPlan{
		GuestDir: filepath.Dir(w.backend.portableGuestPath()), GuestCommand: command,
		Stage: filepath.Join(w.dir, "stage"), CABundle: w.spec.CABundle, Owner: runnerUID,
		MachineRoot: machineRoot(),
	}
	for _, service := range w.layout.services {
		plan.HostNames = append(plan.HostNames, service.Name)
	}
	if image != nil {
		plan.System, plan.IsNew, plan.HasSudo = new(w.overlay(part)), !w.prepared, image.HasSudo
	}
	return plan
}

// InContainer runs a command's container on an overlay that no snapshot keeps.
func (w *whole) InContainer(ctx context.Context, cmd sandbox.Command, run func(*guest.Client, sandbox.Command) error) error {
	if w.spec.Images == nil {
		return box.ErrNoContainers
	}
	image, err := w.spec.Images.Pull(ctx, cmd.Container.Image)
	if err != nil {
		return err
	}
	defer image.Release()
	cmd.Args, cmd.Env = commandLine(image, cmd.Container.Entrypoint, cmd.Args), slices.Concat(image.Env, cmd.Env)
	if len(cmd.Args) == 0 {
		return fmt.Errorf("the image %s names no program to run", cmd.Container.Image)
	}
	dir := filepath.Join(w.dir, "container"+strconv.FormatInt(w.commandContainers.Add(1), 10))
	lower := filepath.Join(dir, "image")
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Symlink(image.Dir, lower)); err != nil {
		return err
	}
	defer w.backend.scratch.Discard(dir)
	system := w.newOverlay(filepath.Join(dir, "upper"), filepath.Join(dir, "work"))
	system.Lower = []string{w.fromLayerDir(lower)}
	plan := w.containerPlan(nil, "")
	plan.System, plan.IsNew, plan.Root, plan.Links = &system, true, true, cmd.Container.Links
	plan.Workspace, plan.Owner = w.workspaceDir(), w.layout.jobUser()
	started, err := w.startContainer(ctx, plan)
	if err != nil {
		return err
	}
	defer started.stop()
	return run(started.client, cmd)
}

// commandLine joins an entrypoint and its arguments as Docker does: a new entrypoint drops the image's arguments.
func commandLine(image *sandbox.Image, entrypoint, args []string) []string {
	if len(entrypoint) > 0 || image == nil {
		return slices.Concat(entrypoint, args)
	}
	if len(args) == 0 {
		args = image.Cmd
	}
	return slices.Concat(image.Entrypoint, args)
}

func (w *whole) Freeze(ctx context.Context) (sandbox.Snapshot, error) {
	w.starting.Lock()
	defer w.starting.Unlock()
	if err := w.stopServices(ctx); err != nil {
		return nil, err
	}
	w.job = nil
	return w.machine.Freeze(ctx)
}
