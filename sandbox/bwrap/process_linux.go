package bwrap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// process is one run of launcher, bubblewrap and guest.
type process struct {
	client *guest.Client
	guest  *os.Process
	ended  chan struct{}
}

func startProcess(ctx context.Context, p plan, group cgroup.Group, egress string, setup guest.Setup) (*process, error) {
	var complaints box.Complaints
	cmd := &exec.Cmd{Path: box.ThisProgram, Args: []string{"pipeproof", launcherArg}, Env: []string{}, Stderr: &complaints}
	cmd.SysProcAttr = namespaces(&p)
	conn, info, err := attach(cmd, p)
	if err != nil {
		return nil, err
	}
	defer info.Close()
	proc := &process{ended: make(chan struct{})}
	if err := proc.launch(cmd, group); err != nil {
		conn.Close()
		return nil, unavailable("create namespaces: " + err.Error())
	}
	var child struct {
		PID int `json:"child-pid"`
	}
	if proc.client, err = guest.Connect(ctx, conn, egress, setup); err == nil {
		if err = json.NewDecoder(info).Decode(&child); err == nil {
			proc.guest, err = os.FindProcess(child.PID)
		}
	}
	if err == nil {
		return proc, nil
	}
	conn.Close()
	_ = cmd.Process.Kill() // it has usually ended already
	<-proc.ended
	said := complaints.String()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case cmd.ProcessState.ExitCode() == exitBadSpec:
		return nil, errors.New(said)
	case said == "":
		said = err.Error()
	}
	return nil, unavailable(said)
}

// attach gives cmd its files, and returns the host's ends: the guest's
// connection, and the pipe on which bubblewrap names the guest's process.
func attach(cmd *exec.Cmd, p plan) (conn net.Conn, info *os.File, err error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "guest"), os.NewFile(uintptr(pair[1]), "host")
	defer ours.Close()
	planFile, planErr := memoryFile(encoded)
	filter, filterErr := memoryFile(seccompFilter())
	info, infoWriter, infoErr := os.Pipe()
	cmd.Stdin, cmd.Stdout = theirs, theirs
	cmd.ExtraFiles = []*os.File{planFD - 3: planFile, filterFD - 3: filter, infoFD - 3: infoWriter}
	if err = errors.Join(planErr, filterErr, infoErr); err == nil {
		conn, err = net.FileConn(ours)
	}
	if err != nil {
		closeFiles(cmd)
		info.Close()
	}
	return conn, info, err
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

// namespaces gives the launcher the right to mount. Without that right on the
// host, it gets it in a user namespace, and p's user is rewritten to match.
func namespaces(p *plan) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS, Setsid: true}
	if os.Geteuid() == 0 && mayMount() {
		p.Privileged = true
		return attr
	}
	attr.Cloneflags |= unix.CLONE_NEWUSER
	attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	if os.Geteuid() != 0 {
		p.UID, p.GID = 0, 0
		return attr
	}
	attr.UidMappings = append(attr.UidMappings, syscall.SysProcIDMap{ContainerID: p.UID, HostID: p.UID, Size: 1})
	attr.GidMappings = append(attr.GidMappings, syscall.SysProcIDMap{ContainerID: p.GID, HostID: p.GID, Size: 1})
	attr.GidMappingsEnableSetgroups = true
	return attr
}

// mayMount reports whether this process is the host's administrator, and not
// only the root of a container or of a user namespace.
func mayMount() bool {
	var caps [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
	users, _ := os.ReadFile("/proc/self/uid_map")
	return err == nil && caps[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0 && bytes.Contains(users, []byte(" 4294967295"))
}

func (p *process) launch(cmd *exec.Cmd, group cgroup.Group) error {
	defer closeFiles(cmd)
	if dirs := group.Folders(); group.V2 && len(dirs) > 0 {
		dir, err := os.Open(dirs[0])
		if err != nil {
			return err
		}
		defer dir.Close()
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
	}
	started := make(chan error)
	go func() {
		// Bubblewrap dies with the thread that started it, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.ended)
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // every end is a kill or shows as a broken connection
		}
	}()
	return <-started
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

func unavailable(complaint string) error {
	return &sandbox.UnavailableError{Cause: complaint, Mend: mend(complaint, os.DirFS("/"))}
}
