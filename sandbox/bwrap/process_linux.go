package bwrap

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// process is one run of bubblewrap and its guest.
type process struct {
	client *guest.Client
	guest  *os.Process
	ended  chan struct{}
}

func startProcess(ctx context.Context, p plan, group cgroup.Group, egress guest.Dialer, setup guest.Setup) (*process, error) {
	var stderr box.ErrorOutput
	cmd := &exec.Cmd{Env: []string{}, Stderr: &stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	conn, info, err := attach(cmd)
	if err != nil {
		return nil, err
	}
	defer info.Close()
	proc := &process{ended: make(chan struct{})}
	if err := proc.start(cmd, p, group); err != nil {
		conn.Close()
		if _, badSpec := errors.AsType[specError](err); badSpec {
			return nil, err
		}
		return nil, unavailable(err.Error())
	}
	var child struct {
		PID int `json:"child-pid"`
	}
	proc.client, err = guest.Connect(ctx, conn, egress, setup)
	if err == nil {
		err = json.NewDecoder(info).Decode(&child)
		if err == nil {
			proc.guest, err = os.FindProcess(child.PID)
		}
	}
	if err == nil {
		return proc, nil
	}
	conn.Close()
	select {
	case <-proc.ended:
	default:
		// The whole group: until it is set up, bubblewrap's child would wait for its dead parent for ever.
		_ = unix.Kill(-cmd.Process.Pid, unix.SIGKILL)
		<-proc.ended
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case cmd.ProcessState.ExitCode() == exitBadSpec:
		return nil, errors.New(stderr.String())
	}
	return nil, unavailable(cmp.Or(stderr.String(), err.Error()))
}

// attach gives cmd its files, and returns the host's ends: the guest's
// connection, and the pipe on which bubblewrap names the guest's process.
func attach(cmd *exec.Cmd) (conn net.Conn, info *os.File, err error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	filter, filterErr := memoryFile(encodeFilter(tightFilter()))
	info, infoWriter, infoErr := os.Pipe()
	cmd.Stdin, cmd.Stdout = theirs, theirs
	cmd.ExtraFiles = []*os.File{filterFD - 3: filter, infoFD - 3: infoWriter}
	if err := errors.Join(filterErr, infoErr); err != nil {
		closeFiles(cmd)
		info.Close()
		conn.Close()
		return nil, nil, err
	}
	return conn, info, nil
}

func closeFiles(cmd *exec.Cmd) {
	for _, file := range append(cmd.ExtraFiles, cmd.Stdin.(*os.File)) {
		file.Close()
	}
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("pipeproof", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "memory")
	_, err = file.WriteAt(content, 0)
	return file, err
}

// isPrivileged reports whether this process is the host's administrator, and not
// only the root of a container or of a user namespace.
var isPrivileged = sync.OnceValue(func() bool {
	var caps [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
	users, _ := os.ReadFile("/proc/self/uid_map")
	mayMount := err == nil && caps[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
	hasAllUsers := bytes.Contains(users, []byte(" 4294967295"))
	return os.Geteuid() == 0 && mayMount && hasAllUsers
})

// startInCgroup calls start with cmd set to begin in a v2 group. A v1 group is joined by a [placement].
func startInCgroup(cmd *exec.Cmd, group cgroup.Group, start func() error) error {
	if dirs := group.Folders(); group.V2 && len(dirs) > 0 {
		dir, err := os.Open(dirs[0])
		if err != nil {
			return err
		}
		defer dir.Close()
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
	}
	return start()
}

func (p *process) start(cmd *exec.Cmd, plan plan, group cgroup.Group) error {
	defer closeFiles(cmd)
	start := startLauncher
	if plan.Workspace.Privileged {
		start = startDirectly
	}
	started := make(chan error)
	// Bubblewrap dies with the thread that started it, so that thread waits for it.
	go onOwnThread(func() {
		defer close(p.ended)
		err := startInCgroup(cmd, group, func() error { return start(cmd, plan) })
		started <- err
		if err == nil {
			_ = cmd.Wait() // every end is a kill or shows as a broken connection
		}
	})
	return <-started
}

// onOwnThread runs work on a thread that ends with it, so work may change that thread permanently.
func onOwnThread(work func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		work()
		return
	}
	// The main thread stands for the whole process, and cannot end.
	defer runtime.UnlockOSThread()
	elsewhere := make(chan struct{})
	go onOwnThread(func() {
		close(elsewhere)
		work()
	})
	<-elsewhere
}

// startDirectly builds the root on this thread, which saves starting a launcher.
func startDirectly(cmd *exec.Cmd, p plan) error {
	hostMounts, err := os.Open("/proc/thread-self/ns/mnt")
	if err != nil {
		return err
	}
	defer hostMounts.Close()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("create a mount namespace: %w", err)
	}
	// The thread steps back out, or it would keep the overlay and the cgroup in use.
	defer func() {
		_ = unix.Setns(int(hostMounts.Fd()), unix.CLONE_NEWNS)
		for _, dir := range p.Placement.CgroupsV1 {
			_ = joinCgroup(filepath.Dir(dir))
		}
	}()
	if err := prepare(p); err != nil {
		return err
	}
	cmd.Path, cmd.Args = p.Bwrap, bwrapArgs()
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(p.User.UID), Gid: uint32(p.User.GID)}
	return cmd.Start()
}

// startLauncher gets the right to mount in a user namespace, which only a new process can enter.
func startLauncher(cmd *exec.Cmd, p plan) error {
	attr := cmd.SysProcAttr
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	if os.Geteuid() == 0 {
		attr.UidMappings = append(attr.UidMappings, syscall.SysProcIDMap{ContainerID: p.User.UID, HostID: p.User.UID, Size: 1})
		attr.GidMappings = append(attr.GidMappings, syscall.SysProcIDMap{ContainerID: p.User.GID, HostID: p.User.GID, Size: 1})
		attr.GidMappingsEnableSetgroups = true
	} else {
		p.User = owner{}
	}
	encoded, err := json.Marshal(p)
	if err != nil {
		return err
	}
	planFile, err := memoryFile(encoded)
	cmd.ExtraFiles = append(cmd.ExtraFiles, planFile)
	if err != nil {
		return err
	}
	cmd.Path, cmd.Args = box.ThisProgram, []string{"pipeproof", launcherArg}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("create a user namespace: %w", err)
	}
	return nil
}

// kill returns once every process is dead: the kernel ends them all with the
// guest, and bubblewrap waits for that.
func (p *process) kill() {
	_ = p.guest.Kill() // it may have ended already
	p.client.Close()
	<-p.ended
	_ = p.guest.Release()
}

// pickCores chooses as many cores as the cap allows, so that tools size their
// pools to it, and spreads sandboxes over the machine.
func pickCores(cpus float64, number int) []int {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return nil
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	picked := make([]int, int(min(math.Ceil(cpus), float64(len(cores)))))
	for i := range picked {
		picked[i] = cores[((os.Getpid()+number)*len(picked)+i)%len(cores)]
	}
	return picked
}

func unavailable(message string) error {
	return &sandbox.UnavailableError{Cause: message, Mend: mend(message, os.DirFS("/"))}
}
