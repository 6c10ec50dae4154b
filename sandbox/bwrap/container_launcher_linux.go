package bwrap

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/userns"
)

const containerArg = "__sandbox-container"

// containerPlan is everything that a launcher needs to start one container of a whole machine.
type containerPlan struct {
	GuestDir     string
	GuestCommand []string
	// Stage is a folder on which to build the root.
	Stage string
	// System is the overlay on the container's image. Nil shows the host's folders.
	System *overlay
	// IsNew says that System is as its image has it, and still lacks the sandbox's own files.
	IsNew, HasSudo bool
	// Workspace is the folder whose home and tmp the container gets. OwnWorkspace, when set, is mounted there first.
	Workspace    string
	OwnWorkspace *overlay

	Mounts, Caches []sandbox.Mount
	Links          map[string]string
	HostNames      []string
	CABundle       []byte
	// Root makes the guest the container's root. Otherwise it is the runner, and can gain no rights.
	Root bool
	// Owner is the container's id for the user who owns the home and the caches.
	Owner       int
	MachineRoot owner
}

// user returns a container's user as the launcher's namespace numbers it.
func (p containerPlan) user(id int) owner {
	return owner{p.MachineRoot.UID + id, p.MachineRoot.GID + id}
}

// launchContainer builds the root, starts the container in it, and waits for that to end.
func launchContainer() error {
	var p containerPlan
	if err := readPlan(&p); err != nil {
		return err
	}
	// The supervisor marks its commands as the first to kill when memory runs out, but that should be the job.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("0"), 0)
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("create a mount namespace: %w", err)
	}
	if err := p.buildRoot(); err != nil {
		return err
	}
	// The container's user could not reach the root by its path, so it inherits it as its working folder.
	if err := os.Chdir(p.Stage); err != nil {
		return err
	}
	// The new user namespace has only the machine's users, and locks the mounts that were made here.
	args := append([]string{"pipeproof", confineArg, strconv.FormatBool(p.Root)}, p.GuestCommand...)
	pid, err := syscall.ForkExec(box.ThisProgram, args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{HostID: p.MachineRoot.UID, Size: userns.Size}},
		GidMappings: []syscall.SysProcIDMap{{HostID: p.MachineRoot.GID, Size: userns.Size}},
		Credential:  &syscall.Credential{}, GidMappingsEnableSetgroups: true,
	}})
	if err != nil {
		return fmt.Errorf("create a user namespace: %w", err)
	}
	for {
		if _, err := unix.Wait4(pid, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (p containerPlan) buildRoot() error {
	if err := p.mountSystem(); err != nil {
		return err
	}
	r, err := openRoot(p.Stage, p.user(p.Owner))
	if err != nil {
		return err
	}
	if p.System == nil {
		err = r.addSystem(p.CABundle, p.HostNames)
	} else if p.IsNew {
		err = p.prepareImage(r)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(p.addDevices(r), p.addWorkspace(r)); err != nil {
		return err
	}
	for _, cache := range p.Caches {
		if err := r.owner.chown(cache.Source); err != nil {
			return err
		}
	}
	if err := r.bindAll(p.Mounts, p.Caches); err != nil {
		return err
	}
	if p.System != nil {
		// Runtimes count the processors here. A host without it loses nothing else.
		_ = r.bind(processorsDir, processorsDir, readOnly)
	}
	// This comes last, so that no link in the image can steer another mount over the guest.
	if err := r.bind(p.GuestDir, box.GuestDir, readOnly); err != nil || p.System != nil {
		return err
	}
	return seal(p.Stage)
}

func (p containerPlan) mountSystem() error {
	if p.System == nil {
		return mountTmpfs(p.Stage, "mode=755")
	}
	if err := errors.Join(os.MkdirAll(p.Stage, 0o755), p.System.mount(p.Stage, 0)); err != nil {
		return err
	}
	return p.user(0).chown(p.Stage)
}

// prepareImage adds what a container engine would, and the runner's account.
func (p containerPlan) prepareImage(r root) error {
	r.owner = p.user(0)
	files := map[string]string{
		"/etc/hosts": hostsFile(p.HostNames), "/etc/hostname": hostname + "\n", "/etc/resolv.conf": "",
		"/etc/passwd": r.read("/etc/passwd") + runnerAccount, "/etc/group": r.read("/etc/group") + runnerGroup,
	}
	if len(p.CABundle) > 0 {
		for _, store := range box.TrustFiles() {
			files[store] = string(p.CABundle)
		}
	}
	var errs []error
	for name, content := range files {
		errs = append(errs, r.replace(name, content, 0o644))
	}
	if p.Root && !p.HasSudo {
		errs = append(errs, r.replace("/usr/local/bin/sudo", string(box.RootsSudo), 0o755))
	}
	for name, target := range p.Links {
		errs = append(errs, r.inParent(name, func(parent int, base string) error { return unix.Symlinkat(target, parent, base) }))
	}
	// Toolchains are often mounted below root's home, which images close to others.
	errs = append(errs, r.inFolder("/root", func(fd int) error { return unix.Chmod(pathOf(fd), 0o755) }))
	return errors.Join(errs...)
}

func (p containerPlan) addWorkspace(r root) error {
	if p.Workspace == "" {
		return nil
	}
	if p.OwnWorkspace != nil {
		if err := p.OwnWorkspace.mount(p.Workspace, unix.MS_NOSUID); err != nil {
			return err
		}
	}
	home, temp := filepath.Join(p.Workspace, homeName), filepath.Join(p.Workspace, tempName)
	// No container can replace these two, since it sees only what is inside them.
	if _, err := os.Lstat(home); errors.Is(err, fs.ErrNotExist) {
		err := errors.Join(os.Mkdir(home, 0o755), r.owner.chown(home), os.Mkdir(temp, 0o755), p.user(0).chown(temp), os.Chmod(temp, 0o777|os.ModeSticky))
		if err != nil {
			return err
		}
	}
	return errors.Join(r.bind(home, sandbox.Home, writable), r.bind(temp, sandbox.Temp, writable))
}

// addDevices builds /dev beside the stage, where the image has no say in it, and then mounts it read-only.
func (p containerPlan) addDevices(r root) error {
	dir := p.Stage + "-dev"
	if err := mountTmpfs(dir, "mode=755"); err != nil {
		return err
	}
	var errs []error
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		device := filepath.Join(dir, name)
		errs = append(errs, os.WriteFile(device, nil, 0o666), unix.Mount(path.Join("/dev", name), device, "", unix.MS_BIND, ""))
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2", "ptmx": "pts/ptmx",
	} {
		errs = append(errs, os.Symlink(target, filepath.Join(dir, name)))
	}
	terminals, shared := filepath.Join(dir, "pts"), filepath.Join(dir, "shm")
	errs = append(errs,
		os.Mkdir(terminals, 0o755), unix.Mount("devpts", terminals, "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620"),
		os.Mkdir(shared, 0o755), unix.Mount("/dev/shm", shared, "", unix.MS_BIND, ""),
		seal(dir), r.bind(dir, "/dev", asMounted), r.inFolder("/proc", func(int) error { return nil }),
	)
	return errors.Join(errs...)
}

// An image may hold any link, so the methods below resolve paths inside the root alone.

// inFolder makes a folder if it is missing, and calls work with a handle to it.
func (r root) inFolder(name string, work func(fd int) error) error {
	fd, err := r.mountPoint(name, true)
	if err == nil {
		defer unix.Close(fd)
		err = work(fd)
	}
	if err != nil {
		return &fs.PathError{Op: "prepare", Path: name, Err: err}
	}
	return nil
}

// inParent removes the file or link of that name, and calls create to make a new one.
func (r root) inParent(name string, create func(parent int, base string) error) error {
	return r.inFolder(path.Dir(name), func(parent int) error {
		_ = unix.Unlinkat(parent, path.Base(name), 0) // if it is still there, create fails
		return create(parent, path.Base(name))
	})
}

func (r root) replace(name, content string, mode uint32) error {
	return r.inParent(name, func(parent int, base string) error {
		fd, err := unix.Openat(parent, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		if err != nil {
			return err
		}
		file := os.NewFile(uintptr(fd), name)
		_, err = file.WriteString(content)
		return errors.Join(err, file.Chown(r.owner.UID, r.owner.GID), file.Close())
	})
}

// read returns a small file with a line end after it, or nothing if there is none.
func (r root) read(name string) string {
	const limit = 1 << 20
	fd, err := r.open(name)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	file, err := os.Open(pathOf(fd))
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	if len(content) == 0 {
		return ""
	}
	return strings.TrimSuffix(string(content), "\n") + "\n"
}

func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
