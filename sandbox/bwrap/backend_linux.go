package bwrap

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/buildcache"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/disk"
)

// cgroupNote names the file that tells a later process where a crashed one's groups are.
const cgroupNote = "cgroup.json"

// Backend is a [sandbox.Backend].
type Backend struct {
	bwrap   string
	limits  sandbox.Limits
	scratch *disk.Scratch
	caches  *buildcache.Store
	layers  *layerStore
	cgroup  cgroup.Group
	// guest returns a copy of this program that a sandbox may run.
	guest func() (string, error)
	// portableGuest readies a guest that runs in any image, and returns the command that starts it there.
	portableGuest func() ([]string, error)
	boxes         box.Set
	created       atomic.Int64
}

// New prepares a back end, and sweeps up what crashed processes left in its
// folder. Whether the kernel allows a sandbox shows at the first Create.
func New(opts Options) (*Backend, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, &sandbox.UnavailableError{Cause: "bubblewrap is not installed", Mend: "Run `sudo apt-get install bubblewrap`"}
	}
	if opts.Dir == "" {
		return nil, errors.New("the sandbox back end needs a folder")
	}
	b := &Backend{bwrap: program, limits: opts.Limits.OrDefault(), cgroup: cgroup.Own()}
	if err := b.openFolders(opts); err != nil {
		return nil, box.FolderError(err)
	}
	b.guest = sync.OnceValues(func() (string, error) {
		kept := filepath.Join(b.scratch.Dir, "guest")
		return kept, box.KeepProgram(box.ThisProgram, kept)
	})
	b.portableGuest = sync.OnceValues(b.installPortableGuest)
	return b, nil
}

// installPortableGuest makes the program that starts the guest unreadable to a machine's
// users. The kernel then keeps even that machine's root from tracing the guest.
func (b *Backend) installPortableGuest() ([]string, error) {
	dir := filepath.Dir(b.portableGuestPath())
	command, err := box.InstallGuest(dir)
	if err != nil {
		return nil, err
	}
	// It may be a hard link to the host's own file, so its mode cannot simply be changed.
	starter := filepath.Join(dir, filepath.Base(command[0]))
	content, err := os.ReadFile(starter)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(starter); err != nil {
		return nil, err
	}
	return command, errors.Join(os.WriteFile(starter, content, 0o500), os.Chmod(starter, 0o511))
}

func (b *Backend) portableGuestPath() string {
	return filepath.Join(b.scratch.Dir, "portable", "guest")
}

func (b *Backend) openFolders(opts Options) error {
	dir, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	b.caches, err = buildcache.Open(filepath.Join(dir, "caches"), opts.CacheBytes)
	if err != nil {
		return err
	}
	b.scratch, err = disk.NewScratch(filepath.Join(dir, "bwrap"), sweepCgroups)
	if err != nil {
		return err
	}
	note, err := json.Marshal(b.cgroup)
	if err == nil {
		err = os.WriteFile(filepath.Join(b.scratch.Dir, cgroupNote), note, 0o600)
	}
	if err == nil {
		b.layers, err = newLayerStore(b.scratch)
	}
	if err != nil {
		return errors.Join(err, b.scratch.Close())
	}
	return nil
}

func cgroupPrefix(scratchID string) string { return "pipeproof-" + scratchID + "-" }

func sweepCgroups(scratchDir string) error {
	var parent cgroup.Group
	if note, err := os.ReadFile(filepath.Join(scratchDir, cgroupNote)); err != nil || json.Unmarshal(note, &parent) != nil {
		return nil // it crashed before it could make any
	}
	return parent.RemoveChildren(cgroupPrefix(filepath.Base(scratchDir)))
}

// Create implements [sandbox.Backend].
func (b *Backend) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	if err := box.Check(spec); err != nil {
		return nil, err
	}
	spec.Limits = b.limits.Lower(spec.Limits)
	isWhole := spec.NeedsMachine() != ""
	if from, ours := spec.From.(*snapshot); ours {
		isWhole = from.isWhole
	}
	return b.boxes.Start(ctx, spec.Limits, func() (box.Machine, error) {
		if isWhole {
			return b.newWhole(ctx, spec)
		}
		return b.newMachine(spec)
	})
}

// Gaps implements [sandbox.Backend].
func (b *Backend) Gaps() []sandbox.Gap {
	var gaps []sandbox.Gap
	for _, gap := range []sandbox.Gap{
		{Cap: sandbox.CapMemory, Reason: "with no cgroup, memory is sampled ten times a second, so a burst can pass the cap before the sandbox is ended"},
		{Cap: sandbox.CapProcesses, Reason: "with no cgroup, a resource limit holds the cap, but a brief hit may go unreported"},
		{Cap: sandbox.CapCPU, Reason: "with no cgroup, the job is only pinned to whole cores, which it can undo"},
	} {
		if !b.cgroup.Has(gap.Cap) {
			gap.Mend = "Run as root, or in a delegated cgroup: `systemd-run --user --scope -p Delegate=yes pipeproof ...`"
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// Close implements [sandbox.Backend].
func (b *Backend) Close() error {
	defer b.layers.close()
	return errors.Join(b.boxes.Close(), b.caches.Trim(), b.scratch.Close())
}
