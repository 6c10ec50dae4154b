package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
)

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// family returns the process that a thread belongs to, and that process's parent. Both are 0 once it has ended.
func family(thread int) (process, parent int) {
	status, _ := os.ReadFile(procPath(thread, "status"))
	field := func(name string) int {
		_, rest, _ := bytes.Cut(status, []byte("\n"+name+":\t"))
		digits, _, _ := bytes.Cut(rest, []byte("\n"))
		number, _ := strconv.Atoi(string(digits))
		return number
	}
	return field("Tgid"), field("PPid")
}

// An execution is what a process has asked exec for.
type execution struct {
	path, dir string
	args, env []byte
}

// readExecution reads a trapped exec from the memory of its process.
func readExecution(call *heldCall) (e execution, err error) {
	thread := int(call.thread)
	if e.dir, err = os.Readlink(procPath(thread, "cwd")); err != nil {
		return e, err
	}
	args, base := call.args[:], e.dir
	if call.call == unix.SYS_EXECVEAT {
		if fd := int32(args[0]); fd != unix.AT_FDCWD {
			base, _ = os.Readlink(procPath(thread, "fd/"+strconv.Itoa(int(fd)))) // the call will fail too
		}
		args = args[1:]
	}
	// Docker's filter refuses process_vm_readv, and allows this.
	file, err := os.Open(procPath(thread, "mem"))
	if err != nil {
		return e, err
	}
	defer file.Close()
	m := newMemory(file)
	e.path = string(m.text(args[0]))
	if !path.IsAbs(e.path) {
		e.path = path.Join(base, e.path)
	}
	// A search of PATH tries each folder in turn, and only one of those calls starts a program.
	if m.err == nil && !isProgram(procPath(thread, "root"+e.path)) {
		return e, os.ErrNotExist
	}
	e.args, e.env = m.words(args[1]), m.words(args[2])
	return e, m.err
}

func isProgram(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

const (
	pageSize = 4096
	// maxExecBytes is above what the kernel allows for the arguments and variables of one exec.
	maxExecBytes = 8 << 20
)

// memory reads another process's, a page at a time. After an error every read is empty.
type memory struct {
	file  *os.File
	pages map[uint64][]byte
	read  int
	err   error
}

func newMemory(file *os.File) *memory { return &memory{file: file, pages: map[uint64][]byte{}} }

// from returns the bytes from an address to the end of its page.
func (m *memory) from(address uint64) []byte {
	start := address &^ (pageSize - 1)
	if m.pages[start] == nil && m.err == nil {
		page := make([]byte, pageSize)
		_, m.err = m.file.ReadAt(page, int64(start))
		m.pages[start] = page
	}
	if m.read > maxExecBytes || len(m.pages)*pageSize > 4*maxExecBytes {
		m.err = unix.E2BIG
	}
	if m.err != nil {
		return nil
	}
	return m.pages[start][address-start:]
}

func (m *memory) text(address uint64) (text []byte) {
	for m.err == nil {
		part, _, ended := bytes.Cut(m.from(address), []byte{0})
		text, address, m.read = append(text, part...), address+uint64(len(part)), m.read+len(part)+1
		if ended {
			break
		}
	}
	return text
}

// words reads a list of pointers to strings, and ends each string with a NUL.
func (m *memory) words(list uint64) (words []byte) {
	const pointerSize = 8
	for ; list != 0; list += pointerSize {
		pointer := m.from(list)
		if len(pointer) < pointerSize || binary.NativeEndian.Uint64(pointer) == 0 {
			break
		}
		words = append(append(words, m.text(binary.NativeEndian.Uint64(pointer))...), 0)
	}
	return words
}

// pidfdInfo is the first version of the kernel's pidfd_info.
type pidfdInfo struct {
	mask, cgroup uint64
	ids          [11]uint32
	status       int32
}

const (
	pidfdGetInfo  = 0xc040ff0b
	pidfdInfoExit = 1 << 3
)

// exitOfProcess reports whether a process has ended and been reaped, and with which code.
func exitOfProcess(pidfd int) (code int, reaped bool) {
	err := unix.PidfdSendSignal(pidfd, 0, nil, 0)
	if !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.EBADF) {
		return sandbox.UnknownCode, false
	}
	info := pidfdInfo{mask: pidfdInfoExit}
	if ioctl(uintptr(pidfd), pidfdGetInfo, unsafe.Pointer(&info)) != nil || info.mask&pidfdInfoExit == 0 {
		return sandbox.UnknownCode, true
	}
	return codeOf(unix.WaitStatus(info.status)), true
}

func codeOf(status unix.WaitStatus) int {
	if status.Signaled() {
		return codeSignalled + int(status.Signal())
	}
	return status.ExitStatus()
}
