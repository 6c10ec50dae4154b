package bwrap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

const confineArg = "__sandbox-confine"

// rootCapabilities let a container's root install packages, change user, and look
// at other users' processes, as init scripts do. They hold only over the machine's
// own users and files, and none of them lets it mount.
var rootCapabilities = []int{
	unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_SETGID, unix.CAP_SETUID,
	unix.CAP_SETPCAP, unix.CAP_SETFCAP, unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_SYS_CHROOT, unix.CAP_AUDIT_WRITE,
	unix.CAP_SYS_PTRACE,
}

// confine is the first process of a container's namespaces. It enters the root
// that is its working folder, gives up its rights, and becomes the guest. It returns only if it fails.
func confine(staysRoot bool, guestCommand []string) error {
	if err := errors.Join(unix.Sethostname([]byte(hostname)), enterRoot()); err != nil {
		return err
	}
	giveUp := becomeRunner
	if staysRoot {
		giveUp = limitRoot
	}
	if err := giveUp(); err != nil {
		return fmt.Errorf("give up rights: %w", err)
	}
	return fmt.Errorf("run the guest: %w", syscall.Exec(guestCommand[0], append(guestCommand, guest.Arg), []string{fewThreads}))
}

func enterRoot() error {
	// A mount that was inherited is locked and cannot become the root, but a copy of it can.
	tree, err := unix.OpenTree(unix.AT_FDCWD, ".", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, ".", unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return fmt.Errorf("copy the root: %w", err)
	}
	// The kernel allows a new /proc only while the supervisor's is still in sight.
	if err := mountProc(root{fd: tree}); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	for _, step := range []func() error{
		func() error { return unix.Fchdir(tree) },
		func() error { return unix.PivotRoot(".", ".") },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error { return unix.Chdir("/") },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("leave the host's root: %w", err)
		}
	}
	return nil
}

func mountProc(r root) error {
	point, err := r.open("/proc")
	if err != nil {
		return err
	}
	return unix.Mount("proc", pathOf(point), "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

// limitRoot leaves no_new_privs off, which sudo needs.
func limitRoot() error {
	return errors.Join(loadFilter(rootFilter()), lendToGuest(), keepCapabilities(rootCapabilities))
}

// lendToGuest lets the guest watch programs: set a trap without no_new_privs, and read the memory
// of any user's process. Inheritable capabilities outlast the exec, and the guest does not pass them on.
func lendToGuest() error {
	// Through either of these, the image's own code would run in the guest's place. Such a system goes unwatched.
	_, err := os.Lstat("/etc/ld.so.preload")
	mayPreload := !errors.Is(err, fs.ErrNotExist)
	resolved, _ := filepath.EvalSymlinks(box.GuestDir)
	if mayPreload || resolved != box.GuestDir {
		return nil
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	sets[0].Inheritable = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_SYS_PTRACE
	return unix.Capset(&header, &sets[0])
}

// becomeRunner ends as confined as a sandbox under bubblewrap.
func becomeRunner() error {
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), loadFilter(tightFilter()),
		keepCapabilities(nil), changeUser(owner{runnerUID, runnerUID}),
	)
}

// keepCapabilities drops all others from the bounding set, which takes effect at exec.
func keepCapabilities(kept []int) error {
	for capability := 0; ; capability++ {
		if slices.Contains(kept, capability) {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			return nil // the kernel has no more
		} else if err != nil {
			return err
		}
	}
}

func loadFilter(filter []unix.SockFilter) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("load the seccomp filter: %w", errno)
	}
	return nil
}
