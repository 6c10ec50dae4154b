package bwrap

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

// The folders of the stage.
const rootName, shmName = "root", "shm"

// buildStage assembles the sandbox's root. Bubblewrap could not do this itself:
// it runs as a user who may not enter the sources, and old ones have no overlays.
func buildStage(p plan) error {
	if err := makeMountsPrivate(); err != nil {
		return err
	}
	// The overlay goes first, since the stage covers its upper folder.
	if err := p.Workspace.mount(p.Workspace.Dir, unix.MS_NOSUID); err != nil {
		return err
	}
	rootDir := filepath.Join(p.Stage, rootName)
	err := errors.Join(
		mountTmpfs(p.Stage, "mode=755"),
		mountTmpfs(rootDir, "mode=755"),
		mountTmpfs(filepath.Join(p.Stage, shmName), fmt.Sprintf("mode=1777,size=%d", p.SharedMemory)),
	)
	if err != nil {
		return err
	}
	r, err := openRoot(rootDir, p.User)
	if err != nil {
		return err
	}
	defer unix.Close(r.fd)
	if err := r.fill(p); err != nil {
		return err
	}
	if err := seal(rootDir); err != nil {
		return fmt.Errorf("make the root read-only: %w", err)
	}
	if err := unix.Mount(p.Stage, handover, "", unix.MS_MOVE, ""); err != nil {
		return fmt.Errorf("move the stage to %s: %w", handover, err)
	}
	return os.Chdir("/")
}

// seal makes a mount read-only. A child that another goroutine forked while a file
// here was being written holds that file open until it execs, so the mount may be busy for a moment.
func seal(dir string) (err error) {
	for range 1000 {
		err = unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		if !errors.Is(err, unix.EBUSY) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func makeMountsPrivate() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	return nil
}

// overlay is a stack of folders, named relative to Dir.
type overlay struct {
	Dir, Upper, Work string
	Lower            []string
	Privileged       bool
}

// mount changes the calling thread's working folder.
func (o overlay) mount(target string, flags uintptr) error {
	if err := os.Chdir(o.Dir); err != nil {
		return err
	}
	// Without volatile, every snapshot would wait for the whole disk to sync.
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,volatile,index=off,metacopy=off,", strings.Join(o.Lower, ":"), o.Upper, o.Work)
	if o.Privileged {
		options += "redirect_dir=on" // lets a job rename a folder of a snapshot
	} else {
		options += "userxattr"
	}
	err := errors.Join(os.MkdirAll(o.Upper, 0o755), os.Mkdir(o.Work, 0o700))
	if err == nil {
		err = unix.Mount("overlay", target, "overlay", flags|unix.MS_NODEV, options)
	}
	if err != nil {
		return fmt.Errorf("mount the overlay: %w", err)
	}
	return nil
}

func mountTmpfs(dir, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mount a tmpfs: %w", err)
	}
	return nil
}

// owner is a user and a group.
type owner struct{ UID, GID int }

func (o owner) chown(name string) error { return os.Lchown(name, o.UID, o.GID) }

// root is the sandbox's root while it is built.
type root struct {
	dir string
	fd  int
	// owner gets the mount points that have to be made.
	owner owner
}

func openRoot(dir string, user owner) (root, error) {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	return root{dir: dir, fd: fd, owner: user}, err
}

// access is the attributes that a bind mount gains.
type access uint64

const (
	asMounted access = 0
	writable  access = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly  access = writable | unix.MOUNT_ATTR_RDONLY
)

type binding struct {
	sandbox.Mount
	access access
}

func (r root) fill(p plan) error {
	if err := r.addSystem(p.CABundle, nil); err != nil {
		return err
	}
	err := errors.Join(
		r.bind(p.Guest, path.Join(box.GuestDir, "guest"), readOnly),
		r.bind(filepath.Join(p.Workspace.Dir, homeName), sandbox.Home, writable),
		r.bind(filepath.Join(p.Workspace.Dir, tempName), sandbox.Temp, writable),
	)
	if err != nil {
		return err
	}
	return r.bindAll(p.Mounts, p.Caches)
}

func (r root) bindAll(mounts, caches []sandbox.Mount) error {
	var bindings []binding
	for _, mount := range mounts {
		bindings = append(bindings, binding{Mount: mount, access: readOnly})
	}
	for _, cache := range caches {
		bindings = append(bindings, binding{Mount: cache, access: writable})
	}
	// A folder goes before what is mounted inside it.
	slices.SortStableFunc(bindings, func(a, b binding) int { return cmp.Compare(path.Clean(a.Target), path.Clean(b.Target)) })
	for _, b := range bindings {
		if err := r.bind(b.Source, path.Clean(b.Target), b.access); err != nil {
			return specError{err}
		}
	}
	return nil
}

func (r root) bind(source, target string, access access) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("mount %s at %s: %w", source, target, err)
		}
	}()
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	attr := unix.MountAttr{Attr_set: uint64(access)}
	var stat unix.Stat_t
	if err := errors.Join(unix.Fstat(tree, &stat), unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr)); err != nil {
		return err
	}
	point, err := r.mountPoint(target, stat.Mode&unix.S_IFMT == unix.S_IFDIR)
	if err != nil {
		return err
	}
	defer unix.Close(point)
	return unix.MoveMount(tree, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// mountPoint opens target, and makes what is missing of it. A snapshot may hold
// links that a job planted on the way, so they are resolved inside the root.
func (r root) mountPoint(target string, isDir bool) (int, error) {
	fd, err := r.open(target)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	parent, err := r.mountPoint(path.Dir(target), true)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	name := path.Base(target)
	if isDir {
		err = unix.Mkdirat(parent, name, 0o755)
	} else {
		err = unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
	}
	if err == nil {
		err = unix.Fchownat(parent, name, r.owner.UID, r.owner.GID, unix.AT_SYMLINK_NOFOLLOW)
	}
	// Another sandbox may have just made it in a cache that they share.
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return r.open(target)
}

func (r root) open(target string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for {
		// EAGAIN means that something was renamed or mounted meanwhile, anywhere.
		if fd, err := unix.Openat2(r.fd, target, &how); !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
}
