package bwrap

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

const launcherArg = "__sandbox-launcher"

// The files that bubblewrap inherits, and the launcher's plan.
const (
	filterFD = 3 + iota
	infoFD
	planFD
)

const (
	// exitBadSpec is the launcher's exit code when the fault is the spec's, not the machine's.
	exitBadSpec = 64
	// handover is where bubblewrap finds the stage. The host's folder of that
	// name is covered only in a private namespace.
	handover = "/run"
	// runnerID is the sandbox's own name for its user and group, as on GitHub's runners.
	runnerID  = "1001"
	runnerUID = 1001
	hostname  = "runner"
	// fewThreads is the environment of this program's helpers, which start faster with it.
	fewThreads = "GOMAXPROCS=1"
)

// plan is everything that is needed to start bubblewrap.
type plan struct {
	Bwrap, Guest string
	// Stage is a folder to cover with the one in which the root is built.
	Stage          string
	Workspace      overlay
	Mounts, Caches []sandbox.Mount
	CABundle       []byte
	SharedMemory   int64
	Placement      placement
	// User is the sandbox's host user, as the launcher's namespace numbers it.
	User owner
}

// specError is a mount that cannot be placed.
type specError struct{ error }

// During init this goroutine is locked to the main thread, which joining a
// cgroup, pinning and changing user rely on: each is done for that thread
// alone, and exec then ends the others.
func init() {
	var err error
	switch args := os.Args; {
	case len(args) == 2 && args[1] == launcherArg:
		err = launch()
	case len(args) == 2 && args[1] == supervisorArg:
		err = supervise()
	case len(args) == 2 && args[1] == containerArg:
		err = launchContainer()
	case len(args) > 3 && args[1] == confineArg:
		err = confine(args[2] == "true", args[3:])
	default:
		return
	}
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	if _, ok := errors.AsType[specError](err); ok {
		os.Exit(exitBadSpec)
	}
	os.Exit(1)
}

// launch returns only if it fails.
func launch() error {
	var p plan
	planFile := os.NewFile(planFD, "plan")
	if err := errors.Join(json.NewDecoder(planFile).Decode(&p), planFile.Close()); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	if err := prepare(p); err != nil {
		return err
	}
	// Zero is the root of the user namespace, who is the caller on the host.
	if p.User.UID != 0 {
		if err := changeUser(p.User); err != nil {
			return fmt.Errorf("give up root: %w", err)
		}
	}
	return fmt.Errorf("run %s: %w", p.Bwrap, syscall.Exec(p.Bwrap, bwrapArgs(), nil))
}

// changeUser changes the calling thread alone.
func changeUser(to owner) error {
	uid, gid := uintptr(to.UID), uintptr(to.GID)
	for _, call := range [][2]uintptr{{unix.SYS_SETGROUPS, 0}, {unix.SYS_SETRESGID, gid}, {unix.SYS_SETRESUID, uid}} {
		if _, _, errno := unix.RawSyscall(call[0], call[1], call[1], call[1]); errno != 0 {
			return errno
		}
	}
	return nil
}

// prepare readies the calling thread, which has a mount namespace of its own, to start bubblewrap.
func prepare(p plan) error {
	unix.Umask(0o022)
	if err := buildStage(p); err != nil {
		return err
	}
	return p.Placement.apply()
}

// placement is where a sandbox's processes run.
type placement struct {
	Cores     []int
	CgroupsV1 []string
}

// apply places the calling thread, and so all that it starts.
func (p placement) apply() error {
	for _, dir := range p.CgroupsV1 {
		if err := joinCgroup(dir); err != nil {
			return fmt.Errorf("join the cgroup: %w", err)
		}
	}
	var cores unix.CPUSet
	for _, core := range p.Cores {
		cores.Set(core)
	}
	if len(p.Cores) > 0 {
		if err := unix.SchedSetaffinity(0, &cores); err != nil {
			return fmt.Errorf("pin to cores: %w", err)
		}
	}
	return nil
}

// joinCgroup moves only the calling thread. For a whole process the kernel waits milliseconds.
func joinCgroup(dir string) error { return os.WriteFile(filepath.Join(dir, "tasks"), []byte("0"), 0) }

// bwrapArgs uses only options that bubblewrap 0.4 has.
func bwrapArgs() []string {
	return []string{
		"bwrap", "--unshare-all", "--unshare-user", "--uid", runnerID, "--gid", runnerID, "--hostname", hostname,
		"--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1",
		"--seccomp", strconv.Itoa(filterFD), "--info-fd", strconv.Itoa(infoFD),
		"--bind", path.Join(handover, rootName), "/", "--proc", "/proc", "--dev", "/dev",
		"--bind", path.Join(handover, shmName), "/dev/shm", "--remount-ro", "/dev", "--chdir", "/",
		"--setenv", "GOMAXPROCS", "1", // the guest starts faster with fewer threads
		path.Join(box.GuestDir, "guest"), guest.Arg,
	}
}
