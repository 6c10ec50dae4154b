package bwrap

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/cgroup"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
	"github.com/pipeproof/pipeproof/sandbox/internal/userns"
)

const supervisorArg = "__sandbox-supervisor"

// supervisorPlan sets up what a whole machine's containers share: the network,
// the cgroup, /dev/shm and the job's workspace. The supervisor then becomes a guest
// that may mount, and that still sees the host's files. So it only ever runs
// launchers, and no container can see it.
type supervisorPlan struct {
	Guest        string
	Workspace    overlay
	WorkspaceDir string
	SharedMemory int64
	Placement    placement
}

// machineRoot returns a machine's root, as its supervisor's namespace numbers it.
func machineRoot() owner {
	if isPrivileged() {
		ids, _ := userns.Find() // no machine is made without them
		return owner{ids.UID, ids.GID}
	}
	return owner{userns.FirstID, userns.FirstID}
}

func startSupervisor(ctx context.Context, plan supervisorPlan, group cgroup.Group, egress guest.Dialer, setup guest.Setup) (*process, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	var stderr box.ErrorOutput
	cmd := userns.Command(supervisorArg)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, &stderr
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Cloneflags = true, unix.CLONE_NEWNS|unix.CLONE_NEWPID|unix.CLONE_NEWNET
	err = startInCgroup(cmd, group, func() error {
		if isPrivileged() {
			return cmd.Start()
		}
		return userns.Start(cmd)
	})
	theirs.Close()
	if err != nil {
		conn.Close()
		return nil, unavailable("create a machine's namespaces: " + err.Error())
	}
	proc := &process{guest: cmd.Process, ended: make(chan struct{})}
	go func() {
		defer close(proc.ended)
		_ = cmd.Wait() // every end is a kill or shows as a broken connection
	}()
	_, err = io.Copy(conn, encodePlan(plan))
	if err == nil {
		proc.client, err = guest.Connect(ctx, conn, egress, setup)
	}
	if err == nil {
		return proc, nil
	}
	conn.Close()
	_ = cmd.Process.Kill() // it may have ended already
	<-proc.ended
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if stderr.String() == "" {
		return nil, fmt.Errorf("%w: %w", sandbox.ErrUnsupported, err) // such as a port that cannot be forwarded
	}
	return nil, unavailable(stderr.String())
}

// socketPair returns the host's end of a connection, and the end to give a process.
func socketPair() (net.Conn, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "guest"), os.NewFile(uintptr(pair[1]), "host")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn, theirs, nil
}

// encodePlan puts the plan's length first, so that its reader leaves what follows to the guest.
func encodePlan(plan any) io.Reader {
	encoded, _ := json.Marshal(plan) // plans are plain data
	return bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
}

func readPlan(plan any) error {
	var size uint32
	if err := binary.Read(os.Stdin, binary.BigEndian, &size); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(os.Stdin, encoded); err != nil {
		return fmt.Errorf("read the plan: %w", err)
	}
	return json.Unmarshal(encoded, plan)
}

// supervise returns only if it fails.
func supervise() error {
	var p supervisorPlan
	if err := readPlan(&p); err != nil {
		return err
	}
	unix.Umask(0o022)
	if err := errors.Join(makeMountsPrivate(), p.Placement.apply()); err != nil {
		return err
	}
	if err := p.Workspace.mount(p.WorkspaceDir, unix.MS_NOSUID); err != nil {
		return err
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount /proc: %w", err)
	}
	if err := setUpLoopback(); err != nil {
		return fmt.Errorf("set up loopback: %w", err)
	}
	if err := errors.Join(mountTmpfs("/dev/shm", fmt.Sprintf("mode=1777,size=%d", p.SharedMemory)), os.Chdir("/")); err != nil {
		return err
	}
	return syscall.Exec(p.Guest, []string{"pipeproof", guest.Arg}, []string{fewThreads})
}

func setUpLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return err
	}
	// A container's root has no rights over the network, yet must be able to listen on port 80.
	return os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
}
