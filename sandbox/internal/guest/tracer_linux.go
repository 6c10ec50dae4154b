package guest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// gVisor has no seccomp listener. There a command is watched with ptrace, by a process of
// its own, since the guest's reaper would take the stops that a tracer waits for.

// tracerArg turns the guest's program into that process. It finds its request in
// tracerFile, and leaves its trace there.
const (
	tracerArg  = "__sandbox-tracer"
	tracerFile = 3
)

// startTracer has a tracer start a command, and returns the file in which the trace will be.
func startTracer(req request, attr syscall.ProcAttr) (pid int, trace *os.File, err error) {
	// The guest may have been started through a loader, so its own command line is used again.
	ownCommand, err := os.ReadFile("/proc/self/cmdline")
	if err != nil {
		return 0, nil, err
	}
	fd, err := unix.MemfdCreate("trace", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, nil, err
	}
	trace = os.NewFile(uintptr(fd), "trace")
	args := splitWords(ownCommand)
	args[len(args)-1] = tracerArg
	attr.Env, attr.Files = []string{"GOMAXPROCS=1"}, append(attr.Files, uintptr(fd))
	if err = json.NewEncoder(trace).Encode(req); err == nil {
		pid, err = forkExec(args[0], args, &attr)
	}
	if err != nil {
		trace.Close()
		return 0, nil, err
	}
	return pid, trace, nil
}

type tracer struct {
	*recorder
	// threads maps each thread that has stopped once to its process.
	threads map[int]int
}

// runTracer returns the command's exit code.
func runTracer() (int, error) {
	unix.CloseOnExec(tracerFile)
	file := os.NewFile(tracerFile, "trace")
	var req request
	if err := errors.Join(json.NewDecoder(io.NewSectionReader(file, 0, maxFrame)).Decode(&req), file.Truncate(0)); err != nil {
		return 0, err
	}
	args, env, dir := toStrings(req.Args), toStrings(req.Env), string(req.Path)
	program, err := lookPath(args[0], dir, env)
	var command int
	if err == nil {
		command, err = syscall.ForkExec(program, args, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Ptrace: true}})
	}
	if err != nil {
		code, text := explain(args[0], dir, err)
		_, err = os.Stderr.WriteString(text + "\n")
		return code, err
	}
	t := &tracer{recorder: newRecorder(req), threads: map[int]int{}}
	code, err := t.follow(command)
	t.letGo()
	return code, errors.Join(err, t.send(io.NewOffsetWriter(file, 0)))
}

func (t *tracer) follow(command int) (code int, err error) {
	const options = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD
	for {
		thread, status, err := nextEvent()
		if err != nil {
			return 0, err
		}
		if !status.Stopped() {
			t.ended(thread, codeOf(status))
			delete(t.threads, thread)
			if thread == command {
				return codeOf(status), nil
			}
			continue
		}
		signal := jobsSignal(status)
		if _, known := t.threads[thread]; !known {
			// A new thread starts with a stop that is the tracer's own.
			t.threads[thread], _ = family(thread)
			signal = 0
			if thread == command {
				_ = unix.PtraceSetOptions(thread, options) // it may have been killed
				t.started(thread, startedProgram(thread))
			}
		} else if status.TrapCause() == unix.PTRACE_EVENT_EXEC {
			t.started(thread, startedProgram(thread))
		} else if status.StopSignal() == systemCallStop {
			t.atSystemCall(thread)
		}
		resume := unix.PtraceCont
		if t.changesExitOf(t.threads[thread]) {
			resume = unix.PtraceSyscall
		}
		_ = resume(thread, signal) // it may have been killed
	}
}

// letGo leaves the background processes untraced. Only a thread that has stopped can be let go.
func (t *tracer) letGo() {
	// Each of these calls fails only for a thread that has ended.
	for thread, process := range t.threads {
		_ = unix.Tgkill(process, thread, unix.SIGSTOP)
	}
	for thread, status, err := nextEvent(); err == nil; thread, status, err = nextEvent() {
		if status.StopSignal() == unix.SIGSTOP {
			_ = unix.PtraceDetach(thread)
		} else if status.Stopped() {
			_ = unix.PtraceCont(thread, jobsSignal(status))
		}
	}
}

// nextEvent fails when no thread is traced any more.
func nextEvent() (thread int, status unix.WaitStatus, err error) {
	for {
		thread, err = unix.Wait4(-1, &status, unix.WALL, nil)
		if !errors.Is(err, unix.EINTR) {
			return thread, status, err
		}
	}
}

const systemCallStop = unix.SIGTRAP | 0x80

// jobsSignal returns the signal that a stopped thread was about to get, or 0 for a stop that tracing caused.
func jobsSignal(status unix.WaitStatus) int {
	if status.TrapCause() > 0 || status.StopSignal() == systemCallStop {
		return 0
	}
	return int(status.StopSignal())
}

func (t *tracer) atSystemCall(thread int) {
	var registers unix.PtraceRegs
	if unix.PtraceGetRegs(thread, &registers) != nil {
		return
	}
	if call, argument := systemCall(&registers); call == unix.SYS_EXIT_GROUP {
		t.changeExit(t.threads[thread], *argument, func(code uint64) error {
			*argument = code
			return unix.PtraceSetRegs(thread, &registers)
		})
	}
}

// startedProgram reads an exec that has just happened.
func startedProgram(pid int) (e execution) {
	// What cannot be read stays empty, and a program with no arguments is not recorded.
	e.dir, _ = os.Readlink(procPath(pid, "cwd"))
	e.args, _ = os.ReadFile(procPath(pid, "cmdline"))
	e.env, _ = os.ReadFile(procPath(pid, "environ"))
	file := executedFile(pid)
	e.path = file
	if !path.IsAbs(file) {
		e.path = path.Join(e.dir, file)
	}
	// For a script, the kernel has put the interpreter and its flag in front.
	args := splitWords(e.args)
	if at := slices.Index(args[:min(len(args), 3)], file); at > 0 && isScript(e.path) {
		e.args = []byte(strings.Join(args[at:], "\x00") + "\x00")
	}
	return e
}

// executedFile returns the name that exec was given, which the kernel leaves in the new program's memory.
func executedFile(pid int) string {
	const atExecFn, entrySize = 31, 16
	vector, _ := os.ReadFile(procPath(pid, "auxv"))
	file, err := os.Open(procPath(pid, "mem"))
	if err != nil {
		return ""
	}
	defer file.Close()
	for entry := range slices.Chunk(vector, entrySize) {
		if len(entry) == entrySize && binary.NativeEndian.Uint64(entry) == atExecFn {
			return string(newMemory(file).text(binary.NativeEndian.Uint64(entry[8:])))
		}
	}
	return ""
}

func isScript(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 2))
	return bytes.Equal(start, []byte("#!"))
}
