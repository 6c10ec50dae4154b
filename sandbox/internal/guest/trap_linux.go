package guest

import (
	"os"
	"runtime"
	"runtime/debug"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A trap holds each exec of a command's processes until the guest has looked at it.
//
// It is a seccomp filter with a listener. Tracing with ptrace would see the same, but a process
// can have only one tracer, and LeakSanitizer and debuggers need to be that one.
type trap struct{ listener *os.File }

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id            uint64
	thread, flags uint32
	call          int32
	arch          uint32
	pointer       uint64
	args          [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// restartCall is the kernel's ERESTARTNOINTR: the process makes the same call again, and never sees an error.
const restartCall = 513

// trapThread sets a trap for these system calls on the calling thread, and so on all that it starts.
func trapThread(calls ...uint32) (*trap, error) {
	if nativeArch == 0 {
		return nil, unix.ENOSYS
	}
	const callOffset, archOffset = 0, 4
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: archOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: nativeArch, Jt: 1},
		allow,
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: callOffset},
	}
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, allow)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	load := func(flags uintptr) (uintptr, unix.Errno) {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		return fd, errno
	}
	// The second flag, from Linux 5.19, keeps a signal from interrupting a call that the guest is looking at.
	fd, errno := load(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL {
		fd, errno = load(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if errno != 0 {
		return nil, errno
	}
	if err := unix.SetNonblock(int(fd), true); err != nil {
		return nil, err
	}
	return &trap{os.NewFile(fd, "trap")}, nil
}

// whileForking keeps the guest able to answer a trap while start runs. Go's fork holds its
// processor until the child's exec, which waits for that answer. So there must be a
// second processor, and no collection, which would wait for the first.
func whileForking(start func()) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	// A collection that was already decided on would still begin, so it is seen through first.
	runtime.GC()
	// runtime.GC returns just before the collection's last step, and this call waits for that step.
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(2)
	start()
}

// serve calls look with each trapped call, and then lets the call go on. It returns when no process is left that has the trap.
func (t *trap) serve(look func(*heldCall)) {
	defer t.listener.Close()
	raw, err := t.listener.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) (done bool) { // it fails only once the listener is closed
		for {
			ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(ready, 0); err != nil {
				continue // a signal arrived
			}
			if ready[0].Revents&unix.POLLIN == 0 {
				return ready[0].Revents&unix.POLLHUP != 0
			}
			call := &heldCall{listener: fd}
			// This fails if the process was killed meanwhile.
			if ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&call.notification)) == nil {
				look(call)
				call.answer(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
			}
		}
	})
}

// A heldCall is a system call that waits for its answer.
type heldCall struct {
	notification
	listener uintptr
	answered bool
}

func (c *heldCall) answer(r response) {
	if !c.answered {
		c.answered, r.id = true, c.id
		_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // the process may have been killed
	}
}

// repeatWith has the thread make its call again with another first argument. A trap cannot
// change a call, so the guest is the thread's tracer for that moment.
func (c *heldCall) repeatWith(argument uint64) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := int(c.thread)
	if err := unix.PtraceSeize(thread); err != nil {
		return err
	}
	defer unix.PtraceDetach(thread) //nolint:errcheck // it fails only if the thread has ended
	if err := unix.PtraceInterrupt(thread); err != nil {
		return err
	}
	c.answer(response{errno: -restartCall})
	// The guest's reaper takes the news that the thread has stopped. Its registers cannot be read until then.
	var registers unix.PtraceRegs
	err := unix.PtraceGetRegs(thread, &registers)
	for deadline := time.Now().Add(5 * time.Second); err != nil && time.Now().Before(deadline); {
		time.Sleep(100 * time.Microsecond)
		err = unix.PtraceGetRegs(thread, &registers)
	}
	if err != nil {
		return err
	}
	_, first := systemCall(&registers)
	*first = argument
	return unix.PtraceSetRegs(thread, &registers)
}

func ioctl(fd uintptr, request uint, argument unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, uintptr(request), uintptr(argument)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}
